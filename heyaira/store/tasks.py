"""Tasks: each change raises the version by one and is kept as an event."""

from heyaira.continuity import ids
from heyaira.continuity.budget.cursors import expect_same
from heyaira.continuity.budget.sizes import present, shrink
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.limits import RESULT_BYTES
from heyaira.continuity.text import timestamp
from heyaira.store import repositories
from heyaira.store.callers import Caller
from heyaira.store.database import Connection, Row
from heyaira.store.search.index import Shelf, task_document
from heyaira.store.writes import Write

OPEN_STATUSES = ["todo", "in_progress", "blocked"]
DEFAULT_PAGE = 20

_LONG_TEXT = 20_000
_STATUS_FILTERS = {"open": OPEN_STATUSES, "all": [*OPEN_STATUSES, "done"]}
# A write's result holds a task, and may hold a receipt and warnings as well.
BRIEF_BYTES = RESULT_BYTES * 4 // 9


def view(task: Row) -> Row:
    return present(
        id=ids.format_id(ids.TASK, task["number"]),
        title=task["title"],
        status=task["status"],
        version=task["version"],
        next_step=task["next_step"],
        blockers=task["blockers"],
        completed_work=task["completed_work"],
        description=task["description"],
        repository=task["repository"],
        branch=task["branch"],
        commit=task["commit"],
        receipt_id=ids.format_id(ids.RECEIPT, task["receipt"]),
        created_at=timestamp(task["created_at"]),
        updated_at=timestamp(task["updated_at"]),
        updated_by=task["updated_by"],
    )


async def fetch(db: Connection, project_id: int, number: int) -> Row:
    task = await db.row(
        "SELECT * FROM tasks WHERE project_id = %(project)s AND number = %(number)s",
        project=project_id,
        number=number,
    )
    if not task:
        raise ids.not_found(ids.TASK, number)
    return task


async def create(
    write: Write, title: str, description: str | None, next_step: str | None, repository: str | None
) -> Row:
    values = {
        "title": title,
        "description": description or "",
        "status": "todo",
        "next_step": next_step or "",
        "repository": await repositories.resolve(write, repository),
    }
    task = await write.db.one(
        """
        INSERT INTO tasks (project_id, number, version, title, description, status, next_step,
                           repository, created_at, updated_at, updated_by)
        VALUES (%(project)s, %(number)s, 1, %(title)s, %(description)s, %(status)s, %(next_step)s,
                %(repository)s, %(now)s, %(now)s, %(actor)s)
        RETURNING *
        """,
        project=write.project_id,
        number=write.next_number("task"),
        now=write.now,
        actor=write.actor,
        **values,
    )
    _record(write, "task.created", task, present(**values))
    return {"task": shrink(view(task), RESULT_BYTES)}


async def update(write: Write, number: int, expected_version: int, **fields: str | None) -> Row:
    task = await fetch(write.db, write.project_id, number)
    check_version(task, expected_version)
    if all(value is None for value in fields.values()):
        raise HeyAiraError("invalid_input", f"Give at least one of {', '.join(fields)}.")
    return {"task": shrink(view(await change(write, "task.updated", task, fields)), RESULT_BYTES)}


def check_version(task: Row, expected: int, advice: str = "") -> None:
    if task["version"] != expected:
        current = shrink(view(task), RESULT_BYTES - 1000)
        raise HeyAiraError(
            "version_conflict",
            f"expected_version is {expected}, but {current['id']} is at version {task['version']}, "
            f"changed by {task['updated_by']}. Nothing was written. Read `current`, and if your "
            f"change still holds, repeat it with expected_version={task['version']}.{advice}",
            current=current,
        )


async def change(write: Write, action: str, task: Row, fields: Row) -> Row:
    """Write the task's next version. A field that is None stays as it is."""
    changes = {name: value for name, value in fields.items() if value not in (None, task[name])}
    if sum(len(str(task[name])) for name in changes) > _LONG_TEXT:
        await write.db.allow_long_work()  # its terms must leave the index
    task = task | changes
    task |= {"version": task["version"] + 1, "updated_at": write.now, "updated_by": write.actor}
    await write.db.run(
        """
        UPDATE tasks SET
            version = %(version)s, status = %(status)s, title = %(title)s,
            description = coalesce(%(new_description)s, description),
            completed_work = %(completed_work)s, next_step = %(next_step)s, blockers = %(blockers)s,
            repository = %(repository)s, receipt = %(receipt)s, branch = %(branch)s,
            commit = %(commit)s, updated_at = %(updated_at)s, updated_by = %(updated_by)s
        WHERE project_id = %(project_id)s AND number = %(number)s
        """,
        new_description=changes.get("description"),
        **task,
    )
    _record(write, action, task, {"status": task["status"], **changes})
    return task


async def list_page(
    db: Connection, caller: Caller, status: str | None, limit: int, cursor: str | None
) -> Row:
    """Newest first: a task's number never changes, so no write moves it between pages."""
    before = ids.NEWEST
    if cursor:
        pinned, last = caller.unseal("task_list", cursor)
        expect_same(status, pinned)
        status, before = pinned, int(last)
    status = status or "open"
    statuses = _STATUS_FILTERS.get(status, [status])
    rows = await db.rows(
        """
        SELECT total, page.* FROM (
            SELECT count(*) + (
                SELECT coalesce(sum(documents), 0) FROM shelf_sizes
                WHERE project_id = %(project)s AND owner = 0 AND shelf = %(done_shelf)s
                  AND 'done' = ANY (%(statuses)s)
            ) AS total
            FROM tasks
            WHERE project_id = %(project)s AND status = ANY (array_remove(%(statuses)s, 'done'))
        ) counted
        LEFT JOIN (
            SELECT task.* FROM unnest(%(statuses)s::text[]) wanted, LATERAL (
                SELECT number, title, status, version, left(next_step, 2000) AS next_step,
                       left(blockers, 2000) AS blockers, repository, updated_at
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
        done_shelf=Shelf.DONE_TASKS,
        before=before,
        limit=limit,
    )
    page = [row for row in rows[:limit] if row["number"]]
    room = min(2000, RESULT_BYTES // min(max(len(page), 1), DEFAULT_PAGE))
    more = len(rows) > limit
    return {
        "tasks": [shrink(_listed(task), room) for task in page],
        "total": rows[0]["total"],
        "more_available": more,
        "next_cursor": caller.seal("task_list", [status, page[-1]["number"]]) if more else None,
    }


def _listed(task: Row) -> Row:
    names = ("title", "status", "version", "next_step", "blockers", "repository")
    return present(
        id=ids.format_id(ids.TASK, task["number"]),
        **{name: task[name] for name in names},
        updated_at=timestamp(task["updated_at"]),
    )


def _record(write: Write, action: str, task: Row, changes: Row) -> None:
    target = f"{ids.TASK}-{task['number']}"
    write.record(action, target, changes, task_document(task), task["version"])
