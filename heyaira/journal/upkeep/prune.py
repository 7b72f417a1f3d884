"""Freeing space: old sessions that the server has, and spool files imported long ago."""

from datetime import UTC, datetime, timedelta
from typing import Any

from heyaira.continuity.text import timestamp
from heyaira.journal import spool
from heyaira.journal.access import rows, use
from heyaira.journal.database import Database, compact, remove_database, transaction
from heyaira.journal.place import Journal

DEFAULT_DAYS = 90

_OLD_SESSIONS = """
    SELECT session, max(last_message_at) AS last_message_at,
        sum((SELECT count(*) FROM messages WHERE run = r.id)) AS messages,
        max((destination != '' OR NOT :unconnected) AND (
            EXISTS (SELECT 1 FROM messages WHERE run = r.id AND sent != 1)
            OR EXISTS (SELECT 1 FROM checkpoints WHERE run = r.id AND sent != 1))) AS unsynced
    FROM runs r GROUP BY session
    HAVING max(last_message_at) < :cutoff AND max(started_at) < :cutoff
    ORDER BY 2"""
# The sessions whose messages are part of a branch that has been made or used lately.
_STILL_READ = """
    SELECT DISTINCT m.session FROM branch_messages b JOIN messages m USING (seq)
    WHERE b.branch IN (
        SELECT name FROM branches WHERE created_at >= :cutoff
        UNION SELECT branch FROM runs WHERE started_at >= :cutoff OR last_message_at >= :cutoff)"""


def prune(
    journal: Journal, days: float = DEFAULT_DAYS, *, apply: bool = False, unconnected: bool = False
) -> dict[str, Any]:
    """What has been quiet for `days`. Nothing is removed unless `apply`.

    A session with anything unsynced stays, unless it belongs to no server and `unconnected` is set.
    """
    cutoff = datetime.now(UTC) - timedelta(days=days)
    values = {"cutoff": timestamp(cutoff), "unconnected": unconnected}

    def run(db: Database) -> dict[str, Any]:
        old = [dict(row) for row in db.execute(_OLD_SESSIONS, values)]
        still_read = {row["session"] for row in db.execute(_STILL_READ, values)}
        synced = [session for session in old if not session.pop("unsynced")]
        sessions = [session for session in synced if session["session"] not in still_read]
        files = [
            path
            for path in spool.processed_files(journal)
            # A bad line is the only copy of whatever it says.
            if path.stat().st_mtime < cutoff.timestamp()
            and not spool.read_entries(path.read_bytes())[1]
        ]
        if apply and (sessions or files):
            with transaction(db):
                for session in sessions:
                    _remove(db, session["session"])
            for path in files:
                path.unlink()
            remove_database(journal.index)
            compact(db)
        return {
            "applied": apply,
            "sessions": sessions,
            "spool_files": len(files),
            "kept_unsynced": len(old) - len(synced),
        }

    return use(journal, run, alone=apply)


def _remove(db: Database, session: str) -> None:
    for run in rows(db, "SELECT id FROM runs WHERE session = ?", session):
        db.execute(
            "DELETE FROM events WHERE seq IN (SELECT event FROM messages WHERE run = :id)", run
        )
        db.execute("DELETE FROM messages WHERE run = :id", run)
    for table in ("checkpoints", "native_states", "artifacts"):
        db.execute(f"DELETE FROM {table} WHERE session = ?", (session,))
    db.execute("DELETE FROM events WHERE kind != 'message.recorded' AND session = ?", (session,))
    # The runs stay, so that `forget` can still tell the right server.
    db.execute("UPDATE runs SET last_message_at = NULL WHERE session = ?", (session,))
