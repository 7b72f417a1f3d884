"""Memory entries: notes, decisions and constraints. Append-only; a correction supersedes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import msgspec

from heyaira.continuity import ids
from heyaira.continuity.budget.cursors import expect_same
from heyaira.continuity.budget.sizes import present, shrink
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.limits import DEFAULT_BUDGET, RESULT_BYTES
from heyaira.continuity.project import Entry
from heyaira.continuity.search.excerpts import excerpt
from heyaira.continuity.text import size, timestamp
from heyaira.store import repositories, tasks
from heyaira.store.access import members
from heyaira.store.callers import Caller
from heyaira.store.database import Connection, columns, field_names, values_of
from heyaira.store.heavy import Job, showing
from heyaira.store.results import EntryAdded, EntryPage, View, page_end, view
from heyaira.store.search import ranked
from heyaira.store.search.index import CURRENT, SUPERSEDED
from heyaira.store.search.scope import Scope
from heyaira.store.writes import Write

DEFAULT_PAGE = 10
TEXTS = ("body", "rationale")

_ABOVE = ("admin", "owner")  # any constraint's author
_SUCCESSOR = (
    "(SELECT number FROM entries WHERE project_id = e.project_id AND supersedes = e.number)"
)
_COLUMNS = [name for name in field_names(Entry) if name != "superseded_by"]
SELECT = f"SELECT {columns(Entry, superseded_by=_SUCCESSOR)} FROM entries e"
# More than an excerpt shows.
_OPENINGS = columns(Entry, superseded_by=_SUCCESSOR, **{t: f"left({t}, 500)" for t in TEXTS})
_IN_PROJECT = f"{SELECT} WHERE project_id = %(project)s"


async def fetch(db: Connection, project_id: int, number: int) -> Entry:
    query = f"{_IN_PROJECT} AND number = %(number)s"
    if entry := await db.record(Entry, query, project=project_id, number=number):
        return entry
    raise ids.not_found(ids.ENTRY, number)


async def add(write: Write, entry: Entry) -> EntryAdded:
    """Store `entry`, whose repository is still as the client named it."""
    if entry.type == "decision" and not entry.rationale.strip():
        raise HeyAiraError(
            "invalid_input", "rationale is required for a decision: say why it was made."
        )
    if entry.task is not None:
        await tasks.fetch(write.db, write.project_id, entry.task)
    task, repository = entry.task, await repositories.resolve(write, entry.repository)
    if entry.supersedes is not None:
        old = await _supersede(write, entry.supersedes, entry.number)
        # A correction belongs where the entry that it corrects did, unless it says otherwise.
        task, repository = task or old.task, repository or old.repository
    entry = replace(entry, task=task, repository=repository)
    write.insert_last("entries", **values_of(entry, *_COLUMNS))
    write.record("entry.added", entry, {"type": entry.type})
    return {"id": entry.id, "created_at": timestamp(write.now)}


async def search_page(
    db: Connection,
    caller: Caller,
    query: str | None,
    type: str | None,
    task: int | None,
    include_superseded: bool | None,
    limit: int,
    cursor: str | None,
) -> Job[EntryPage]:
    place: list[str] = []
    if cursor:
        pinned_type, pinned_task, pinned_old, *place = caller.unseal("memory_search", cursor)
        expect_same(type, pinned_type)
        expect_same(task, pinned_task)
        expect_same(1 if include_superseded else None, pinned_old)
        type, task = pinned_type or None, int(pinned_task) if pinned_task else None
        include_superseded = bool(pinned_old)
    elif task is not None:
        await tasks.fetch(db, caller.project_id, task)
    types = [type] if type else list(CURRENT)

    wanted: Mapping[str, str] = {}
    searched = 0
    after: list[object] | None
    if len(place) > 1 or (query and not place):
        kinds = (CURRENT, SUPERSEDED) if include_superseded else (CURRENT,)
        scope = Scope([categories[name] for categories in kinds for name in types], task)
        ranking = await ranked.rank(db, caller, scope, query, place, limit, DEFAULT_BUDGET)
        found = await db.by_numbers(_IN_PROJECT, TEXTS, ranking.keys, project=caller.project_id)
        entries, searched = [Entry(**row) for row in found.rows], found.size
        wanted, after = ranking.terms, ranking.place_after(len(entries))
    else:
        expect_same(query, "")
        before = int(place[0]) if place else ids.NEWEST
        entries = await _recent(
            db, caller, types, task, bool(include_superseded), before, limit + 1
        )
        after = [entries[limit - 1].number] if len(entries) > limit else None
    filters = [type, task, 1 if include_superseded else None]
    next_cursor = caller.seal("memory_search", [*filters, *after]) if after else None
    return showing(searched, partial(_page, entries[:limit], wanted, next_cursor))


def _page(entries: list[Entry], wanted: Mapping[str, str], next_cursor: str | None) -> EntryPage:
    room = (RESULT_BYTES - size(next_cursor)) // DEFAULT_PAGE
    found = [_found(entry, wanted) for entry in entries]
    return {
        # Nearly all fit, which msgspec tells several times as fast as `shrink` would.
        "entries": [shrink(f, room) if len(msgspec.json.encode(f)) > room else f for f in found],
        **page_end(next_cursor),
    }


async def _supersede(write: Write, number: int, by: int) -> Entry:
    old = await fetch(write.db, write.project_id, number)
    if successor := ids.format_id(ids.ENTRY, old.superseded_by):
        raise HeyAiraError(
            "invalid_input",
            f"supersedes names {old.id}, which {successor} has superseded already. "
            f"Read {successor}, and supersede that if it is wrong.",
        )
    is_guarded = old.type == "constraint" and write.actor not in (None, old.author)
    if is_guarded and await members.role_of(write.db, write.project_id, write.author) not in _ABOVE:
        raise HeyAiraError(
            "forbidden",
            f"{old.id} is {old.author}'s constraint, and stays in force. Only its author, an "
            "admin or an owner may supersede it: ask one of them.",
        )
    write.record("entry.superseded", replace(old, superseded_by=by), {})
    return old


async def _recent(
    db: Connection,
    caller: Caller,
    types: list[str],
    task: int | None,
    include_superseded: bool,
    before: int,
    limit: int,
) -> list[Entry]:
    of_task = "" if task is None else "AND task = %(task)s"
    return await db.records(
        Entry,
        f"""
        -- Type by type, so that the index gives each one's newest without a sort.
        SELECT entry.* FROM unnest(%(types)s::text[]) wanted, LATERAL (
            SELECT {_OPENINGS} FROM entries e
            WHERE project_id = %(project)s AND type = wanted AND number < %(before)s {of_task}
              AND (%(include_superseded)s OR {_SUCCESSOR} IS NULL)
            ORDER BY number DESC LIMIT %(limit)s
        ) entry
        ORDER BY number DESC LIMIT %(limit)s
        """,
        project=caller.project_id,
        types=types,
        task=task,
        include_superseded=include_superseded,
        before=before,
        limit=limit,
    )


def _found(entry: Entry, wanted: Mapping[str, str]) -> View:
    text = f"{entry.body}\nWhy: {entry.rationale}" if entry.rationale else entry.body
    about = view(entry, "created_at", "task", "superseded_by")
    return view(entry, "type", "title") | present(excerpt=excerpt(text, wanted)) | about
