"""Which part of the index a call looks at, how much lies there, and a walk through it."""

import hashlib
from collections.abc import Sequence
from typing import LiteralString, NamedTuple

from heyaira.store.callers import Caller
from heyaira.store.database import Connection, Row, array
from heyaira.store.search.index import PRIVATE_SHELVES, SHARED, Shelf

# The shelves of a Scope, as rows. `Scope.parameters` fills this in.
SHELVES: LiteralString = """
    shelves (shelf, member, at) AS (
        SELECT * FROM unnest(%(shelves)s::smallint[], %(owners)s::int[], %(positions)s::bigint[])
    )
"""
# What has no repository belongs to all of them.
IN_REPOSITORY: LiteralString = """
    (%(repository)s::text IS NULL OR coalesce(repository, '') = ''
     OR left(md5(repository), 8) = %(repository)s)
"""


class Snapshot(NamedTuple):
    """The last position that counts, in the shared record and in the caller's own."""

    shared: int
    private: int

    @classmethod
    def of(cls, caller: Caller) -> "Snapshot":
        return cls(caller.last_event, caller.last_synced)


class Scope(NamedTuple):
    shelves: Sequence[Shelf] = tuple(Shelf)
    task: int | None = None
    repository: str | None = None  # a `repository_tag`

    def parameters(self, caller: Caller, snapshot: Snapshot) -> Row:
        private = [shelf in PRIVATE_SHELVES for shelf in self.shelves]
        return {
            "project": caller.project_id,
            "shelves": array(map(int, self.shelves)),
            "owners": array(caller.member if own else SHARED for own in private),
            "positions": array(snapshot.private if own else snapshot.shared for own in private),
            "task": self.task,
            "repository": self.repository,
        }

    def of_task(self) -> LiteralString:
        # Its own statement rather than an OR, so that the cached plan uses the task's index.
        return "true" if self.task is None else "task = %(task)s"


class Stock(NamedTuple):
    """How many records there are, and the totals of `coverage`."""

    sizes: dict[Shelf, int]
    totals: dict[str, int]


def repository_tag(key: str) -> str:
    """Stands for a repository in a cursor, where the key itself could outgrow a small budget."""
    return hashlib.md5(key.encode(), usedforsecurity=False).hexdigest()[:8]


async def take_stock(db: Connection, caller: Caller, repository: str | None = None) -> Stock:
    counted = await db.one(
        f"""
        SELECT count(*) FILTER (WHERE next_step <> '') AS next_steps,
               count(*) FILTER (WHERE blockers <> '') AS blockers,
               (SELECT coalesce(json_agg(ARRAY[shelf, documents]), '[]') FROM shelf_sizes
                WHERE project_id = %(project)s AND owner IN (0, %(member)s) AND {IN_REPOSITORY}
               ) AS sizes
        FROM tasks
        WHERE project_id = %(project)s AND status IN ('todo', 'in_progress', 'blocked')
          AND {IN_REPOSITORY}
        """,
        project=caller.project_id,
        member=caller.member,
        repository=repository,
    )
    sizes = dict.fromkeys(Shelf, 0)
    for shelf, documents in counted.pop("sizes"):
        sizes[shelf] += documents
    totals = {
        "goals": sizes[Shelf.OPEN_TASKS],
        "constraints": sizes[Shelf.CONSTRAINTS],
        "decisions": sizes[Shelf.DECISIONS],
    }
    return Stock(sizes, totals | counted)


async def walk(
    db: Connection,
    caller: Caller,
    scope: Scope,
    snapshot: Snapshot,
    after: tuple[int, int],
    skip: Sequence[int],
    limit: int,
) -> list[Row]:
    """The documents that follow a (shelf, position): shelf by shelf, newest first on each."""
    return await db.rows(
        f"""
        WITH {SHELVES}
        SELECT record, s.shelf, position FROM shelves s, LATERAL (
            SELECT record, position FROM shelf_at(%(project)s, member, s.shelf, at)
            WHERE position < CASE WHEN s.shelf = %(shelf)s THEN %(position)s ELSE at + 1 END
              AND {scope.of_task()} AND {IN_REPOSITORY} AND record <> ALL (%(skip)s::bigint[])
            ORDER BY position DESC LIMIT %(limit)s
        ) found
        WHERE s.shelf >= %(shelf)s
        ORDER BY s.shelf, position DESC LIMIT %(limit)s
        """,
        **scope.parameters(caller, snapshot),
        shelf=after[0],
        position=after[1],
        skip=array(skip),
        limit=limit,
    )
