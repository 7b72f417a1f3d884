"""Pages of records within a token budget, for `expand` on the server and in the journal."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from heyaira.continuity.budget.cards import cost, cut, cut_mark, fitting_length, with_recovery_keys
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.limits import MAX_PAGE_ITEMS
from heyaira.continuity.search.excerpts import excerpt

# The least that an item's text is given, so that every page says something.
_SHORTEST_TEXT = 20
# No item costs less, which bounds how many a page can hold.
_SMALLEST_ITEM = 50


@dataclass
class Item:
    """One record, as text."""

    id: str
    kind: str
    text: str
    at: str
    details: dict[str, Any] = field(default_factory=dict)  # short extras, such as its author
    covers: Sequence[str] = ()

    def shown_as(self, text: str, *, details: bool = True) -> dict[str, Any]:
        extras = self.details if details else {}
        return {"id": self.id, "kind": self.kind, "text": text, "at": self.at, **extras}


def items_to_fetch(budget: int) -> int:
    return min(MAX_PAGE_ITEMS, budget // _SMALLEST_ITEM)


def fill_page(
    frame: dict[str, Any],
    items: Sequence[Item],
    totals: Mapping[str, int],
    budget: int,
    cursor_after: Callable[[int], str | None],
    wanted: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """The first of `items`, in order and at least one, with long texts cut around `wanted` terms.

    `cursor_after(n)` gives the cursor to what follows the first n items, or None at the end.
    """

    def page(shown: list[dict[str, Any]]) -> dict[str, Any]:
        covered = [name for item in items[: len(shown)] for name in item.covers]
        return with_recovery_keys(
            {**frame, "items": shown}, covered, totals, cursor_after(len(shown))
        )

    if not items:
        return page([])
    room = budget - page([{}])["selected_tokens"]
    # A few items share the whole page; among many, none takes more than a small part.
    allowance = max(_SHORTEST_TEXT * 3, room // min(len(items), 8) - _SMALLEST_ITEM)
    shown: list[dict[str, Any]] = []
    left = room
    for item in items:
        view = item.shown_as(_shorten(item, allowance, wanted))
        left -= cost(view) + 1
        if left < 0:
            break
        shown.append(view)
    while shown:
        result = page(shown)
        if result["selected_tokens"] <= budget:
            return result
        shown.pop()
    first = items[0]
    tokens = _room_for_text(budget, page([first.shown_as("", details=False)]))
    return page([first.shown_as(_shorten(first, tokens, wanted), details=False)])


def read_whole(
    frame: dict[str, Any],
    item: Item,
    place: str,
    totals: Mapping[str, int],
    budget: int,
    cursor_at: Callable[[str], str],
) -> dict[str, Any]:
    """The next part of one item. The parts, joined, are exactly its text.

    `place` is empty at first, and after that what `cursor_at` was given for the page before.
    """
    checksum = zlib.crc32(item.text.encode(errors="replace"))
    start, _, seen = (place or f"0.{checksum}").partition(".")
    if int(seen) != checksum:
        raise HeyAiraError(
            "invalid_input", f"{item.id} changed after this cursor was made. Read it again."
        )
    rest = item.text[int(start) :]
    details = cost(item.details) < budget // 10

    def page(text: str, end: int) -> dict[str, Any]:
        cursor = cursor_at(f"{end}.{checksum}") if end < len(item.text) else None
        shown = [item.shown_as(text, details=details)]
        return with_recovery_keys({**frame, "items": shown}, item.covers, totals, cursor)

    length = fitting_length(rest, _room_for_text(budget, page("", len(item.text) - 1)))
    return page(rest[:length], int(start) + length)


def _room_for_text(budget: int, empty_page: dict[str, Any]) -> int:
    needed: int = empty_page["selected_tokens"] + 2
    if needed + _SHORTEST_TEXT > budget:
        raise HeyAiraError(
            "invalid_input",
            f"budget is too small to continue from here; use at least {needed + _SMALLEST_ITEM}.",
        )
    return budget - needed


def _shorten(item: Item, tokens: int, wanted: Mapping[str, str] | None) -> str:
    length = fitting_length(item.text, tokens)
    if length == len(item.text):
        return item.text
    if wanted:
        # The first line is the record's title, which says what the excerpt is from.
        title, _, body = item.text.partition("\n")
        if not body or len(title) > length // 2:
            title, body = "", item.text
        mark = cut_mark(item.id)
        around = excerpt(body, wanted, max(20, length - len(title) - 2 * len(mark)))
        return cut(f"{title}\n{around.removesuffix('…')}{mark}".lstrip(), tokens, item.id)
    return cut(item.text, tokens, item.id)
