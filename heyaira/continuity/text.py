"""Text and times on their way into a store or out to a reader."""

import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

T = TypeVar("T")

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Control characters other than tab and newline, and the marks that reorder a line.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_AGE_UNITS = (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("m", 60))

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def compact_json(value: Any) -> str:
    return _encode(value)


def size(value: object) -> int:
    """In bytes, as JSON."""
    return len(compact_json(value).encode(errors="replace"))


def first_within(records: Iterable[T], room: int) -> list[T]:
    taken = []
    for record in records:
        room -= size(record) + 1
        if room < 0:
            break
        taken.append(record)
    return taken


def storable(text: str) -> str:
    """Replace what neither database can hold: NUL and lone surrogates."""
    return _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """Make stored text harmless to a terminal."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def timestamp(moment: datetime | None = None) -> str:
    """RFC 3339 in UTC, to the millisecond, so that timestamps sort as text. The default is now."""
    moment = moment.astimezone(UTC) if moment else datetime.now(UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def seconds_ago(seconds: float) -> str:
    return timestamp(datetime.now(UTC) - timedelta(seconds=seconds))


def ago(at: str) -> str:
    return f"{age(datetime.fromisoformat(at), datetime.now(UTC))} ago"


def age(moment: datetime, now: datetime) -> str:
    """How long ago, in one unit: `40s`, `5m`, `3h`, `12d`, `1y`."""
    seconds = max(0, int((now - moment).total_seconds()))
    for unit, length in _AGE_UNITS:
        if seconds >= length:
            return f"{seconds // length}{unit}"
    return f"{seconds}s"
