"""Finding the records that may bear on a fresh thread."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

from heyaira.continuity import ids
from heyaira.continuity.briefing.situation import Project, TaskRule
from heyaira.continuity.project import Task
from heyaira.store import receipts, repositories
from heyaira.store.callers import Caller
from heyaira.store.database import FENCE, Connection, Row, columns
from heyaira.store.recovery import checkpoints, relevance
from heyaira.store.search.index import SUPERSEDED
from heyaira.store.search.scope import IN_REPOSITORY, count_records, repository_tag

_TEXTS = ("next_step", "blockers", "completed_work", "description")
_SHORTENED_TASK = columns(Task, **{name: f"left({name}, %(length)s)" for name in _TEXTS})


class Question(NamedTuple):
    task: int | None
    repository: str | None
    branch: str | None
    session_ref: str | None
    budget: int
    workspace_remotes: Sequence[str] = ()  # what the client says of itself


class Found(NamedTuple):
    project: Project
    repository: str | None  # the tag of the one that it keeps to
    records: int  # how many there are in all


async def look_up(db: Connection, caller: Caller, question: Question) -> Found:
    bound = await repositories.list_all(db, caller.project_id)
    remotes = [question.repository] if question.repository else question.workspace_remotes
    keys = [repositories.identify(remote, bound) for remote in remotes]
    is_foreign = bool(keys) and all(repositories.is_foreign(key, bound) for key in keys)
    keeps_to_one = question.repository and (keys[0] or is_foreign)
    repository = repository_tag(keys[0] or "") if keeps_to_one else None
    rows = await _open_tasks(db, caller, question, repository)
    rules = [get_args(TaskRule)[row.pop("rule")] for row in rows]
    tasks = [Task(**row) for row in rows]
    task = tasks[0] if tasks else None
    if question.task is not None and not (task and task.number == question.task):
        raise ids.not_found(ids.TASK, question.task)
    sizes, totals = await count_records(db, caller, repository)
    entries, bearing = await relevance.entries(db, caller, task, repository, sizes, question.budget)
    receipt = None
    if task and task.receipt:
        receipt = await receipts.fetch(db, caller.project_id, task.receipt)
    project = Project(
        name=caller.project,
        subject=caller.subject,
        now=caller.now,
        tasks=tasks,
        chosen_by=rules[0] if rules else None,
        receipt=receipt,
        entries=entries,
        bearing_on_task=bearing,
        threads=await checkpoints.for_probe(
            db, caller, question.session_ref, receipt, question.branch, repository
        ),
        repositories=bound,
        is_foreign=is_foreign,
        counts={k.name.lower(): n for k, n in sizes.items() if k not in SUPERSEDED.values()},
        totals=totals,
    )
    return Found(project, repository, sum(sizes.values()))


async def _open_tasks(
    db: Connection, caller: Caller, question: Question, repository: str | None
) -> list[Row]:
    """The task in hand, then the other open ones that are most likely to be wanted.

    Each row is a task, and the number of the first `TaskRule` that it meets.
    """
    return await db.rows(
        f"""
        WITH open AS MATERIALIZED (
            SELECT number, status, branch, updated_at FROM tasks
            WHERE project_id = %(project)s AND status IN ('todo', 'in_progress', 'blocked')
              AND {IN_REPOSITORY}
        ), of_session AS (
            SELECT task FROM (
                (SELECT task, number FROM receipts
                 WHERE project_id = %(project)s AND session_ref = %(session)s
                 ORDER BY number DESC LIMIT 50)
                UNION ALL
                (SELECT task, number FROM receipts
                 WHERE project_id = %(project)s AND thread_id = %(session)s
                 ORDER BY number DESC LIMIT 50)
                UNION ALL
                SELECT task, 0 FROM checkpoints
                WHERE project_id = %(project)s AND subject = %(subject)s AND session = %(session)s
            ) worked_on
            WHERE task IN (SELECT number FROM open) ORDER BY number DESC LIMIT 1
        ), chosen AS (
            SELECT %(task)s::int AS number, 0 AS rule, NULL AS updated_at
            UNION ALL
            SELECT number, CASE WHEN number = (SELECT task FROM of_session) THEN 1
                                WHEN branch = %(branch)s THEN 2
                                WHEN status = 'in_progress' THEN 3
                                ELSE 4 END, updated_at
            FROM open WHERE number IS DISTINCT FROM %(task)s::int
            ORDER BY rule, updated_at DESC LIMIT %(limit)s
        )
        SELECT rule, task.* FROM chosen c, LATERAL (
            SELECT {_SHORTENED_TASK}
            FROM tasks WHERE project_id = %(project)s AND number = c.number {FENCE}
        ) task
        ORDER BY rule, task.updated_at DESC
        """,
        project=caller.project_id,
        subject=caller.subject,
        task=question.task,
        session=question.session_ref,
        branch=question.branch,
        repository=repository,
        limit=3 + question.budget // 80,
        length=relevance.longest_text(question.budget),
    )
