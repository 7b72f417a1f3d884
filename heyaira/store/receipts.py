"""Receipts: one thread's work on one task, from `work_start` to `work_finish`."""

from heyaira.continuity import ids
from heyaira.continuity.budget.sizes import present, shrink
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.text import timestamp
from heyaira.store import repositories, tasks
from heyaira.store.database import Connection, Row
from heyaira.store.search.index import receipt_document
from heyaira.store.writes import Write

# Selects receipts `r` with their state; a WHERE clause follows.
SELECT = """
    SELECT r.*, CASE
        WHEN r.finished_at IS NOT NULL THEN 'finished'
        WHEN r.number < (SELECT max(number) FROM receipts
                         WHERE project_id = r.project_id AND task = r.task)
          OR 'done' = (SELECT status FROM tasks WHERE project_id = r.project_id AND number = r.task)
        THEN 'overtaken'
        ELSE 'open' END AS state
    FROM receipts r
"""
_FIELDS = (
    *("state", "author", "harness", "session_ref", "thread_id", "model", "repository", "branch"),
    *("start_commit", "result_commit", "completed_work", "next_step", "blockers"),
    *("test_summary", "changed_paths"),
)
_OVERTAKEN_ADVICE = (
    " If another thread has taken the task over, call work_finish again with update_task=false:"
    " that files your receipt and leaves their handoff as it is."
)


def view(receipt: Row) -> Row:
    return present(
        id=ids.format_id(ids.RECEIPT, receipt["number"]),
        task_id=ids.format_id(ids.TASK, receipt["task"]),
        **{name: receipt[name] for name in _FIELDS},
        started_at=timestamp(receipt["started_at"]),
        finished_at=receipt["finished_at"] and timestamp(receipt["finished_at"]),
    )


async def fetch(db: Connection, project_id: int, number: int) -> Row:
    receipt = await db.row(
        f"{SELECT} WHERE project_id = %(project)s AND number = %(number)s",
        project=project_id,
        number=number,
    )
    if not receipt:
        raise ids.not_found(ids.RECEIPT, number)
    return receipt


async def of_task(db: Connection, project_id: int, task: int, before: int, limit: int) -> list[Row]:
    return await db.rows(
        f"""
        {SELECT} WHERE project_id = %(project)s AND task = %(task)s AND number < %(before)s
        ORDER BY number DESC LIMIT %(limit)s
        """,
        project=project_id,
        task=task,
        before=before,
        limit=limit,
    )


async def start(
    write: Write,
    task_number: int,
    expected_version: int,
    *,
    harness: str,
    session_ref: str | None,
    thread_id: str | None,
    model: str | None,
    repository: str | None,
    branch: str | None,
    start_commit: str | None,
    next_step: str | None,
) -> Row:
    if not (session_ref or thread_id):
        raise HeyAiraError(
            "invalid_input",
            "session_ref is required, because this client sent no thread id. "
            "Give this thread's id, or a name that tells it from other threads.",
        )
    task = await tasks.fetch(write.db, write.project_id, task_number)
    tasks.check_version(task, expected_version)
    values = {
        "harness": harness,
        "session_ref": session_ref or thread_id,
        "thread_id": thread_id,
        "model": model,
        "repository": await repositories.resolve(write, repository) or task["repository"],
        "branch": branch,
        "start_commit": start_commit,
        "next_step": next_step or "",
    }
    receipt = await write.db.one(
        """
        INSERT INTO receipts (project_id, number, task, author, harness, session_ref, thread_id,
                              model, repository, branch, start_commit, next_step, started_at)
        VALUES (%(project)s, %(number)s, %(task)s, %(author)s, %(harness)s, %(session_ref)s,
                %(thread_id)s, %(model)s, %(repository)s, %(branch)s, %(start_commit)s,
                %(next_step)s, %(now)s)
        RETURNING *, 'open' AS state, (
            SELECT json_build_object('number', number, 'author', author, 'session', session_ref,
                                     'is_open', finished_at IS NULL)
            FROM receipts WHERE project_id = %(project)s AND task = %(task)s
            ORDER BY number DESC LIMIT 1
        ) AS previous
        """,
        project=write.project_id,
        number=write.next_number("receipt"),
        task=task_number,
        author=write.actor,
        now=write.now,
        **values,
    )
    warnings = _warnings(task, receipt["previous"])
    _record(write, "receipt.started", receipt, present(task=task_number, **values))
    changes = _handoff(task, receipt) | {"status": "in_progress", "next_step": next_step}
    task = await tasks.change(write, "task.started", task, changes)
    return _result(receipt, task) | {"warnings": warnings}


