"""Personal keys, which sign in on the consent page. A subject has one, for all their projects."""

from heyaira.continuity.errors import HeyAiraError
from heyaira.store.access import members, tokens
from heyaira.store.access.tokens import hash_secret, new_secret
from heyaira.store.database import Connection

PREFIX = "hyk_"


async def create_first(db: Connection, subject: str) -> str | None:
    """A new key, or None if the subject has one."""
    key = new_secret(PREFIX)
    created = await db.run(
        "INSERT INTO keys (subject, hash) VALUES (%(subject)s, %(hash)s) ON CONFLICT DO NOTHING",
        subject=subject,
        hash=hash_secret(key),
    )
    return key if created else None


async def create(db: Connection, subject: str) -> str:
    """A new key in place of any earlier one. Clients that are signed in stay so."""
    if not await members.projects_of(db, subject):
        raise HeyAiraError(
            "not_found", f"{subject} is a member of no project. Use `heyaira member add`."
        )
    key = new_secret(PREFIX)
    await db.run(
        """
        INSERT INTO keys (subject, hash) VALUES (%(subject)s, %(hash)s)
        ON CONFLICT (subject) DO UPDATE SET hash = %(hash)s, created_at = now()
        """,
        subject=subject,
        hash=hash_secret(key),
    )
    return key


async def revoke(db: Connection, subject: str) -> int:
    """Revoke the key and all the subject's grants, and count the grants."""
    # The key goes first: that waits for a consent in progress, whose grant is then found below.
    had_key = await db.run("DELETE FROM keys WHERE subject = %(subject)s", subject=subject)
    query = "SELECT id FROM grants WHERE subject = %(subject)s AND revoked_at IS NULL"
    live = await db.values(query, subject=subject)
    if not had_key and not live:
        raise HeyAiraError("not_found", f"{subject} has no key.")
    for grant_id in live:
        await tokens.revoke(db, "grant", grant_id, reason="key revoked")
    return len(live)


async def subject_of(db: Connection, key_hash: bytes) -> str | None:
    """Whose key this is. Within a transaction, it cannot be revoked until the commit."""
    query = "SELECT subject FROM keys WHERE hash = %(hash)s FOR SHARE"
    return await db.value(str, query, hash=key_hash)
