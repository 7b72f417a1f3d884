"""A conservative estimate of how many tokens a model reads, with no vocabulary to load.

The estimate adds up a cost for each pair of neighbouring bytes. Every step is one pass in C.
`python -m smoke.quality.fit_token_costs` writes the costs to token_costs.json.
"""

import json
from binascii import a2b_hex
from collections.abc import Sequence
from itertools import filterfalse, product
from pathlib import Path
from zlib import adler32

UNITS_PER_TOKEN = 50
HIGHEST_COST = 99
# The low half of an Adler-32 is the sum of the bytes modulo 65,521, and far faster than sum().
_SUMMED_AT_ONCE = 65_520 // HIGHEST_COST
# The least that a word, a number or a run of punctuation costs: a token, and a margin.
_PIECE = 55

# A byte that no class lists is in the first. A pair that ends in the first class costs the same
# whatever it starts with, which is why a text may be cut there.
_BYTE_CLASSES = (
    b'",:{}[]',
    b"abcdefghijklmnopqrstuvwxyz",
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    b"0123456789",
    b" ",
    b"\\",
    b".",
    b"-_/",
    b"!#$%&'()*+;<=>?@^`|~",
    bytes([*range(0x20), 0x7F]),
    bytes(range(0x80, 0xC0)),  # the rest of a character
    bytes(range(0xC2, 0xCE)),  # accented Latin
    bytes(range(0xCE, 0xE0)),  # Greek to Arabic
    b"\xe0\xe1",  # Indic, Thai
    b"\xe2",  # symbols
    bytes(range(0xE3, 0xF5)),  # CJK, emoji
)
# Which letters follow which tells English from other languages and from random letters.
_LETTER_CLASSES = (
    b"",
    b" ",
    *(group + group.upper() for group in b"e a i o u t h s n r ld cpf mbgwy vkjqxz".split()),
)
_ASCII = bytes(range(128))
_PUNCTUATION = b'"\\.!'  # Each stands for its class.


def _class_digits(classes: Sequence[bytes]) -> bytes:
    """A translation from each byte to the number of its class, as a hex digit."""
    numbers = {byte: number for number, members in enumerate(classes) for byte in members}
    return "".join(f"{numbers.get(byte, 0):x}" for byte in range(256)).encode()


def _pieces_between(before: bytes, after: bytes) -> int:
    """How many words, numbers and runs of punctuation two neighbouring bytes start or end."""
    starts_word = after.isalpha() and not before.isalpha()
    starts_number = after.isdigit() and not before.isdigit()
    ends_punctuation = before in _PUNCTUATION and after not in _PUNCTUATION
    leads_number = before in b" -" and after.isdigit()  # It would have joined a word.
    return starts_word + starts_number + ends_punctuation + leads_number


_BYTE_DIGITS = _class_digits(_BYTE_CLASSES)
_LETTER_DIGITS = _class_digits(_LETTER_CLASSES)
_PIECES = bytes(_pieces_between(a[:1], b[:1]) for a, b in product(_BYTE_CLASSES, repeat=2))
_THREE_DIGITS = b"000".translate(_BYTE_DIGITS)

COSTS_FILE = Path(__file__).with_name("token_costs.json")
_COSTS = json.loads(COSTS_FILE.read_bytes())
BYTE_COSTS, LETTER_COSTS = bytes(_COSTS["byte_pairs"]), bytes(_COSTS["letter_pairs"])
# The characters beyond ASCII that are a token of their own. Any other is spelled in bytes.
_COMMON_CHARACTERS = frozenset(_COSTS["common_characters"])


def estimate_tokens(text: str) -> int:
    """Nearly always at least the o200k_base count of a JSON result.

    A longer prefix never costs less, and a text cut at JSON punctuation costs no more than its
    parts, so a budget can be filled piece by piece.
    """
    byte_pairs, letter_pairs, digit_triples, rare_bytes = costed_parts(text, _COMMON_CHARACTERS)
    units: int = (
        _total(byte_pairs, BYTE_COSTS)
        + _total(letter_pairs, LETTER_COSTS)
        + digit_triples * _COSTS["digit_triple"]
        + rare_bytes * _COSTS["rare_byte"]
    )
    # The fitted costs are right on average. One cheap word, repeated, needs this floor.
    units = max(units, _PIECE * _total(byte_pairs, _PIECES))
    return -(-units // UNITS_PER_TOKEN)


def costed_parts(text: str, common: frozenset[str]) -> tuple[bytes, bytes, int, int]:
    """Its pairs of byte classes and of letter classes, its digit triples and its rare bytes."""
    raw = b"," + text.encode("utf-8", "surrogatepass")  # The first byte needs a neighbour too.
    byte_digits = raw.translate(_BYTE_DIGITS)
    rare = ""
    if not text.isascii():
        beyond_ascii = raw.translate(None, _ASCII).decode("utf-8", "surrogatepass")
        rare = "".join(filterfalse(common.__contains__, beyond_ascii))
    return (
        _pairs(byte_digits),
        _pairs(raw.translate(_LETTER_DIGITS)),
        byte_digits.count(_THREE_DIGITS),
        len(rare.encode("utf-8", "surrogatepass")),
    )


def _pairs(digits: bytes) -> bytes:
    """One byte for each two neighbouring hex digits: the even pairs, then the odd ones."""
    return a2b_hex(digits[:-1] + digits[1:] if len(digits) % 2 else digits + digits[1:-1])


def _total(pairs: bytes, table: bytes) -> int:
    values = pairs.translate(table)
    if len(values) <= _SUMMED_AT_ONCE:  # as most are, and a loop would take longer than the sum
        return adler32(values, 0) & 0xFFFF
    starts = range(0, len(values), _SUMMED_AT_ONCE)
    return sum(adler32(values[at : at + _SUMMED_AT_ONCE], 0) & 0xFFFF for at in starts)
