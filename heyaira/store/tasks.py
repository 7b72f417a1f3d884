"""Tasks: each change raises the version by one and is kept as an event."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from heyaira.continuity import ids
from heyaira.continuity.budget.cursors import expect_same
from heyaira.continuity.budget.sizes import present, shrink
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.limits import RESULT_BYTES
from heyaira.continuity.project import Task
from heyaira.store import repositories
from heyaira.store.callers import Caller
from heyaira.store.database import Connection, columns, values_of
from heyaira.store.results import TaskPage, TaskResult, page_end, view
from heyaira.store.search.index import ENDED_TASKS
from heyaira.store.writes import Write

OPEN_STATUSES = ["todo", "in_progress", "blocked"]
IS_OPEN = "status IN ('todo', 'in_progress', 'blocked')"  # as their index has it
DEFAULT_PAGE = 20
TEXTS = ("next_step", "blockers", "completed_work", "description")
SELECT = f"SELECT {columns(Task)} FROM tasks"

_LISTED = ("title", "status", "version", "next_step", "blockers", "repository", "updated_at")
_STATUS_FILTERS = {"open": OPEN_STATUSES, "all": [*OPEN_STATUSES, *ENDED_TASKS]}
# A write's result holds a task, and may hold a receipt and warnings as well.
BRIEF_BYTES = RESULT_BYTES * 4 // 9


@dataclass(frozen=True, slots=True, kw_only=True)
class _Listed(Task):
    total: int


async def fetch(db: Connection, project_id: int, number: int) -> Task:
    query = f"{SELECT} WHERE project_id = %(project)s AND number = %(number)s"
    if task := await db.record(Task, query, project=project_id, number=number):
        return task
    raise ids.not_found(ids.TASK, number)


async def fetch_at(db: Connection, project_id: int, number: int, version: int | None) -> Task:
    """The task as it stood at a version; None is the current one."""
    task = await fetch(db, project_id, number)
    if version is None or version == task.version:
        return task
    then = await db.row(
        """
        SELECT at AS updated_at, actor AS updated_by, version, (
            SELECT jsonb_object_agg(key, value ORDER BY version)
            FROM events, jsonb_each(changes)
            WHERE project_id = %(project)s AND target = %(target)s AND version <= %(version)s
        ) AS fields
        FROM events
        WHERE project_id = %(project)s AND target = %(target)s AND version = %(version)s
        """,
        project=project_id,
        target=ids.format_id(ids.TASK, number),
        version=version,
    )
    if not then:
        raise HeyAiraError("not_found", f"{ids.TASK}-{number} has no version {version}.")
    return Task(number=number, created_at=task.created_at, **then.pop("fields"), **then)


async def create(
    write: Write, title: str, description: str | None, next_step: str | None, repository: str | None
) -> TaskResult:
    task = Task(
        number=write.next_number("task"),
        version=1,
        status="todo",
        title=title,
        description=description or "",
        next_step=next_step or "",
        repository=await repositories.resolve(write, repository)
        or await repositories.of_caller(write.db, write.project_id, write.repository),
        created_at=write.now,
        updated_at=write.now,
        updated_by=write.author,
    )
    await write.insert("tasks", **values_of(task))
    given = values_of(task, "title", "description", "status", "next_step", "repository")
    write.record("task.created", task, present(**given))
    return {"task": shrink(view(task), RESULT_BYTES)}


async def update(
    write: Write, number: int, expected_version: int, **fields: str | None
) -> TaskResult:
    """A field that is None stays as it is."""
    task = await fetch(write.db, write.project_id, number)
    check_version(task, expected_version)
    given = {name: value for name, value in fields.items() if value is not None}
    if not given:
        raise HeyAiraError("invalid_input", f"Give at least one of {', '.join(fields)}.")
    return {"task": shrink(view(await change(write, "task.updated", task, given)), RESULT_BYTES)}


def check_version(task: Task, expected: int, advice: str = "") -> None:
    if task.version != expected:
        raise HeyAiraError(
            "version_conflict",
            f"expected_version is {expected}, but {task.id} is at version {task.version}, "
            f"changed by {task.updated_by}. Nothing was written. Read `current`, and if your "
            f"change still holds, repeat it with expected_version={task.version}.{advice}",
            current=shrink(view(task), RESULT_BYTES - 1000),
        )


async def change(write: Write, action: str, task: Task, fields: Mapping[str, Any]) -> Task:
    """Write the task's next version."""
    was = values_of(task)
    changes = {name: new for name, new in fields.items() if new != was[name]}
    # Threads may hold versions that a restore lost, and none of them must become current again.
    is_restored = task.number <= write.skipped_to
    version = max(task.version, write.skipped_to if is_restored else 0) + 1
    task = replace(task, **changes, version=version, updated_at=write.now, updated_by=write.author)
    values = values_of(task, *changes, "version", "updated_at", "updated_by")
    await write.update("tasks", task.number, **values)
    write.record(action, task, {"status": task.status, **changes})
    return task


async def list_page(
    db: Connection, caller: Caller, status: str | None, limit: int, cursor: str | None
) -> TaskPage:
    """Newest first: a task's number never changes, so no write moves it between pages."""
    before = ids.NEWEST
    if cursor:
        pinned, last = caller.unseal("task_list", cursor)
        expect_same(status, pinned)
        status, before = pinned, int(last)
    status = status or "open"
    statuses = _STATUS_FILTERS.get(status, [status])
    rows = await db.records(
        _Listed,
        """
        SELECT total, page.* FROM (
            SELECT coalesce(sum(tasks), 0) AS total FROM task_counts
            WHERE project_id = %(project)s AND status = ANY (%(statuses)s::text[])
        ) counted
        LEFT JOIN (
            -- Status by status, so that the index gives each one's newest without a sort.
            SELECT task.* FROM unnest(%(statuses)s::text[]) wanted, LATERAL (
                SELECT number, title, status, version, left(next_step, 2000) AS next_step,
                       left(blockers, 2000) AS blockers, repository, created_at, updated_at,
                       updated_by
                FROM tasks
                WHERE project_id = %(project)s AND status = wanted AND number < %(before)s
                ORDER BY number DESC LIMIT %(limit)s + 1
            ) task
            ORDER BY number DESC LIMIT %(limit)s + 1
        ) page ON true
        ORDER BY number DESC
        """,
        project=caller.project_id,
        statuses=statuses,
        before=before,
        limit=limit,
    )
    page = [row for row in rows[:limit] if row.number]  # an empty page is one row: the total
    room = min(2000, RESULT_BYTES // min(max(len(page), 1), DEFAULT_PAGE))
    more = len(rows) > limit
    return {
        "tasks": [shrink(view(task, *_LISTED), room) for task in page],
        "total": rows[0].total,
        **page_end(caller.seal("task_list", [status, page[-1].number]) if more else None),
    }
