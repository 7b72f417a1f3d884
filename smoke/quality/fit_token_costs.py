"""Fit the token estimator's costs, and check them on text that the fit has not seen.

Usage: python -m smoke.quality.fit_token_costs DATA

It needs SciPy, and the translations in /usr/share/locale. One linear program minimises the
estimate, for English above all, under a penalty for each sample estimated with too little margin.
"""

import base64
import json
import random
import string
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from scipy import optimize, sparse

from heyaira.continuity.budget import tokens
from heyaira.continuity.text import compact_json
from smoke.bench import corpus
from smoke.quality.search import new_client
from smoke.quality.token_counts import LOCALES, real_counts, responses, translations
from smoke.rig.servers import throwaway_server

# Other text varies more than English does, so it needs more room above its real count.
ENGLISH_MARGIN, OTHER_MARGIN = 1.10, 1.15
PENALTY = 10  # for a shortfall, against 1 for the same excess in English
OTHER_TEXT_WEIGHT = 0.25
# A pair that few samples hold may not be cheap.
SELDOM, SELDOM_COST = 20, 30
PAIRS = 256

Samples = dict[str, list[str]]


def english(data: Path) -> dict[str, str]:
    """The first tracker is left for `token_counts`, as are the conversations."""
    *_, tasks = corpus.trackers(data).values()
    library = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-p]*.py"))
    return {
        "English, tasks": "\n".join(task.description for task in tasks),
        "English, threads": "\n".join(m["text"] for m in corpus.transcript_messages(data)),
        "English, manual": " ".join(" ".join(topics.values()).split()),
        "English, code": "\n".join(path.read_text() for path in library),
    }


def machine_text(chance: random.Random) -> dict[str, str]:
    def repeated(make, separators=" \n,-") -> str:
        return "".join(f"{make()}{chance.choice(separators)}" for _ in range(5000))

    def drawn(characters: str) -> str:
        return "".join(chance.choices(characters, k=chance.choice([3, 8, 30])))

    alphabets = {
        "small letters": string.ascii_lowercase,
        "capitals": string.ascii_uppercase,
        "punctuation": string.punctuation,
        "ASCII": string.printable + "\x1b\x7f",
        "spaces": " \t\r\n\xa0\u2003\u3000",
    }
    blocks = (0xA0, 0x370, 0x900, 0x2000, 0x2500, 0x3000, 0x4E00, 0xAC00, 0x10400, 0x1F300)
    for first in blocks:
        alphabets[f"U+{first:04X} on"] = "".join(map(chr, range(first, first + 0x300)))
    return {
        "hex": repeated(lambda: chance.randbytes(chance.choice([4, 20, 32])).hex()),
        "UUIDs": repeated(lambda: uuid.UUID(bytes=chance.randbytes(16))),
        "base64": repeated(lambda: base64.b64encode(chance.randbytes(48)).decode()),
        "numbers": repeated(lambda: chance.randrange(10 ** chance.randint(1, 16)), " .,:-_/"),
        **{name: repeated(lambda a=letters: drawn(a)) for name, letters in alphabets.items()},
    }


