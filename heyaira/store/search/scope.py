"""Which part of the index a call looks at, how much is there, and a walk through it."""

import hashlib
from collections.abc import Sequence
from typing import LiteralString, NamedTuple

from heyaira.continuity.errors import HeyAiraError
from heyaira.store.callers import Caller
from heyaira.store.database import Connection, Row, array
from heyaira.store.search.index import PRIVATE_CATEGORIES, SHARED, Category

# The categories of a Scope, as rows. `Scope.parameters` fills this in.
CATEGORIES: LiteralString = """
    categories (shelf, member, at) AS (
        SELECT * FROM unnest(%(categories)s::smallint[], %(owners)s::int[], %(positions)s::bigint[])
    )
"""
# What has no repository belongs to all of them.
IN_REPOSITORY: LiteralString = """
    (%(repository)s::text IS NULL OR coalesce(repository, '') = ''
     OR strpos(%(repository)s, left(md5(repository), 8)) > 0)
"""


class Snapshot(NamedTuple):
    """The last position that counts, in the shared record and in the caller's own."""

    shared: int
    private: int

    @classmethod
    def of(cls, caller: Caller) -> "Snapshot":
        return cls(caller.last_event, caller.last_synced)


class Scope(NamedTuple):
    categories: Sequence[Category] = tuple(Category)
    task: int | None = None
    repository: str | None = None  # a `repository_tag`

    def parameters(self, caller: Caller, snapshot: Snapshot) -> Row:
        private = [category in PRIVATE_CATEGORIES for category in self.categories]
        return {
            "project": caller.project_id,
            "categories": array(map(int, self.categories)),
            "owners": array(caller.member if own else SHARED for own in private),
            "positions": array(snapshot.private if own else snapshot.shared for own in private),
            "task": self.task,
            "repository": self.repository,
        }

    def of_task(self) -> LiteralString:
        # Its own statement rather than an OR, so that the cached plan uses the task's index.
        return "true" if self.task is None else "task = %(task)s"


class Placed(NamedTuple):
    key: int
    category: int
    position: int


def repository_tag(keys: Sequence[str]) -> str:
    """Stands for a repository in a cursor, where its keys could outgrow a small budget."""
    digests = (hashlib.md5(key.encode(), usedforsecurity=False).hexdigest() for key in keys or [""])
    return "-".join(digest[:8] for digest in digests)


async def require_kept(db: Connection, caller: Caller, scope: Scope, snapshot: Snapshot) -> None:
    """After reading for a cursor: had the index dropped anything that stood at its snapshot?"""
    if await db.rows(
        f"""
        WITH {CATEGORIES}
        SELECT kept_from FROM posted, categories
        WHERE project_id = %(project)s AND owner = member AND kept_from > at LIMIT 1
        """,
        **scope.parameters(caller, snapshot),
    ):
        raise HeyAiraError(
            "invalid_input",
            "cursor has expired: too many records have changed since its first page. "
            "Start again without one.",
        )


async def walk(
    db: Connection,
    caller: Caller,
    scope: Scope,
    snapshot: Snapshot,
    after: tuple[int, int],
    skip: Sequence[int],
    limit: int,
) -> list[Placed]:
    """The documents that follow a (category, position), newest first in each category."""
    return await db.records(
        Placed,
        f"""
        WITH {CATEGORIES}
        SELECT record AS key, s.shelf AS category, position FROM categories s, LATERAL (
            SELECT record, position FROM shelf_at(%(project)s, member, s.shelf, at)
            WHERE position < CASE WHEN s.shelf = %(category)s THEN %(position)s ELSE at + 1 END
              AND {scope.of_task()} AND {IN_REPOSITORY} AND record <> ALL (%(skip)s::bigint[])
            ORDER BY position DESC LIMIT %(limit)s
        ) found
        WHERE s.shelf >= %(category)s
        ORDER BY s.shelf, position DESC LIMIT %(limit)s
        """,
        **scope.parameters(caller, snapshot),
        category=after[0],
        position=after[1],
        skip=array(skip),
        limit=limit,
    )
