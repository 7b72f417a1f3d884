"""Memberships: which subject has which role in a project."""

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.text import timestamp
from heyaira.store.access.names import checked_name
from heyaira.store.database import Connection, Row
from heyaira.store.writes import Write

NO_ROLE = "none"


async def set_role(write: Write, subject: str, role: str) -> Row:
    """Add a member or change their role. NO_ROLE revokes them, and their credentials for good."""
    subject = checked_name("subject", subject)
    before = await role_of(write.db, write.project_id, subject)
    await _check_authority(write, {before, role})
    if before == NO_ROLE == role:
        raise HeyAiraError("not_found", f"{subject} is not a member of this project.")
    if before == "owner" != role and await _count_owners(write) == 1:
        raise HeyAiraError(
            "forbidden", f"{subject} is the last owner. Make another member an owner first."
        )
    if role == NO_ROLE:
        await _revoke(write, subject)
    else:
        await write.db.run(
            """
            INSERT INTO members (project_id, subject, role)
            VALUES (%(project)s, %(subject)s, %(role)s)
            ON CONFLICT (project_id, subject) DO UPDATE SET role = %(role)s, revoked_at = NULL
            """,
            project=write.project_id,
            subject=subject,
            role=role,
        )
    write.record("member.set", subject, {"role": role})
    return {"subject": subject, "role": role}


async def role_of(db: Connection, project_id: int, subject: str) -> str:
    member = await db.row(
        """
        SELECT role FROM members
        WHERE project_id = %(project)s AND subject = %(subject)s AND revoked_at IS NULL
        """,
        project=project_id,
        subject=subject,
    )
    return member["role"] if member else NO_ROLE


async def list_all(db: Connection, project_id: int) -> list[Row]:
    members = await db.rows(
        """
        SELECT subject, role, created_at FROM members
        WHERE project_id = %(project)s AND revoked_at IS NULL ORDER BY subject
        """,
        project=project_id,
    )
    return [member | {"created_at": timestamp(member["created_at"])} for member in members]


async def projects_of(db: Connection, subject: str) -> list[Row]:
    """For the subject or the operator alone: no project learns of its members' other ones."""
    return await db.rows(
        """
        SELECT p.id, p.name, m.role FROM members m JOIN projects p ON p.id = m.project_id
        WHERE m.subject = %(subject)s AND m.revoked_at IS NULL ORDER BY p.name
        """,
        subject=subject,
    )


async def _check_authority(write: Write, roles: set[str]) -> None:
    if write.actor is None:
        return
    # Read under the lock: two owners who remove each other must not both succeed.
    own = await role_of(write.db, write.project_id, write.actor)
    if own != "owner" and (own != "admin" or roles & {"owner", "admin"}):
        raise HeyAiraError(
            "forbidden", "Only an owner can add, change or remove owners and admins."
        )


async def _count_owners(write: Write) -> int:
    return sum(member["role"] == "owner" for member in await list_all(write.db, write.project_id))


async def _revoke(write: Write, subject: str) -> None:
    await write.db.run(
        """
        WITH revoked_tokens AS (
            UPDATE tokens SET revoked_at = %(now)s
            WHERE project_id = %(project)s AND subject = %(subject)s AND revoked_at IS NULL
        ), revoked_grants AS (
            UPDATE grants SET revoked_at = %(now)s
            WHERE project_id = %(project)s AND subject = %(subject)s AND revoked_at IS NULL
        )
        UPDATE members SET revoked_at = %(now)s
        WHERE project_id = %(project)s AND subject = %(subject)s
        """,
        project=write.project_id,
        subject=subject,
        now=write.now,
    )
