"""What a project holds, by repository. It is read in one query, from counts that writes keep."""

from dataclasses import dataclass
from typing import NamedTuple

from heyaira.continuity.project import Repository
from heyaira.store import repositories
from heyaira.store.callers import Caller
from heyaira.store.database import Connection
from heyaira.store.search.index import Category
from heyaira.store.search.scope import repository_tag
from heyaira.store.tasks import IS_OPEN

_STOCK = f"""
    SELECT {repositories.BOUND},
        (SELECT coalesce(json_agg(json_build_array(repository, shelf, documents)), '[]')
         FROM shelf_sizes WHERE project_id = %(project)s AND owner IN (0, %(member)s)) AS sizes,
        (SELECT coalesce(json_agg(json_build_array(repository, next_steps, blockers)), '[]')
         FROM task_counts WHERE project_id = %(project)s AND {IS_OPEN}) AS open_tasks,
        EXISTS (SELECT FROM checkpoints WHERE project_id = %(project)s) AS has_checkpoints
"""


class Counts(NamedTuple):
    """How many records there are, and the totals of `coverage`."""

    sizes: dict[Category, int]
    totals: dict[str, int]
    tasks_elsewhere: int  # open ones, of other repositories


@dataclass(frozen=True, kw_only=True)
class Stock:
    repositories: list[Repository]  # those that are bound
    # Each begins with a repository's key, or with "" for what belongs to all of them.
    sizes: list[tuple[str, Category, int]]
    open_tasks: list[tuple[str, int, int]]  # how many have a next step, and how many blockers
    has_checkpoints: bool  # of any member

    def within(self, tag: str | None) -> Counts:
        def is_here(key: str) -> bool:
            return not (tag and key) or repository_tag([key]) in tag

        sizes, elsewhere = dict.fromkeys(Category, 0), 0
        for key, category, documents in self.sizes:
            if is_here(key):
                sizes[category] += documents
            elif category == Category.OPEN_TASKS:
                elsewhere += documents
        tasks = [counted for counted in self.open_tasks if is_here(counted[0])]
        totals = {
            "goals": sizes[Category.OPEN_TASKS],
            "constraints": sizes[Category.CONSTRAINTS],
            "decisions": sizes[Category.DECISIONS],
            "next_steps": sum(next_steps for _, next_steps, _ in tasks),
            "blockers": sum(blockers for _, _, blockers in tasks),
        }
        return Counts(sizes, totals, elsewhere)


async def take_stock(db: Connection, caller: Caller) -> Stock:
    return Stock(**await db.one(_STOCK, project=caller.project_id, member=caller.member))
