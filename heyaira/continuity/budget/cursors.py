"""Signed cursors. They are plain text, which takes half the tokens of base64."""

import hmac
from collections.abc import Iterable, Sequence

from heyaira.continuity.errors import HeyAiraError

_SEPARATOR = "~"


def seal(key: bytes, purpose: str, fields: Sequence[object]) -> str:
    """A cursor that only `unseal` with the same key and purpose accepts. None becomes ""."""
    payload = _SEPARATOR.join("" if field is None else _escape(str(field)) for field in fields)
    return f"{payload}{_SEPARATOR}{_signature(key, purpose, payload)}"


def unseal(key: bytes, purpose: str, cursor: str) -> list[str]:
    payload, _, signature = cursor.strip().rpartition(_SEPARATOR)
    expected = _signature(key, purpose, payload)
    if not hmac.compare_digest(signature.encode(errors="replace"), expected.encode()):
        raise foreign_cursor()
    return [
        field.replace("%7E", _SEPARATOR).replace("%25", "%") for field in payload.split(_SEPARATOR)
    ]


def expect_same(given: object, pinned: str) -> None:
    """An argument may be left out beside its cursor, but not changed."""
    if given is not None and str(given) != pinned:
        raise foreign_cursor()


def foreign_cursor() -> HeyAiraError:
    return HeyAiraError(
        "invalid_input",
        "cursor was not made for this caller and query. "
        "Pass next_cursor exactly as it was returned, or start again without one.",
    )


def pack_numbers(numbers: Iterable[int]) -> str:
    """A set of numbers as gaps and run lengths: 7, 8, 9 and 20 become `7x3_11`."""
    runs: list[list[int]] = []
    previous = 0
    for number in sorted(set(numbers)):
        if runs and number == previous + 1:
            runs[-1][1] += 1
        else:
            runs.append([number - previous, 1])
        previous = number
    return "_".join(f"{gap}x{length}" if length > 1 else str(gap) for gap, length in runs)


def unpack_numbers(packed: str) -> list[int]:
    numbers: list[int] = []
    for run in filter(None, packed.split("_")):
        gap, _, length = run.partition("x")
        first = (numbers[-1] if numbers else 0) + int(gap)
        numbers.extend(range(first, first + int(length or 1)))
    return numbers


def _escape(field: str) -> str:
    return field.replace("%", "%25").replace(_SEPARATOR, "%7E")


def _signature(key: bytes, purpose: str, payload: str) -> str:
    digest = hmac.digest(key, f"{purpose}\n{payload}".encode(errors="replace"), "sha256")
    return str(int.from_bytes(digest[:8]) % 10**15)
