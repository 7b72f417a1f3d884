"""Memory entries: notes, decisions and constraints. Append-only; a correction supersedes."""

from collections.abc import Collection, Sequence

from heyaira.continuity import ids
from heyaira.continuity.budget.cursors import expect_same
from heyaira.continuity.budget.sizes import present, shrink, size
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.limits import DEFAULT_BUDGET, RESULT_BYTES
from heyaira.continuity.search.excerpts import excerpt
from heyaira.continuity.text import timestamp
from heyaira.store import repositories, tasks
from heyaira.store.callers import Caller
from heyaira.store.database import Connection, Row, array
from heyaira.store.search import ranked
from heyaira.store.search.index import CURRENT, SUPERSEDED, entry_document
from heyaira.store.search.shelves import Scope
from heyaira.store.writes import Write

DEFAULT_PAGE = 10

# Selects entries `e` with their successors; a WHERE clause follows.
SELECT = """
    SELECT e.*, (
        SELECT number FROM entries WHERE project_id = e.project_id AND supersedes = e.number
    ) AS superseded_by
    FROM entries e
"""


def view(entry: Row) -> Row:
    return present(
        id=ids.format_id(ids.ENTRY, entry["number"]),
        **{
            name: entry[name] for name in ("type", "title", "body", "rationale", "source", "author")
        },
        task_id=ids.format_id(ids.TASK, entry["task"]),
        repository=entry["repository"],
        supersedes=ids.format_id(ids.ENTRY, entry["supersedes"]),
        superseded_by=ids.format_id(ids.ENTRY, entry["superseded_by"]),
        created_at=timestamp(entry["created_at"]),
    )


async def fetch(db: Connection, project_id: int, number: int) -> Row:
    entry = await db.row(
        f"{SELECT} WHERE project_id = %(project)s AND number = %(number)s",
        project=project_id,
        number=number,
    )
    if not entry:
        raise ids.not_found(ids.ENTRY, number)
    return entry


async def fetch_many(db: Connection, project_id: int, numbers: Sequence[int]) -> list[Row]:
    """In the order given."""
    if not numbers:
        return []
    return await db.rows(
        f"""
        SELECT entry.* FROM unnest(%(numbers)s::bigint[]) WITH ORDINALITY AS wanted (n, place),
        LATERAL ({SELECT} WHERE project_id = %(project)s AND number = n OFFSET 0) entry
        ORDER BY place
        """,
        project=project_id,
        numbers=array(numbers),
    )


async def add(
    write: Write,
    *,
    type: str,
    title: str,
    body: str,
    source: str,
    rationale: str | None,
    task: int | None,
    repository: str | None,
    supersedes: int | None,
) -> Row:
    if type == "decision" and not (rationale or "").strip():
        raise HeyAiraError(
            "invalid_input", "rationale is required for a decision: say why it was made."
        )
    if task is not None:
        await tasks.fetch(write.db, write.project_id, task)
    repository = await repositories.resolve(write, repository)
    if supersedes is not None:
        old = await _supersede(write, supersedes)
        # A correction belongs where the entry that it corrects did, unless it says otherwise.
        task, repository = task or old["task"], repository or old["repository"]
    entry = {
        "project_id": write.project_id,
        "number": write.next_number("entry"),
        "type": type,
        "title": title,
        "body": body,
        "rationale": rationale or "",
        "source": source,
        "task": task,
        "repository": repository,
        "supersedes": supersedes,
    }
    await write.db.run(
        """
        INSERT INTO entries (project_id, number, type, title, body, rationale, source, author,
                             task, repository, supersedes, created_at)
        VALUES (%(project_id)s, %(number)s, %(type)s, %(title)s, %(body)s, %(rationale)s,
                %(source)s, %(author)s, %(task)s, %(repository)s, %(supersedes)s, %(now)s)
        """,
        author=write.actor,
        now=write.now,
        **entry,
    )
    name = f"{ids.ENTRY}-{entry['number']}"
    write.record("entry.added", name, {"type": type}, entry_document(entry))
    return {"id": name, "created_at": timestamp(write.now)}


async def search_page(
    db: Connection,
    caller: Caller,
    query: str | None,
    type: str | None,
    task: int | None,
    include_superseded: bool | None,
    limit: int,
    cursor: str | None,
) -> Row:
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

    wanted: Collection[str] = ()
    after: list[object] | None
    if len(place) > 1 or (query and not place):
        kinds = (CURRENT, SUPERSEDED) if include_superseded else (CURRENT,)
        scope = Scope([shelves[name] for shelves in kinds for name in types], task)
        ranking = await ranked.rank(db, caller, scope, query, place, limit, DEFAULT_BUDGET)
        entries = await fetch_many(db, caller.project_id, ranking.keys)
        wanted, after = ranking.terms, ranking.place_after(len(entries))
    else:
        expect_same(query, "")
        before = int(place[0]) if place else ids.NEWEST
        entries = await _recent(
            db, caller, types, task, bool(include_superseded), before, limit + 1
        )
        after = [entries[limit - 1]["number"]] if len(entries) > limit else None
    filters = [type, task, 1 if include_superseded else None]
    next_cursor = caller.seal("memory_search", [*filters, *after]) if after else None
    room = (RESULT_BYTES - size(next_cursor)) // DEFAULT_PAGE
    return {
        "entries": [shrink(_found(entry, wanted), room) for entry in entries[:limit]],
        "more_available": next_cursor is not None,
        "next_cursor": next_cursor,
    }


async def _supersede(write: Write, number: int) -> Row:
    old = await fetch(write.db, write.project_id, number)
    name = f"{ids.ENTRY}-{number}"
    if successor := ids.format_id(ids.ENTRY, old["superseded_by"]):
        raise HeyAiraError(
            "invalid_input",
            f"supersedes names {name}, which {successor} has superseded already. "
            f"Read {successor}, and supersede that if it is wrong.",
        )
    write.record("entry.superseded", name, {}, entry_document(old, superseded=True))
    return old


async def _recent(
    db: Connection,
    caller: Caller,
    types: list[str],
    task: int | None,
    include_superseded: bool,
    before: int,
    limit: int,
) -> list[Row]:
    of_task = "" if task is None else "AND task = %(task)s"
    return await db.rows(
        f"""
        SELECT entry.* FROM unnest(%(types)s::text[]) wanted, LATERAL (
            SELECT * FROM ({SELECT}) e
            WHERE project_id = %(project)s AND type = wanted AND number < %(before)s {of_task}
              AND (%(include_superseded)s OR superseded_by IS NULL)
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


def _found(entry: Row, wanted: Collection[str]) -> Row:
    text = f"{entry['body']}\nWhy: {entry['rationale']}" if entry["rationale"] else entry["body"]
    return present(
        id=ids.format_id(ids.ENTRY, entry["number"]),
        type=entry["type"],
        title=entry["title"],
        excerpt=excerpt(text, wanted),
        created_at=timestamp(entry["created_at"]),
        task_id=ids.format_id(ids.TASK, entry["task"]),
        superseded_by=ids.format_id(ids.ENTRY, entry["superseded_by"]),
    )
