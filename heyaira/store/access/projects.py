"""Projects: the tenant and the security boundary."""

from collections.abc import Awaitable, Callable

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.text import timestamp
from heyaira.store.access import members
from heyaira.store.access.names import checked_name
from heyaira.store.database import Connection, Row
from heyaira.store.writes import Write, perform


async def create(
    db: Connection, name: str, owner: str, then: Callable[[Write], Awaitable[None]] | None = None
) -> Row:
    """Create a project with its owner, and whatever `then` adds, in one transaction."""
    name, owner = checked_name("A project's name", name), checked_name("A subject", owner)

    async def found(write: Write) -> None:
        write.record("project.created", name, {"name": name})
        await members.set_role(write, owner, "owner")
        if then:
            await then(write)

    # `perform` goes on with this transaction, and commits it.
    await db.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
    project = await db.row(
        "INSERT INTO projects (name) VALUES (%(name)s) ON CONFLICT (name) DO NOTHING RETURNING *",
        name=name,
    )
    if not project:
        await db.rollback()
        raise HeyAiraError("invalid_input", f"A project named {name} exists already.")
    await perform(db, project["id"], None, found)
    return _view(project) | {"owner": owner}


async def find(db: Connection, name: str) -> int:
    """The project's internal id, given its name or its public id."""
    project = await db.row(
        "SELECT id FROM projects WHERE %(name)s IN (name, uid::text)", name=name.strip()
    )
    if not project:
        raise HeyAiraError(
            "not_found", f"There is no project named {name}. See `heyaira project list`."
        )
    project_id: int = project["id"]
    return project_id


async def list_all(db: Connection) -> list[Row]:
    return [_view(project) for project in await db.rows("SELECT * FROM projects ORDER BY name")]


def _view(project: Row) -> Row:
    return {
        "name": project["name"],
        "id": str(project["uid"]),
        "created_at": timestamp(project["created_at"]),
    }
