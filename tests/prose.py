"""Seeded text for tests that need many records."""

import hashlib
import random

from hypothesis import strategies as st

WORDS = """
cache request handler module build release config parser token session index query worker queue
schema column client server route layout button theme export import report metric alert backup
deploy script branch review style format timeout thread buffer stream socket header cookie image
upload folder search filter sort page limit error warning retry lock commit merge check version
""".split()  # noqa: SIM905


def sentence(chance: random.Random, length: int) -> str:
    # Some words are far more common than others, as in real text.
    return " ".join(chance.choices(WORDS, [1 / (n + 1) for n in range(len(WORDS))], k=length))


def entries(count: int, seed: int = 1, types=("note", "note", "decision")):
    chance = random.Random(seed)
    for _ in range(count):
        yield {
            "type": chance.choice(types),
            "title": sentence(chance, 5),
            "body": sentence(chance, chance.randint(5, 30)),
            "rationale": sentence(chance, 8),
        }


def mixed_text(chance: random.Random, longest: int) -> str:
    """English, code, hashes, CJK or emoji, from a few characters up to `longest`."""
    pieces = [
        lambda: sentence(chance, 8) + ". ",
        lambda: f'if ({chance.choice(WORDS)}_id != null) {{\n\treturn "\\n";\n}}\n',
        lambda: hashlib.sha1(chance.randbytes(4)).hexdigest() + " ",
        lambda: "".join(chr(chance.randint(0x4E00, 0x9FA5)) for _ in range(12)) + "。",
        lambda: "".join(chr(chance.randint(0x1F600, 0x1F640)) for _ in range(3)) + " x",
    ]
    piece, length = chance.choice(pieces), chance.choice([10, 60, 400, longest])
    text = "cache "
    while len(text) < min(length, longest):
        text += piece()
    return text[:longest]


budgets = st.one_of(st.integers(300, 420), st.integers(300, 3000), st.integers(300, 20000))
