"""Memberships: which subject has which role in a project."""

from dataclasses import dataclass
from datetime import datetime

from heyaira.continuity.errors import HeyAiraError
from heyaira.store.access.names import checked_name
from heyaira.store.database import Connection, columns
from heyaira.store.writes import Write

NO_ROLE = "none"

_CURRENT = "FROM members WHERE project_id = %(project)s AND revoked_at IS NULL"


@dataclass(frozen=True, slots=True)
class Member:
    subject: str
    role: str
    created_at: datetime


@dataclass(frozen=True, slots=True)
class Membership:
    project_id: int
    name: str  # the project's
    role: str


async def set_role(write: Write, subject: str, role: str) -> None:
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


async def role_of(db: Connection, project_id: int, subject: str) -> str:
    query = f"SELECT role {_CURRENT} AND subject = %(subject)s"
    return await db.value(str, query, project=project_id, subject=subject) or NO_ROLE


async def list_all(db: Connection, project_id: int) -> list[Member]:
    query = f"SELECT {columns(Member)} {_CURRENT} ORDER BY subject"
    return await db.records(Member, query, project=project_id)


async def projects_of(db: Connection, subject: str) -> list[Membership]:
    """For the subject or the operator alone: no project learns of its members' other ones."""
    return await db.records(
        Membership,
        """
        SELECT project_id, p.name, m.role FROM members m JOIN projects p ON p.id = m.project_id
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
    return sum(member.role == "owner" for member in await list_all(write.db, write.project_id))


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
