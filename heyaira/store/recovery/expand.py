"""`context_expand`: walk the whole history, rank it against a query, or read one record whole."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from heyaira.continuity import ids
from heyaira.continuity.budget import pages
from heyaira.continuity.budget.cursors import (
    expect_same,
    foreign_cursor,
    pack_numbers,
    unpack_numbers,
)
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.project import Event, StoredCheckpoint
from heyaira.store import tasks
from heyaira.store.callers import Caller
from heyaira.store.database import Connection, columns
from heyaira.store.heavy import Job, showing
from heyaira.store.recovery import items
from heyaira.store.recovery.stock import take_stock
from heyaira.store.results import View
from heyaira.store.search import ranked
from heyaira.store.search.index import SUPERSEDED, Category
from heyaira.store.search.scope import (
    IN_REPOSITORY,
    Scope,
    Snapshot,
    require_kept,
    walk,
)

_PURPOSE = "context_expand"
# A cursor's first field. One from a probe has no query yet, so it may still be given one.
_PROBE, _WALK, _RANK, _READ = "p", "w", "q", "i"
# The walk ends with what is in none of the caller's categories: the checkpoints that others share,
# and the earlier versions of tasks.
_SHARED, _VERSIONS = max(Category) + 1, max(Category) + 2
_SEARCHED = [category for category in Category if category not in SUPERSEDED.values()]


class _Call(NamedTuple):
    db: Connection
    caller: Caller
    budget: int
    totals: dict[str, int]

    @property
    def frame(self) -> View:
        return {"project": self.caller.project}


class _Step(NamedTuple):
    category: int
    position: int
    item: pages.Item


def cursor_after_probe(caller: Caller, repository: str | None, shown: Iterable[int]) -> str:
    place = [*Snapshot.of(caller), 0, 0, pack_numbers(shown)]
    return caller.seal(_PURPOSE, [_PROBE, None, repository, *place])


async def expand(
    db: Connection,
    caller: Caller,
    cursor: str | None,
    query: str | None,
    task: int | None,
    item_id: str | None,
    budget: int,
) -> View | Job[View]:
    if item_id and query:
        raise HeyAiraError("invalid_input", "Give either item_id or query, not both.")
    mode, place, repository = _READ if item_id else _RANK if query else _WALK, [], ""
    if cursor:
        pinned_mode, pinned_task, repository, *place = caller.unseal(_PURPOSE, cursor)
        if pinned_mode == _PROBE:
            place = place if mode == _WALK else []
        elif mode in (pinned_mode, _WALK):
            expect_same(task, pinned_task)
            mode, task = pinned_mode, int(pinned_task) if pinned_task else None
        else:
            raise foreign_cursor()
    if task is not None:
        await tasks.fetch(db, caller.project_id, task)
    counts = (await take_stock(db, caller)).within(repository)
    call = _Call(db, caller, budget, counts.totals)
    if mode == _READ:
        return await _read(call, task, item_id, place)
    if mode == _RANK:
        return await _rank(call, task, query, place)
    return await _walk(call, Scope(task=task, repository=repository or None), place)


async def _read(call: _Call, task: int | None, item_id: str | None, place: Sequence[str]) -> View:
    name, pinned, offset = place or (item_id or "", "", "")
    item, version = await items.read(call.db, call.caller, name, int(pinned) if pinned else None)
    if place and item_id and item_id != name:
        expect_same((await items.read(call.db, call.caller, item_id))[0].id, name)

    def cursor_at(offset: str) -> str:
        return call.caller.seal(_PURPOSE, [_READ, task, None, item.id, version, offset])

    return pages.read_whole(call.frame, item, offset, call.totals, call.budget, cursor_at)


async def _rank(
    call: _Call, task: int | None, query: str | None, place: Sequence[str]
) -> Job[View]:
    db, caller, budget, totals = call
    limit = pages.items_to_fetch(budget)
    ranking = await ranked.rank(db, caller, Scope(_SEARCHED, task), query, place, limit, budget)
    found = await items.load(db, caller, ranking.keys)
    ranking.hits = [hit for hit in ranking.hits if hit.key in found.items]
    ranking.more |= found.is_cut
    cursor_after = partial(_cursor_in_ranking, caller, task, ranking)
    shown = list(found.items.values())
    page = partial(pages.fill_page, call.frame, shown, totals, budget, cursor_after, ranking.terms)
    return showing(found.size, page)


def _cursor_in_ranking(
    caller: Caller, task: int | None, ranking: ranked.Ranking, shown: int
) -> str | None:
    after = ranking.place_after(shown)
    return caller.seal(_PURPOSE, [_RANK, task, None, *after]) if after else None


async def _walk(call: _Call, scope: Scope, place: Sequence[str]) -> View:
    db, caller, budget, totals = call
    snapshot, after, skip = Snapshot.of(caller), (0, 0), ""
    if place:
        shared, private, category, position = map(int, place[:4])
        snapshot, after, skip = Snapshot(shared, private), (category, position), place[4]
    limit = pages.items_to_fetch(budget)
    found = await walk(db, caller, scope, snapshot, after, unpack_numbers(skip), limit + 1)
    if place:
        await require_kept(db, caller, scope, snapshot)
    loaded, _size, is_cut = await items.load(db, caller, [each.key for each in found])
    steps = [_Step(category, at, loaded[key]) for key, category, at in found if key in loaded]
    fetched = len(found)
    for category, fetch in ((_SHARED, _shared_checkpoints), (_VERSIONS, _earlier_versions)):
        if fetched <= limit and not is_cut and after[0] <= category:
            before = after[1] if after[0] == category else None
            further, is_cut = await fetch(call, scope, snapshot, before, limit + 1 - fetched)
            steps, fetched = steps + further, fetched + len(further)

    def cursor_after(shown: int) -> str | None:
        if not steps or (shown >= len(steps) and fetched <= limit and not is_cut):
            return None
        last = steps[shown - 1]
        # A probe shows nothing from the later categories, so the list of what it showed can go.
        skipped = skip if last.category <= Category.DONE_TASKS else ""
        place = [*snapshot, last.category, last.position, skipped]
        return caller.seal(_PURPOSE, [_WALK, scope.task, scope.repository, *place])

    shown = [step.item for step in steps[:limit]]
    return pages.fill_page(call.frame, shown, totals, budget, cursor_after)


async def _shared_checkpoints(
    call: _Call, scope: Scope, _: Snapshot, before: int | None, limit: int
) -> tuple[list[_Step], bool]:
    """Those of other members, in an order that a newer checkpoint of a session does not change."""
    rows, _size, is_cut = await call.db.first_rows(
        f"""
        SELECT position, {columns(StoredCheckpoint)} FROM (
            -- Member and checkpoint as one number, which a cursor can hold.
            SELECT c.*, m.number::bigint << 32 | c.number AS position
            FROM checkpoints c JOIN members m USING (project_id, subject)
            WHERE project_id = %(project)s AND shared AND subject <> %(subject)s
              AND {scope.of_task()} AND {IN_REPOSITORY}
        ) others
        WHERE position < coalesce(%(before)s::bigint, position + 1)
        ORDER BY position DESC LIMIT %(limit)s
        """,
        items.CHECKPOINT_TEXTS,
        **call.caller.whose,
        task=scope.task,
        repository=scope.repository,
        before=before,
        limit=limit,
    )
    return [
        _Step(_SHARED, row.pop("position"), items.checkpoint_item(StoredCheckpoint(**row)))
        for row in rows
    ], is_cut


async def _earlier_versions(
    call: _Call, scope: Scope, snapshot: Snapshot, before: int | None, limit: int
) -> tuple[list[_Step], bool]:
    """The versions that were replaced before a position, the most recently replaced first."""
    of_task = "true" if scope.task is None else "target = %(target)s"
    rows, _size, is_cut = await call.db.first_rows(
        f"""
        SELECT later.number AS position, earlier.* FROM (
            SELECT number, target, version FROM events
            WHERE project_id = %(project)s AND version > 1 AND number < %(before)s AND {of_task}
              AND (SELECT {IN_REPOSITORY} FROM tasks
                   WHERE project_id = %(project)s AND number = substr(target, 3)::int)  -- T-12: 12
            ORDER BY number DESC LIMIT %(limit)s
        ) later, LATERAL (
            SELECT {columns(Event)} FROM events
            WHERE project_id = %(project)s AND target = later.target AND version < later.version
            ORDER BY version DESC LIMIT 1
        ) earlier
        ORDER BY position DESC
        """,
        ["changes"],
        project=call.caller.project_id,
        target=ids.format_id(ids.TASK, scope.task),
        repository=scope.repository,
        before=before or snapshot.shared + 1,
        limit=limit,
    )
    steps = [_Step(_VERSIONS, r.pop("position"), items.version_item(Event(**r))) for r in rows]
    return steps, is_cut