async def finish(
    write: Write,
    number: int,
    expected_version: int,
    *,
    update_task: bool,
    status: str | None,
    completed_work: str,
    next_step: str | None,
    blockers: str | None,
    result_commit: str | None,
    branch: str | None,
    changed_paths: list[str] | None,
    test_summary: str | None,
) -> Row:
    receipt = await fetch(write.db, write.project_id, number)
    _check_may_finish(write, receipt)
    task = await tasks.fetch(write.db, write.project_id, receipt["task"])
    if update_task:
        tasks.check_version(task, expected_version, _OVERTAKEN_ADVICE)
        if not (next_step or "").strip() and (status or task["status"]) != "done":
            raise HeyAiraError(
                "invalid_input",
                "next_step is required unless the task ends done. "
                "Say what the next thread should do first, or set status to done.",
            )
    handoff = {
        "completed_work": completed_work,
        "next_step": next_step or "",
        "blockers": blockers or "",
    }
    receipt |= handoff | {
        "result_commit": result_commit,
        "branch": branch or receipt["branch"],
        "changed_paths": changed_paths or [],
        "test_summary": test_summary or "",
        "finished_at": write.now,
        "state": "finished",
    }
    await write.db.run(
        """
        UPDATE receipts SET
            completed_work = %(completed_work)s, next_step = %(next_step)s, blockers = %(blockers)s,
            result_commit = %(result_commit)s, branch = %(branch)s, test_summary = %(test_summary)s,
            changed_paths = %(changed_paths)s, finished_at = %(finished_at)s
        WHERE project_id = %(project_id)s AND number = %(number)s
        """,
        **receipt,
    )
    _record(write, "receipt.finished", receipt, {"update_task": update_task})
    if update_task:
        changes = _handoff(task, receipt) | handoff | {"status": status}
        task = await tasks.change(write, "task.handed_off", task, changes)
    return _result(receipt, task)


def _check_may_finish(write: Write, receipt: Row) -> None:
    name = ids.format_id(ids.RECEIPT, receipt["number"])
    if receipt["author"] != write.actor:
        raise HeyAiraError(
            "forbidden",
            f"{name} was started by {receipt['author']}, who alone can finish it. "
            "Call work_start to open a receipt of your own.",
        )
    if receipt["finished_at"]:
        raise HeyAiraError(
            "invalid_input",
            f"receipt_id {name} is already finished, and cannot change. "
            "Use task_update, or work_start for further work.",
        )


def _handoff(task: Row, receipt: Row) -> Row:
    """Where the task's code is now. A receipt that does not say leaves the last known place."""
    return {
        "receipt": receipt["number"],
        "repository": task["repository"] or receipt["repository"],
        "branch": receipt["branch"],
        "commit": receipt["result_commit"] or receipt["start_commit"],
    }


def _warnings(task: Row, previous: Row | None) -> list[str]:
    if task["status"] == "done":
        return [f"{ids.TASK}-{task['number']} was done, and is now in progress again."]
    if previous and previous["is_open"]:
        return [
            f"This overtakes {ids.RECEIPT}-{previous['number']}, which {previous['author']} "
            f"(session {previous['session'][:60]}) has not finished. "
            "That thread may have left work that is not committed or not pushed."
        ]
    return []


def _record(write: Write, action: str, receipt: Row, changes: Row) -> None:
    write.record(action, f"{ids.RECEIPT}-{receipt['number']}", changes, receipt_document(receipt))


def _result(receipt: Row, task: Row) -> Row:
    return {
        "receipt": shrink(view(receipt), tasks.BRIEF_BYTES),
        "task": shrink(tasks.view(task), tasks.BRIEF_BYTES),
    }