def results(text: str, count: int, chance: random.Random) -> Iterator[str]:
    for _ in range(count):
        length = chance.choice([15, 100, 400, 1200])
        starts = [chance.randrange(len(text) - length) for _ in range(1200 // (length + 45) or 1)]
        items = [{"id": f"M-{at % 500}", "text": text[at : at + length]} for at in starts]
        yield compact_json({"items": items})


def samples(data: Path, chance: random.Random) -> tuple[Samples, Samples]:
    """What to fit, and the languages set aside."""
    seen = {name: list(results(text, 40, chance)) for name, text in machine_text(chance).items()}
    with throwaway_server() as server:
        for number, (name, text) in enumerate(english(data).items()):
            client = new_client(server, f"sample-{number}")
            seen[name] = list(map(compact_json, responses(client, text, chance)))
            seen[name] += results(text, 150, chance)
    names = sorted(path.name for path in LOCALES.iterdir() if not path.name.startswith("en"))
    languages = {name: translations(name) for name in names}
    unseen: Samples = {}
    for number, name in enumerate(name for name, text in languages.items() if len(text) > 10_000):
        (seen if number % 6 else unseen)[name] = list(results(languages[name], 30, chance))
    return seen, unseen


def common_characters() -> frozenset[str]:
    characters = [chr(code) for code in range(0x80, 0x20000) if not 0xD800 <= code < 0xE000]
    return frozenset(c for c, n in zip(characters, real_counts(characters), strict=True) if n == 1)


def counted(kinds: Samples, common: frozenset[str]) -> dict[str, np.ndarray]:
    """For each text, how often each cost applies, for each real token."""
    texts = [text for each in kinds.values() for text in each]
    rows = []
    for text in texts:
        *tables, digit_triples, rare_bytes = tokens.costed_parts(text, common)
        pairs = [np.bincount(np.frombuffer(table, np.uint8), minlength=PAIRS) for table in tables]
        rows.append([*pairs[0], *pairs[1], digit_triples, rare_bytes])
    shares = np.array(rows) / np.array(real_counts(texts))[:, None] / tokens.UNITS_PER_TOKEN
    ends = np.cumsum([len(each) for each in kinds.values()])
    return dict(zip(kinds, np.split(shares, ends[:-1]), strict=True))


def fit(kinds: dict[str, np.ndarray]) -> np.ndarray:
    shares = np.vstack(list(kinds.values()))
    count, width = shares.shape
    is_english = np.array([name.startswith("English") for name in kinds for _ in kinds[name]])
    excess = shares[is_english].mean(0) + OTHER_TEXT_WEIGHT * shares[~is_english].mean(0)
    # Each table's first column is one cost, so that a text may be cut at JSON punctuation.
    first_column = [at for at in range(0, 2 * PAIRS, 16) if at % PAIRS]
    same = np.zeros((len(first_column), width + count))
    for row, at in enumerate(first_column):
        same[row, [at, at - 16]] = 1, -1
    is_seldom = (shares > 0).sum(0) < SELDOM
    lowest = [SELDOM_COST if is_seldom[at] and at % 16 else 0 for at in range(width)]
    solution = optimize.linprog(
        np.concatenate([excess, np.full(count, PENALTY / is_english.sum())]),
        A_ub=-sparse.hstack([sparse.csr_array(shares), sparse.eye_array(count)]),
        b_ub=-np.where(is_english, ENGLISH_MARGIN, OTHER_MARGIN),
        A_eq=same,
        b_eq=np.zeros(len(same)),
        bounds=[(low, tokens.HIGHEST_COST) for low in lowest] + [(0, None)] * count,
    )
    return solution.x[:width].round(6).round().astype(int)


def main(data: Path) -> None:
    common = common_characters()
    seen, unseen = (counted(part, common) for part in samples(data, random.Random(1)))
    costs = fit(seen)
    print("| text | samples | at or above the real count | mean ratio | lowest |")
    print("|---|---|---|---|---|")
    for name, kinds in (("fitted", seen), (f"{len(unseen)} languages set aside", unseen)):
        ratios = np.vstack(list(kinds.values())) @ costs
        safe = (ratios >= 1).mean()
        print(f"| {name} | {len(ratios)} | {safe:.1%} | {ratios.mean():.2f} | {ratios.min():.2f} |")
    fitted = {
        "byte_pairs": costs[:PAIRS].tolist(),
        "letter_pairs": costs[PAIRS:-2].tolist(),
        "digit_triple": int(costs[-2]),
        "rare_byte": int(costs[-1]),
        "common_characters": "".join(sorted(common)),
    }
    tokens.COSTS_FILE.write_text(json.dumps(fitted, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
