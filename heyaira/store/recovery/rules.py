"""The constraints in force: a briefing has all of them, if only by title, or says how many."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from heyaira.continuity.project import Entry
from heyaira.store.callers import Caller
from heyaira.store.database import FENCE, READ_BYTES, Connection, array
from heyaira.store.recovery.relevance import shortened
from heyaira.store.search.index import Category
from heyaira.store.search.scope import IN_REPOSITORY

# Beyond so many, few could be shown whole.
_WITH_BODIES = 30
# The category is spelled out, as the index of the general constraints has it.
_CONSTRAINTS = f"""
    FROM documents
    WHERE project_id = %(project)s AND shelf = {Category.CONSTRAINTS:d} AND {IN_REPOSITORY}
"""


class Rules(NamedTuple):
    more: list[Entry]
    by_title: frozenset[int]  # those of them that lack their bodies
    general: int  # how many are tied to no task


async def beside(
    db: Connection,
    caller: Caller,
    fetched: Sequence[Entry],
    tasks: Sequence[int],
    repository: str | None,
    most: int,
    length: int,
) -> Rules:
    """The constraints of `tasks` and the newest `most` general ones, less those `fetched`."""
    rows = await db.rows(
        f"""
        WITH counted AS MATERIALIZED (
            -- Where not even the shortest titles would all fit, half as many fill the room.
            SELECT general, %(most)s::int / CASE WHEN general > %(most)s THEN 2 ELSE 1 END AS most,
                   CASE WHEN general > {_WITH_BODIES} THEN 0 ELSE %(length)s::int END AS longest
            FROM (SELECT count(*) AS general {_CONSTRAINTS} AND task IS NULL) every
        ), wanted AS (
            SELECT tied.* FROM unnest(%(tasks)s::int[]) t,
                LATERAL (SELECT record {_CONSTRAINTS} AND task = t {FENCE}) tied
            UNION ALL
            (SELECT record {_CONSTRAINTS} AND task IS NULL
             ORDER BY position DESC LIMIT (SELECT most FROM counted))
        ), found AS (
            SELECT entry.*, CASE WHEN sum(least(
                octet_length(body) + octet_length(rationale), longest * 8
            )) OVER (ORDER BY number DESC) < {READ_BYTES} THEN longest ELSE 0 END AS length
            FROM counted, wanted, LATERAL (
                SELECT * FROM entries WHERE project_id = %(project)s AND number = record {FENCE}
            ) entry
            WHERE record <> ALL (%(fetched)s::int[])
        )
        SELECT general, number, type, title, source, author, task, created_at,
               {shortened("body", "length")} AS body,
               {shortened("rationale", "length")} AS rationale
        FROM counted LEFT JOIN found ON true ORDER BY number DESC
        """,
        project=caller.project_id,
        repository=repository,
        tasks=array(tasks),
        fetched=array(rule.number for rule in fetched),
        most=most,
        length=length,
    )
    general = rows[0]["general"]  # with no rule, that is all that the one row has
    more = msgspec.convert([row for row in rows if row["number"]], list[Entry])
    return Rules(more, frozenset(rule.number for rule in more if not rule.body), general)
