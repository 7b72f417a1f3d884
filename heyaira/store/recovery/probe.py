"""`context_probe`: find what a fresh thread needs. briefing.py decides how it is shown."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from heyaira.continuity import ids
from heyaira.continuity.budget.cards import Card, fill
from heyaira.continuity.checkpoints.cards import checkpoint_totals
from heyaira.continuity.remotes import FOREIGN_REPOSITORY
from heyaira.store import receipts, repositories
from heyaira.store.callers import Caller
from heyaira.store.database import Connection, Row
from heyaira.store.recovery import briefing, checkpoints, expand, relevance
from heyaira.store.search.scope import IN_REPOSITORY, count_records, repository_tag

# How the task in hand is chosen, in order. `_open_tasks` gives each task its first rule.
_RULES = ("task_id", "session", "branch", "latest_in_progress", "latest_open")


class Question(NamedTuple):
    task: int | None
    repository: str | None
    branch: str | None
    session_ref: str | None
    budget: int
    workspace_remotes: Sequence[str] = ()  # what the client says of itself


async def probe(db: Connection, caller: Caller, question: Question) -> Row:
    bound = await repositories.list_all(db, caller.project_id)
    repository, warnings = _place(caller, question, bound)
    tasks = await _open_tasks(db, caller, question, repository)
    hand = tasks[0] if tasks else None
    if question.task is not None and not (hand and hand["number"] == question.task):
        raise ids.not_found(ids.TASK, question.task)
    counts = await count_records(db, caller, repository)
    entries = await relevance.entries(db, caller, hand, repository, counts.sizes, question.budget)
    receipt = None
    if hand and hand["receipt"]:
        receipt = await receipts.fetch(db, caller.project_id, hand["receipt"])
    threads = await checkpoints.for_probe(
        db, caller, question.session_ref, receipt, question.branch, repository
    )

    manifest = {"chosen_by": _RULES[hand["rule"]]} if hand else {}
    found = briefing.Found(
        warnings, bound, tasks, receipt, entries, threads, manifest, counts.sizes
    )
    cards = briefing.cards(found, caller.now, question.budget)

    def cursor_after(shown: Sequence[Card]) -> str | None:
        keys = briefing.shown_in_full(cards, shown)
        has_past = threads or any(task["version"] > 1 for task in tasks)
        if len(keys) >= sum(counts.sizes.values()) and not has_past:
            return None
        return expand.cursor_after_probe(caller, repository, keys)

    frame: Row = {"project": caller.project}
    frame |= {name: [] for name in briefing.sections(found)}
    frame["manifest"] = manifest
    totals = Counter(counts.totals)
    for thread in threads:
        totals.update(checkpoint_totals(thread["record"]))
    shares = briefing.shares(found, question.budget)
    return fill(frame, cards, totals, question.budget, cursor_after, shares)


def _place(caller: Caller, question: Question, bound: list[Row]) -> tuple[str | None, list[str]]:
    """The tag of the repository to keep to, and a warning if it is not this project's."""
    remotes = [question.repository] if question.repository else question.workspace_remotes
    keys = [repositories.identify(remote, bound) for remote in remotes]
    warnings = []
    if keys and all(repositories.is_foreign(key, bound) for key in keys):
        warnings.append(
            f"{FOREIGN_REPOSITORY} {caller.project}'s. "
            "Check that the token is for the right project before you write."
        )
    keep_to = question.repository and (keys[0] or warnings)
    return repository_tag(keys[0] or "") if keep_to else None, warnings


async def _open_tasks(
    db: Connection, caller: Caller, question: Question, repository: str | None
) -> list[Row]:
    """The task in hand, then the other open ones that are most likely to be wanted."""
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
            SELECT number, version, status, title, repository, receipt, branch, commit,
                   updated_at, updated_by,
                   left(next_step, %(length)s) AS next_step, left(blockers, %(length)s) AS blockers,
                   left(completed_work, %(length)s) AS completed_work,
                   left(description, %(length)s) AS description
            FROM tasks WHERE project_id = %(project)s AND number = c.number OFFSET 0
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
        length=briefing.longest_text(question.budget),
    )
