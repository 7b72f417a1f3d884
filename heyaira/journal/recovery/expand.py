"""`expand`: the journal, a budgeted page at a time. By position, by query, or one item whole."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from heyaira.continuity import limits
from heyaira.continuity.budget.cursors import expect_same, foreign_cursor, seal, unseal
from heyaira.continuity.budget.pages import Item, fill_page, items_to_fetch, read_whole
from heyaira.continuity.checkpoints.whole import checkpoint_totals
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.search.terms import query_terms
from heyaira.continuity.search.words import spellings
from heyaira.continuity.validation import clean_name, clean_text
from heyaira.journal import checkpoints
from heyaira.journal.access import with_database
from heyaira.journal.database import Database
from heyaira.journal.order import IS_MESSAGE
from heyaira.journal.place import Journal
from heyaira.journal.recovery.index import opened_index
from heyaira.journal.recovery.items import Event, event_item, find_item
from heyaira.journal.recovery.search import Search, keep, kept, rank, words_of
from heyaira.journal.recovery.threads import thread_to_recover
from heyaira.journal.recovery.walk import MESSAGES, Position, walk
from heyaira.journal.rows import column, first, select
from heyaira.journal.storage import StoredRun, latest_run

_WALK, _QUERY, _ITEM = "w", "q", "i"


@dataclass
class Scope:
    """The thread that comes first, and whether the pages go on to the rest of the journal."""

    db: Database
    run: StoredRun | None
    whole_journal: bool

    def cursor(self, mode: str, *place: object) -> str:
        thread = self.run.seq if self.run else 0
        return seal(_key(self.db), "expand", [mode, thread, int(self.whole_journal), *place])

    def walk_cursor(self, position: Position) -> str:
        return self.cursor(_WALK, *position)


@with_database
def expand(
    db: Database,
    journal: Journal,
    session: str | None = None,
    *,
    cursor: str | None = None,
    query: str | None = None,
    item_id: str | None = None,
    budget: int = limits.DEFAULT_BUDGET,
) -> dict[str, Any]:
    """`items` and the recovery keys. A session that has messages limits them to its history."""
    check_budget(budget)
    if query is not None and item_id is not None:
        raise HeyAiraError("invalid_input", "Give a query or an item, not both.")
    asked = _QUERY if query is not None else _ITEM if item_id is not None else None
    mode, place = asked or _WALK, []
    if cursor:
        mode, thread, whole_journal, *place = unseal(_key(db), "expand", cursor)
        expect_same(asked, mode)
        pinned = first(db, StoredRun, "SELECT * FROM runs WHERE seq = ?", (thread,))
        if pinned is None and thread != "0":
            raise foreign_cursor()
        if pinned and session is not None and whole_journal == "0":
            expect_same(clean_name(session, "session"), pinned.session)
        scope = Scope(db, pinned, whole_journal == "1")
    else:
        scope = _first_scope(db, journal, session)
    if mode == _ITEM:
        return _read_item(scope, item_id, place, budget)
    if mode == _QUERY:
        return _search(scope, journal, query, place, budget)
    start = Position._make(int(n) if n else None for n in place) if place else Position(MESSAGES)
    found = walk(db, scope.run, start, scope.whole_journal)
    return _page(scope, ((item, (_WALK, *position)) for item, position in found), budget)


def _first_scope(db: Database, journal: Journal, session: str | None) -> Scope:
    if session is not None:
        run = latest_run(db, clean_name(session, "session"))
        said = f"SELECT 1 FROM history WHERE branch = ? AND {IS_MESSAGE} LIMIT 1"
        if run and column(db, said, (run.branch,)):
            return Scope(db, run, whole_journal=False)
        journal.notes.append("That session has no messages here, so this is the whole journal.")
    thread, _ = thread_to_recover(db, journal, None)
    return Scope(db, latest_run(db, thread.session) if thread else None, whole_journal=True)


def check_budget(budget: int) -> None:
    if not limits.MIN_BUDGET <= budget <= limits.MAX_BUDGET:
        raise HeyAiraError(
            "invalid_input", f"budget must be from {limits.MIN_BUDGET} to {limits.MAX_BUDGET:,}."
        )


def _key(db: Database) -> bytes:
    return bytes(db.execute("SELECT value FROM settings WHERE name = 'cursor_key'").fetchone()[0])


def _read_item(scope: Scope, item_id: str | None, place: list[str], budget: int) -> dict[str, Any]:
    if place:
        expect_same(item_id and item_id.strip(), place[0])
    item = find_item(scope.db, place[0] if place else clean_name(item_id, "item").strip())
    within = place[1] if place else ""

    def part(item: Item) -> dict[str, Any]:
        return read_whole(
            {}, item, within, _totals(scope), budget, lambda at: scope.cursor(_ITEM, item.id, at)
        )

    page = part(item)
    return page if page["items"][0]["text"] == item.text else part(replace(item, covers=()))


def _search(
    scope: Scope, journal: Journal, query: str | None, place: list[str], budget: int
) -> dict[str, Any]:
    asked = query_terms(clean_text(query or "", "query", limits.QUERY_CHARACTERS))
    session, ids = None, []
    if scope.run and not scope.whole_journal:
        said = "SELECT record FROM history WHERE branch = ?"
        session, ids = scope.run.session, column(scope.db, said, (scope.run.branch,))
    with opened_index(scope.db, journal) as (index, up_to):
        terms, shown = asked, []
        if place:
            terms, given = kept(index, place[0])
            up_to, shown = int(place[1]), given[: int(place[2])]
            expect_same(None if query is None else asked, str(terms))
        most = len(shown) + items_to_fetch(budget) + 1
        words = words_of(index, terms)
        events = list(dict.fromkeys(shown + rank(index, words, most, up_to, session, ids)))[:most]
        name = keep(index, Search(terms, events))
    found = (
        (event_item(scope.db, event), (_QUERY, name, up_to, count))
        for count, number in enumerate(events[len(shown) :], len(shown) + 1)
        for event in select(scope.db, Event, "SELECT * FROM events WHERE seq = ?", (number,))
    )
    return _page(scope, found, budget, spellings(words))


def _totals(scope: Scope) -> dict[str, int]:
    return checkpoint_totals(checkpoints.current(scope.db, scope.run)) if scope.run else {}


def _page(
    scope: Scope,
    found: Iterator[tuple[Item, Sequence[Any]]],
    budget: int,
    wanted: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Each item comes with what a cursor needs to go on after it."""
    fetched = list(islice(found, items_to_fetch(budget) + 1))
    items = [item for item, _ in fetched[: items_to_fetch(budget)]]
    totals = _totals(scope)

    def cursor_after(count: int) -> str | None:
        return scope.cursor(*fetched[count - 1][1]) if count < len(fetched) else None

    while True:
        page = fill_page({}, items, totals, budget, cursor_after, wanted)
        # Coverage counts a checkpoint's quotations only if they are all on the page.
        shown = zip(items, page["items"], strict=False)
        cut = [item for item, view in shown if item.covers and view["text"] != item.text]
        if not cut:
            return page
        for item in cut:
            item.covers = ()
