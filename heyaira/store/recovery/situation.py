"""Finding the records that may bear on a fresh thread."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

import msgspec

from heyaira.continuity import ids
from heyaira.continuity.briefing.choice import choose
from heyaira.continuity.briefing.situation import OpenTask, Project, Situation, TaskRule
from heyaira.continuity.project import Receipt, Repository, Task
from heyaira.store import receipts, repositories
from heyaira.store.callers import Caller
from heyaira.store.database import FENCE, Connection, Row, array, columns
from heyaira.store.recovery import checkpoints, relevance, rules
from heyaira.store.recovery.stock import take_stock
from heyaira.store.search.index import SUPERSEDED, Category
from heyaira.store.search.scope import IN_REPOSITORY, repository_tag
from heyaira.store.tasks import IS_OPEN
from heyaira.store.tasks import TEXTS as TASK_TEXTS

# In tokens, which bounds how many a budget can hold.
_SMALLEST_RULE = 18
_RULES: tuple[TaskRule, ...] = get_args(TaskRule)
_SHORTENED_TASK = columns(
    Task,
    updated_at="coalesce(restored.at, updated_at)",
    updated_by="coalesce(restored.actor, updated_by)",
    **{name: relevance.shortened(name) for name in TASK_TEXTS},
)
_VERSIONS = f"""FROM events WHERE project_id = %(project)s AND version IS NOT NULL
                            AND target = '{ids.TASK}-' || t.number"""
# A task that was given back has its earlier handoff again, which is no newer for that.
_RESTORED = f"""
    SELECT at, actor {_VERSIONS} AND action NOT IN ('task.started', 'task.given_back')
      AND (SELECT action {_VERSIONS} AND version = t.version) = 'task.given_back'
    ORDER BY version DESC LIMIT 1
"""
# The tasks that a row `c` of `task_counts` counts.
_OF_A_KIND = """
    SELECT number, CASE WHEN branch = %(branch)s THEN 2 WHEN status = 'in_progress' THEN 3 ELSE 4
                   END AS rule, updated_at
    FROM tasks
    WHERE project_id = %(project)s AND coalesce(repository, '') = c.repository AND status = c.status
"""
_NEWEST = "ORDER BY updated_at DESC, number DESC LIMIT %(limit)s"
# A briefing shows little of a receipt, whose task repeats its handoff.
_SHORTENED_RECEIPT = columns(
    Receipt,
    state=receipts.STATE,
    test_summary="left(test_summary, 5000)",
    changed_paths="'{}'::text[]",
    **dict.fromkeys(("completed_work", "next_step", "blockers"), "''"),
)


class Question(NamedTuple):
    task: int | None
    repository: str | None
    branch: str | None
    session_ref: str | None
    budget: int
    workspace_remotes: Sequence[str] = ()  # what the client says of itself
    sessions: Sequence[str] = ()  # unfinished in the asker's journal, but perhaps over by now
    most_rules: int | None = None  # that it can show, if the budget does not tell


class Found(NamedTuple):
    project: Project
    repository: str | None  # the tag of the one that it keeps to
    records: int  # how many there are in all


async def look_up(db: Connection, caller: Caller, question: Question) -> Found:
    stock = await take_stock(db, caller)
    repository, is_foreign = _repository(caller, question, stock.repositories)
    tasks = await _with_receipts(
        db, caller, await _open_tasks(db, caller, question, repository), repository
    )
    first = tasks[0].task.number if tasks else None
    if question.task not in (None, first):
        raise ids.not_found(ids.TASK, question.task or 0)
    sizes, totals, tasks_elsewhere = stock.within(repository)
    threads = []
    if stock.has_checkpoints:
        named = [*filter(None, [question.session_ref]), *question.sessions]
        threads = await checkpoints.for_probe(db, caller, named, first, question.branch, repository)
    project = Project(
        name=caller.project,
        subject=caller.subject,
        now=caller.now,
        tasks=tasks,
        threads=threads,
        repositories=stock.repositories,
        is_foreign=is_foreign,
        counts={k.name.lower(): n for k, n in sizes.items() if k not in SUPERSEDED.values()},
        has_superseded=any(sizes[category] for category in SUPERSEDED.values()),
        totals=totals,
        tasks_elsewhere=tasks_elsewhere,
    )
    outlined = replace(project, threads=list(map(checkpoints.outline, project.threads)))
    in_hand = choose(situation_of(outlined, question)).task
    entries, bearing = await relevance.entries(
        db, caller, in_hand.task if in_hand else None, repository, sizes, question.budget
    )
    fetched = [entry for entry in entries if entry.type == "constraint"]
    in_force = rules.Rules([], frozenset(), sum(rule.task is None for rule in fetched))
    if len(fetched) < sizes[Category.CONSTRAINTS]:
        in_force = await rules.beside(
            db,
            caller,
            fetched,
            [one.task.number for one in tasks],
            repository,
            question.most_rules or question.budget // _SMALLEST_RULE,
            relevance.longest_text(question.budget),
        )
    project = replace(
        project,
        entries=entries + in_force.more,
        bearing_on_task=bearing,
        by_title=in_force.by_title,
        general_rules=in_force.general,
    )
    return Found(project, repository, sum(sizes.values()))


def _repository(
    caller: Caller, question: Question, bound: Sequence[Repository]
) -> tuple[str | None, bool]:
    """The tag of the one to keep to, and whether it is none of the project's."""
    keys = repositories.keys_meant(question.repository, caller.repository, bound)
    if keys or question.repository:
        is_foreign = repositories.is_foreign(keys, bound)
        return repository_tag(keys) if keys or is_foreign else None, is_foreign
    seen = [repositories.keys_meant(url, (), bound) for url in question.workspace_remotes]
    return None, bool(seen) and all(repositories.is_foreign(keys, bound) for keys in seen)


