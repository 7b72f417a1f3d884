"""The short ids of the server's records: T-12, M-7, R-3, and T-12@3 for a version of a task."""

import re

from heyaira.continuity.errors import HeyAiraError

ENTRY, TASK, RECEIPT = "M", "T", "R"
# Above every number and version: where a list that runs newest first begins.
NEWEST = 2**31 - 1

_ID = re.compile(r"#?([MTR])?[-‑– ]?0*([0-9]{1,9})", re.IGNORECASE)
_NOUNS = {ENTRY: "memory entry", TASK: "task", RECEIPT: "receipt"}


def format_id(prefix: str, number: int | None) -> str | None:
    return None if number is None else f"{prefix}-{number}"


def parse_number(prefix: str, text: str) -> int | None:
    """The number in an id of this kind, however it was typed; None if it is no such id."""
    found = _ID.fullmatch(text.strip())
    return int(found[2]) if found and (found[1] or prefix).upper() == prefix else None


def require_number(prefix: str, text: str) -> int:
    if (number := parse_number(prefix, text)) is None:
        raise HeyAiraError("invalid_input", f"{text!r} is no id such as {prefix}-12.")
    return number


def not_found(prefix: str, number: int) -> HeyAiraError:
    return HeyAiraError("not_found", f"This project has no {_NOUNS[prefix]} {prefix}-{number}.")
