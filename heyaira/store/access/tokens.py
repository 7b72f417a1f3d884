"""Project Bearer tokens. Only their hashes are stored."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import timedelta

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.text import timestamp
from heyaira.store.access import members
from heyaira.store.callers import CALLER_OF_CREDENTIAL, Caller
from heyaira.store.database import Connection, Row
from heyaira.store.writes import Write, perform

PREFIX = "hya_"
DEFAULT_SCOPES = ("read", "write")


def new_secret(prefix: str) -> str:
    return prefix + secrets.token_hex(24)


def hash_secret(secret: str) -> bytes:
    """A fast hash is enough: the secrets are random, not chosen by people."""
    return hashlib.sha256(secret.encode()).digest()


async def create(
    write: Write,
    subject: str,
    secret: str,
    scopes: Iterable[str] = DEFAULT_SCOPES,
    days: float | None = None,
) -> Row:
    subject = subject.strip()
    if await members.role_of(write.db, write.project_id, subject) == members.NO_ROLE:
        raise HeyAiraError(
            "not_found", f"{subject} is not a member of this project. Use `heyaira member add`."
        )
    token = _view(
        await write.db.one(
            """
            INSERT INTO tokens (project_id, id, subject, hash, scopes, expires_at)
            VALUES (%(project)s, %(id)s, %(subject)s, %(hash)s, %(scopes)s, %(expires)s)
            RETURNING *
            """,
            project=write.project_id,
            id=f"tk-{secrets.token_hex(6)}",
            subject=subject,
            hash=hash_secret(secret),
            scopes=sorted(set(scopes)),
            expires=None if days is None else write.now + timedelta(days=days),
        )
    )
    write.record("token.created", token["id"], token)
    return token


async def revoke(db: Connection, token_id: str) -> None:
    token = await db.row("SELECT project_id FROM tokens WHERE id = %(id)s", id=token_id)
    if not token:
        raise HeyAiraError("not_found", "No token has that id. See `heyaira token list PROJECT`.")

    async def change(write: Write) -> None:
        if await db.run(
            "UPDATE tokens SET revoked_at = now() WHERE id = %(id)s AND revoked_at IS NULL",
            id=token_id,
        ):
            write.record("token.revoked", token_id, {})

    await perform(db, token["project_id"], None, change)


async def list_all(db: Connection, project_id: int) -> list[Row]:
    tokens = await db.rows(
        "SELECT * FROM tokens WHERE project_id = %(project)s ORDER BY created_at",
        project=project_id,
    )
    return [_view(token) for token in tokens]


async def authenticate(db: Connection, secret: str) -> Caller | None:
    row = await db.row(
        f"""
        WITH credential AS (
            SELECT project_id, subject, id, scopes FROM tokens
            WHERE hash = %(hash)s AND revoked_at IS NULL
              AND (expires_at IS NULL OR expires_at > now())
        ) {CALLER_OF_CREDENTIAL}
        """,
        hash=hash_secret(secret),
    )
    return Caller(**row) if row else None


def _view(token: Row) -> Row:
    times = ("created_at", "expires_at", "revoked_at")
    return {name: token[name] for name in ("id", "subject", "scopes")} | {
        name: token[name] and timestamp(token[name]) for name in times
    }
