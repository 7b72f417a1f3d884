"""The constraints in force: a briefing has all of them, if only by title, or says how many."""

from collections.abc import Sequence

from heyaira.continuity.project import Entry
from heyaira.store.callers import Caller
from heyaira.store.database import FENCE, Connection, array
from heyaira.store.search.index import Category
from heyaira.store.search.scope import IN_REPOSITORY

# In tokens, which bounds how many a budget can hold.
_SMALLEST_TITLE = 10
# The category is spelled out, as the index of the constraints of tasks has it.
_CONSTRAINTS = f"""
    FROM documents
    WHERE project_id = %(project)s AND shelf = {Category.CONSTRAINTS:d} AND {IN_REPOSITORY}
"""


async def with_all(
    db: Connection,
    caller: Caller,
    entries: list[Entry],
    tasks: Sequence[int],
    repository: str | None,
    total: int,
    budget: int,
) -> tuple[list[Entry], int]:
    """`entries`, then the titles of the constraints that they lack; and how many bind everyone."""
    fetched = [entry for entry in entries if entry.type == "constraint"]
    if len(fetched) == total:
        return entries, sum(rule.task is None for rule in fetched)
    where = {"project": caller.project_id, "repository": repository}
    tied = await db.value(int, f"SELECT count(*) {_CONSTRAINTS} AND task IS NOT NULL", **where)
    general, most = total - (tied or 0), budget // _SMALLEST_TITLE
    titles = await db.records(
        Entry,
        f"""
        SELECT entry.* FROM (
            (SELECT record {_CONSTRAINTS} AND task = ANY (%(tasks)s::int[]) AND task IS NOT NULL)
            UNION ALL
            (SELECT record {_CONSTRAINTS} AND owner = 0 AND task IS NULL
             ORDER BY position DESC LIMIT %(limit)s)
        ) wanted, LATERAL (
            SELECT number, type, title, '' AS body, source, author, task, created_at FROM entries
            WHERE project_id = %(project)s AND number = record {FENCE}
        ) entry
        WHERE number <> ALL (%(fetched)s::int[]) ORDER BY number DESC
        """,
        tasks=array(tasks),
        fetched=array(rule.number for rule in fetched),
        # Where not even the titles can fit, a few more of them would change nothing.
        limit=most if general <= most else most // 4,
        **where,
    )
    return entries + titles, general
