"""What receipts claim about Git, for `heyaira verify`."""

from typing import cast

from heyaira.continuity import ids
from heyaira.continuity.views import Claim, Claims
from heyaira.store import repositories, tasks
from heyaira.store.database import FENCE, Connection

_A_PAGE = 1000
_QUERY = f"""
    SELECT number, task, start_commit, result_commit, changed_paths, coalesce(repository, (
        SELECT repository FROM tasks WHERE project_id = r.project_id AND number = r.task {FENCE}
    )) AS repository
    FROM receipts r
    WHERE project_id = %(project)s AND number < %(before)s AND task = coalesce(%(task)s, task)
    ORDER BY number DESC LIMIT {_A_PAGE + 1}
"""


async def read_claims(
    db: Connection, project_id: int, task: int | None, before: int | None
) -> Claims:
    """Of one task or of all, the newest first."""
    if task is not None:
        await tasks.fetch(db, project_id, task)  # or it is not found
    rows, _, is_cut = await db.first_rows(
        _QUERY, ["changed_paths"], project=project_id, task=task, before=before or ids.NEWEST
    )
    return Claims(
        repositories=await repositories.list_all(db, project_id),
        claims=cast(list[Claim], rows[:_A_PAGE]),
        more_available=is_cut or len(rows) > _A_PAGE,
    )
