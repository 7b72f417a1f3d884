"""A conservative estimate of how many tokens a model reads, with no vocabulary to load.

The estimate adds up a cost for each pair of neighbouring bytes. Every step is one pass in C.
"""

from binascii import a2b_hex
from collections.abc import Sequence
from itertools import chain, filterfalse, product
from zlib import adler32

from heyaira.continuity.budget import token_costs as costs

_ASCII = bytes(range(128))
_PUNCTUATION = b'"\\.!'  # Each stands for its class.
# The low half of an Adler-32 is the sum of the bytes modulo 65,521, and far faster than sum().
# This many costs of at most 99 stay below the modulus.
_SUMMED_AT_ONCE = 660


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


_BYTE_DIGITS = _class_digits(costs.BYTE_CLASSES)
_BYTE_COSTS = bytes(chain.from_iterable(costs.BYTE_COSTS))
_PIECES = bytes(_pieces_between(a[:1], b[:1]) for a, b in product(costs.BYTE_CLASSES, repeat=2))
_THREE_DIGITS = b"000".translate(_BYTE_DIGITS)
_LETTER_DIGITS = _class_digits(costs.LETTER_CLASSES)
_LETTER_COSTS = bytes(chain.from_iterable(costs.LETTER_COSTS))


def estimate_tokens(text: str) -> int:
    """Nearly always at least the o200k_base count of a JSON result.

    A longer prefix never costs less, and a text cut at JSON punctuation costs no more than its
    parts, so a budget can be filled piece by piece.
    """
    raw = b"," + text.encode("utf-8", "surrogatepass")  # The first byte needs a neighbour too.
    byte_digits = raw.translate(_BYTE_DIGITS)
    byte_pairs = _pairs(byte_digits)
    units = (
        _total(byte_pairs, _BYTE_COSTS)
        + _total(_pairs(raw.translate(_LETTER_DIGITS)), _LETTER_COSTS)
        + costs.THREE_DIGITS * byte_digits.count(_THREE_DIGITS)
    )
    if not text.isascii():
        beyond_ascii = raw.translate(None, _ASCII).decode("utf-8", "surrogatepass")
        rare = "".join(filterfalse(costs.COMMON_CHARACTERS.__contains__, beyond_ascii))
        units += costs.RARE_CHARACTER_BYTE * len(rare.encode("utf-8", "surrogatepass"))
    # The fitted costs are right on average. One cheap word, repeated, needs this floor.
    units = max(units, costs.PIECE * _total(byte_pairs, _PIECES))
    return -(-units // costs.UNITS_PER_TOKEN)


def _pairs(digits: bytes) -> bytes:
    """One byte for each two neighbouring hex digits: the even pairs, then the odd ones."""
    return a2b_hex(digits[:-1] + digits[1:] if len(digits) % 2 else digits + digits[1:-1])


def _total(pairs: bytes, table: bytes) -> int:
    values = pairs.translate(table)
    total = 0
    for start in range(0, len(values), _SUMMED_AT_ONCE):
        total += adler32(values[start : start + _SUMMED_AT_ONCE], 0) & 0xFFFF
    return total
