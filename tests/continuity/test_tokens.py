import base64
import hashlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heyaira.continuity.budget.tokens import BYTE_COSTS, HIGHEST_COST, LETTER_COSTS, estimate_tokens
from heyaira.continuity.text import compact_json

DIGESTS = [hashlib.sha256(bytes([n])).digest() for n in range(250)]


def drawn(first, last):
    return "".join(chr(first + int.from_bytes(d[:4]) % (last - first + 1)) for d in DIGESTS)


TEXTS = {
    "english": "We picked Postgres for its row locks. The next step is to move the retry loop out "
    "of the worker, so that a failed job no longer holds a connection while it waits.",
    "one word": "word " * 200,
    "code": 'def retry(job: Job) -> None:\n    if job.attempts >= MAX:\n        log("gave up")\n',
    "hashes": " ".join(digest.hex() for digest in DIGESTS[:5]),
    "base64": base64.b64encode(b"".join(DIGESTS[:5])).decode(),
    "cursor": "q.10432.0.5_17.postgr-41.123456789012345",
    "polish": "Wybraliśmy tę bazę ze względu na blokady wierszy. Następny krok: ponawianie zadań.",
    "russian": "Мы выбрали эту базу из-за блокировок строк. Следующий шаг: повтор заданий.",
    "cjk": "修复了连接池泄漏。接続プールのリークを修正しました。연결 풀 누수를 수정했습니다.",
    "random letters": drawn(ord("a"), ord("z")),
    "random han": drawn(0x4E00, 0x9FFF),
    "rare script": drawn(0x10400, 0x1044F),
    "emoji": drawn(0x1F300, 0x1F64F),
    "whitespace": " \t\u2003\r\n\xa0 \u3000" * 20,
}
# The o200k_base count of each text's result, from js-tiktoken.
REAL_COUNTS = {
    "english": 550,
    "one word": 1862,
    "code": 486,
    "hashes": 1702,
    "base64": 1446,
    "cursor": 422,
    "polish": 486,
    "russian": 422,
    "cjk": 478,
    "random letters": 1286,
    "random han": 4158,
    "rare script": 8262,
    "emoji": 4574,
    "whitespace": 1390,
}


def result(name):
    at = "2027-01-02T15:43:48.120Z"
    items = [{"id": f"M-{n}", "kind": "note", "text": TEXTS[name], "at": at} for n in range(8)]
    return compact_json({"project": "demo", "items": items, "more_available": False})


@pytest.mark.parametrize("name", TEXTS)
def test_the_estimate_covers_the_real_count(name):
    assert estimate_tokens(result(name)) >= REAL_COUNTS[name]


def test_english_is_not_much_overestimated():
    assert estimate_tokens(result("english")) <= 1.3 * REAL_COUNTS["english"]


def test_nothing_costs_nothing():
    assert estimate_tokens("") == 0


@pytest.mark.parametrize("name", TEXTS)
def test_a_long_text_costs_what_its_parts_do(name):
    part = estimate_tokens(result(name))
    assert 100 * (part - 1) < estimate_tokens(result(name) * 100) <= 100 * part


def test_the_costs_keep_to_what_the_estimator_assumes():
    for table in (BYTE_COSTS, LETTER_COSTS):
        assert len(table) == 256
        assert max(table) <= HIGHEST_COST
        assert len(set(table[::16])) == 1


texts = st.text(st.characters(exclude_categories=()) | st.sampled_from('ab T019",\\\ud800'))


@settings(derandomize=True, deadline=None)
@given(texts, st.sampled_from('",:{}[]'), texts)
def test_a_cut_at_json_punctuation_never_lowers_the_sum(left, mark, right):
    whole = estimate_tokens(left + mark + right)
    assert whole <= estimate_tokens(left + mark) + estimate_tokens(right)
    assert whole <= estimate_tokens(left) + estimate_tokens(mark + right)


@settings(derandomize=True, deadline=None)
@given(texts)
def test_a_longer_prefix_never_costs_less(text):
    estimates = [estimate_tokens(text[:length]) for length in range(len(text) + 1)]
    assert estimates == sorted(estimates)