def situation_of(project: Project, question: Question) -> Situation:
    """As far as the server knows it."""
    return Situation(
        now=project.now, session=question.session_ref, branch=question.branch, project=project
    )


async def _with_receipts(
    db: Connection, caller: Caller, rows: list[Row], repository: str | None
) -> list[OpenTask]:
    """Less those that name no repository, but were last worked on in another one."""
    query = f"""
        SELECT found.* FROM unnest(%(numbers)s::int[]) n, LATERAL (
            SELECT {_SHORTENED_RECEIPT}, finished_at IS NULL AND author <> %(subject)s AND EXISTS (
                SELECT FROM checkpoints
                WHERE project_id = %(project)s AND subject = r.author AND {checkpoints.IS_LIVE}
                  AND (task = r.task OR session IN (r.session_ref, r.thread_id)
                       OR is_same_work AND predecessor IN (r.session_ref, r.thread_id))
            ) AS has_live_teammate, r.repository IS NULL AND EXISTS (
                SELECT FROM checkpoints
                WHERE project_id = %(project)s AND subject = r.author
                  AND session IN (r.session_ref, r.thread_id) AND NOT {IN_REPOSITORY}
            ) AS is_elsewhere
            FROM receipts r WHERE project_id = %(project)s AND number = n {FENCE}
        ) found
    """
    numbers = [row["receipt"] for row in rows if row["receipt"]]
    whose = caller.whose | {"repository": repository}
    found = await db.rows(query, numbers=array(numbers), **whose) if numbers else []
    live = {row["number"] for row in found if row["has_live_teammate"]}
    elsewhere = {row["number"] for row in found if row["is_elsewhere"]}
    last = {receipt.number: receipt for receipt in msgspec.convert(found, list[Receipt])}
    tasks = [
        OpenTask(
            rule=_RULES[row["rule"]],
            task=task,
            receipt=last.get(row["receipt"]),
            has_live_teammate=row["receipt"] in live,
        )
        for row, task in zip(rows, msgspec.convert(rows, list[Task]), strict=True)
    ]
    return [one for one in tasks if one.is_askers or one.task.receipt not in elsewhere]


async def _open_tasks(
    db: Connection, caller: Caller, question: Question, repository: str | None
) -> list[Row]:
    """The task in hand, then the other open ones that are most likely to be wanted.

    Each row is a task, and the number of the first `TaskRule` that it meets.
    """
    found = await db.first_rows(
        f"""
        WITH of_session AS (
            SELECT task FROM (
                (SELECT project_id, task, number, finished_at FROM receipts
                 WHERE project_id = %(project)s AND session_ref = %(session)s
                 ORDER BY number DESC LIMIT 50)
                UNION ALL
                (SELECT project_id, task, number, finished_at FROM receipts
                 WHERE project_id = %(project)s AND thread_id = %(session)s
                 ORDER BY number DESC LIMIT 50)
                UNION ALL
                SELECT project_id, task, 0, (
                    SELECT finished_at FROM receipts
                    WHERE project_id = %(project)s AND number = {checkpoints.LINKED_RECEIPT})
                FROM checkpoints c
                WHERE project_id = %(project)s AND subject = %(subject)s AND session = %(session)s
            ) r
            WHERE (SELECT {IS_OPEN} AND {IN_REPOSITORY} FROM tasks
                   WHERE project_id = %(project)s AND number = r.task)
              AND {checkpoints.WAS_NOT_GIVEN_BACK}
            ORDER BY number DESC LIMIT 1
        ), candidates AS (
            -- The newest of each repository and status, of the branch and of any.
            SELECT newest.* FROM task_counts c, LATERAL (
                ({_OF_A_KIND} AND md5(branch) = md5(%(branch)s) AND branch = %(branch)s {_NEWEST})
                UNION ALL
                ({_OF_A_KIND} AND {IS_OPEN} {_NEWEST})
            ) newest
            WHERE project_id = %(project)s AND c.{IS_OPEN} AND {IN_REPOSITORY}
        ), chosen AS (
            SELECT %(task)s::int AS number, 0 AS rule, NULL AS updated_at
            UNION ALL
            SELECT task, 1, NULL::timestamptz FROM of_session
            WHERE task IS DISTINCT FROM %(task)s::int
            UNION ALL
            SELECT DISTINCT * FROM candidates
            WHERE number IS DISTINCT FROM %(task)s::int
              AND number IS DISTINCT FROM (SELECT task FROM of_session)
            ORDER BY rule, updated_at DESC, number DESC LIMIT %(limit)s
        )
        SELECT rule, task.* FROM chosen c, LATERAL (
            SELECT {_SHORTENED_TASK}
            FROM tasks t LEFT JOIN LATERAL ({_RESTORED}) restored ON true
            WHERE project_id = %(project)s AND number = c.number {FENCE}
        ) task
        ORDER BY rule, task.updated_at DESC, task.number DESC
        """,
        TASK_TEXTS,
        project=caller.project_id,
        subject=caller.subject,
        task=question.task,
        session=question.session_ref,
        branch=question.branch,
        repository=repository,
        limit=3 + question.budget // 80,
        length=relevance.longest_text(question.budget),
    )
    return found.rows
