"""Counts that every worker shares, and the removal of what has expired."""

import math
from datetime import timedelta

from heyaira.store.access.tokens import hash_secret
from heyaira.store.database import Connection

WINDOW = timedelta(hours=1)


async def count(db: Connection, what: str, limit: int) -> int:
    """Count one attempt. Gives the seconds to wait if it is over the hour's limit, else 0."""
    async with db.transaction():
        counted = await db.one(
            """
            INSERT INTO attempts AS a VALUES (%(key)s, 1, now() + %(window)s)
            ON CONFLICT (key) DO UPDATE SET
                count = CASE WHEN a.expires_at > now() THEN a.count + 1 ELSE 1 END,
                expires_at = CASE WHEN a.expires_at > now() THEN a.expires_at
                                  ELSE excluded.expires_at END
            RETURNING count, expires_at - now() AS remaining
            """,
            key=hash_secret(what),
            window=WINDOW,
        )
    return math.ceil(counted["remaining"].total_seconds()) if counted["count"] > limit else 0


async def sweep(db: Connection) -> None:
    """Remove expired counts, registrations, codes and grants. Run by the requests that add them."""
    # Skipping locked rows keeps two sweeps from waiting for each other. ANY (ARRAY(...)) finds
    # each row by its key, where IN could be planned as a join that scans the table.
    await db.run(
        """
        WITH old_attempts AS (
            DELETE FROM attempts WHERE key = ANY (ARRAY(
                SELECT key FROM attempts WHERE expires_at < now()
                LIMIT 1000 FOR UPDATE SKIP LOCKED))
        ), unused_clients AS (
            DELETE FROM clients WHERE id = ANY (ARRAY(
                SELECT id FROM clients WHERE expires_at < now() LIMIT 1000 FOR UPDATE SKIP LOCKED))
        )
        DELETE FROM grants WHERE id = ANY (ARRAY(
            SELECT id FROM grants WHERE expires_at < now() LIMIT 1000 FOR UPDATE SKIP LOCKED))
        """
    )
