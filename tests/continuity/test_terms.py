import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heyaira.continuity.search import terms as tokenizer
from heyaira.continuity.search.terms import query_terms, terms

COMMIT = "3d00df06a1b2c3d4e5f60718293a4b5c6d7e8f90"
UUID = "0194a3f2-7c1e-7abc-9def-0123456789ab"


def shared(query, text):
    return set(query_terms(query)) & set(terms(text))


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("why postgres?", "Picked Postgres for its row locks"),
        ("locking rows", "row locks"),
        ("C++", "Ported to C++17."),
        ("c++", "Objective-C++"),
        ("C#", "the (C#) client"),
        ("rm -rf", "never run `rm -rf /`"),
        ("--force", "git push --force"),
        ("force", "git push --force"),
        ("src/a.py", "see lib/src/a.py:12"),
        ("a.py", r"C:\src\a.py"),
        ("max_retry_count", "MAX_RETRY_COUNT=3"),
        ("max_retry_count", "config.maxRetryCount"),
        ("refresh token", "refreshToken"),
        ("refreshtoken", "refresh-token"),
        ("http server", "HTTPServer"),
        ("url", "URLs"),
        ("user id", "getUserByIdOrNameV2"),
        ("oauth", "OAuth2"),
        ("utf8", "UTF-8"),
        ("t-12", "(T-12)"),
        ("T-12", "branch fix/T-12-pool"),
        ("1.2.3", "v1.2.3-beta"),
        ("python 3.11", "python3.11.7"),
        (UUID, f"/tmp/rollout-{UUID.upper()}.jsonl"),
        (UUID[:8], UUID),
        ("cafe", "Café"),
        ("Café", unicodedata.normalize("NFD", "CAFÉ")),
        ("lodz strasse", "Łódź Straße"),
        ("api", "ＡＰＩ"),
        ("not", "don’t"),
        ("连接池", "修复了连接池泄漏"),
        ("泄漏", "修复了连接池泄漏"),
        ("池", "修复了连接池泄漏"),
        ("redis 缓存", "使用Redis做缓存"),
        ("データ", "ﾃﾞｰﾀベースの接続"),
        ("연결", unicodedata.normalize("NFD", "연결을 닫았다")),
        ("ข้อมูล", "ฐานข้อมูลใหม่"),
        ("हिन्दी", "यह हिन्दी है।"),
        ("كتب", "كَتَبَ"),
        ("елка", "Ёлка"),
        ("ΟΔΟΣ", "οδός"),
    ],
)
def test_every_term_of_the_query_is_in_the_text(query, text):
    assert query_terms(query)
    assert shared(query, text) == set(query_terms(query))


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("T-12", "T-13 M-12 T-120 12"),
        ("C++", "C and C#"),
        ("C", "C++"),
        ("1.2.3", "3.2.1"),
        ("连接", "接连"),
        ("हिन्दी", "हिना"),
        (COMMIT, "3d00df1"),
        ("the pool", "the queue"),
    ],
)
def test_near_misses_share_no_term(query, text):
    assert not shared(query, text)


@pytest.mark.parametrize(
    ("query", "loose"),
    [
        ("refreshToken", "refresh the token"),
        ("--force", "force"),
        ("src/a.py", "src/b.py"),
        ("1.2.3", "1.2.4"),
        ("12345678", "12345679"),
    ],
)
def test_an_exact_match_shares_more_than_a_loose_one(query, loose):
    assert set() < shared(query, loose) < shared(query, query)


@pytest.mark.parametrize("commit", [COMMIT, "1234567" + COMMIT[7:], "defaced" + COMMIT[7:]])
def test_a_commit_and_its_prefixes_find_each_other(commit):
    for length in range(7, 41):
        assert shared(commit[:length].upper(), f"in {commit}.")
        assert shared(commit, f"{commit[:length]}..main")


def test_stop_words_count_only_when_there_is_nothing_else():
    assert terms("it is not in the pool") == ["not", "pool"]
    assert shared("the who", "The Who") == {"the", "who"}


def test_query_terms_are_distinct_and_in_order():
    assert query_terms('"pool b" OR "c pools"') == ["pool", "b", "c"]
    assert query_terms("' ~ ()") == []


def test_encoded_data_is_not_split_into_words():
    assert len(terms("aGVsbG8gd29ybGQgaGVsbG8gd29ybGQgaGVsbG8")) == 1


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.text(st.characters(exclude_categories=()) | st.sampled_from("aB1-._~+#' ß池"), max_size=99)
)
def test_any_text_gives_storable_terms_and_finds_itself(text):
    found = terms(text)
    for term in found:
        assert 0 < len(term) <= 32
        assert term.split() == [term]
        assert not {"~", "\0"} & set(term.encode().decode())
    assert set(query_terms(text)) <= set(found)
    assert bool(query_terms(text)) == bool(found)


@pytest.mark.parametrize(
    "unit", ["a", "1", "a.", "a-", "aB", "-", "1.", "n'", "\u0301\u0316", "池"]
)
def test_long_repetitive_input_ends(unit):
    assert all(len(term) <= 32 for term in terms("x" + unit * 50_000))


def test_the_cache_is_bounded_and_threads_agree(monkeypatch):
    monkeypatch.setattr(tokenizer, "_CACHE_TERMS", 100)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(terms, (f"locks/{n}" for n in range(2000))))
    assert found == [["lock", str(n)] for n in range(2000)]
    assert len(tokenizer.chunk_terms.__self__) <= 100
