"""Keep a result that has no token budget under its limit in bytes."""

from typing import Any

from heyaira.continuity.budget.cards import cut_mark
from heyaira.continuity.text import size

# Commits, times and ids are never longer, so they are never cut.
_SHORTEST_CUT = 66


def present(**fields: Any) -> dict[str, Any]:
    """The fields that hold something."""
    return {name: value for name, value in fields.items() if value or value == 0}


def shrink(record: dict[str, Any], room: int, whole_in: str | None = None) -> dict[str, Any]:
    """The record within about `room` bytes. Its longest fields are cut first, and say so."""
    total = size(record)
    if total <= room:
        return record
    sizes = {name: size(value) for name, value in record.items()}
    left = room - (total - sum(sizes.values()))
    mark = cut_mark(whole_in or record["id"])
    shrunk = dict(record)
    for done, name in enumerate(sorted(sizes, key=sizes.__getitem__)):
        share = max(_SHORTEST_CUT, left // (len(sizes) - done))
        if sizes[name] > share:
            shrunk[name] = _cut(record[name], share - size(mark), mark)
        left -= size(shrunk[name])
    return shrunk


def _cut(value: Any, room: int, mark: str) -> Any:
    start = value[:room]
    while start and (needed := size(start)) > room:
        start = start[: min(len(start) - 1, len(start) * room // needed)]
    return [*start, mark] if isinstance(value, list) else start + mark
