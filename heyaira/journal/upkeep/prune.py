"""Freeing space: old sessions that the server has, and spool files imported long ago."""

from datetime import UTC, datetime, timedelta
from typing import TypedDict

from heyaira.continuity.text import timestamp
from heyaira.journal import spool
from heyaira.journal.access import use
from heyaira.journal.database import Database, compact, remove_database, transaction
from heyaira.journal.place import Journal
from heyaira.journal.rows import column, select

DEFAULT_DAYS = 90

_OLD_SESSIONS = """
    SELECT session, max(last_message_at) AS last_message_at,
        sum((SELECT count(*) FROM messages WHERE run = r.id)) AS messages
    FROM runs r GROUP BY session
    HAVING max(coalesce(last_message_at, '')) < :cutoff AND max(started_at) < :cutoff
        AND max(last_message_at IS NOT NULL OR EXISTS (SELECT 1 FROM steps WHERE run = r.id))
    ORDER BY 2"""
_UNSYNCED = """
    SELECT session FROM runs r WHERE (destination != '' OR NOT :unconnected) AND (
        EXISTS (SELECT 1 FROM messages WHERE run = r.id AND sent != 1)
        OR EXISTS (SELECT 1 FROM checkpoints WHERE run = r.id AND sent != 1))"""
# The sessions whose messages are part of a branch that has been made or used lately.
_STILL_READ = """
    SELECT DISTINCT m.session FROM history h JOIN messages m ON m.id = h.record
    WHERE h.branch IN (
        SELECT name FROM branches WHERE created_at >= :cutoff
        UNION SELECT branch FROM runs WHERE started_at >= :cutoff OR last_message_at >= :cutoff)"""


class OldSession(TypedDict):
    session: str
    last_message_at: str | None  # None if it has only steps
    messages: int


class Pruned(TypedDict):
    applied: bool
    sessions: list[OldSession]
    spool_files: int
    kept_unsynced: int


def prune(
    journal: Journal, days: float = DEFAULT_DAYS, *, apply: bool = False, unconnected: bool = False
) -> Pruned:
    """What has been quiet for `days`. Nothing is removed unless `apply`.

    A session with anything unsynced stays, unless it belongs to no server and `unconnected` is set.
    """
    cutoff = datetime.now(UTC) - timedelta(days=days)
    values = {"cutoff": timestamp(cutoff), "unconnected": unconnected}

    def run(db: Database) -> Pruned:
        old = list(select(db, OldSession, _OLD_SESSIONS, values))
        unsynced, still_read = (set(column(db, each, values)) for each in (_UNSYNCED, _STILL_READ))
        synced = [session for session in old if session["session"] not in unsynced]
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
    own = "WHERE run IN (SELECT id FROM runs WHERE session = ?)"
    for doomed in (
        f"events WHERE seq IN (SELECT event FROM messages {own})",
        "events WHERE kind != 'message.recorded' AND session = ?",
        f"history WHERE record IN (SELECT id FROM messages {own})",
        f"history WHERE record IN (SELECT id FROM steps {own})",
        f"messages {own}",
        f"steps {own}",
        *(f"{table} WHERE session = ?" for table in ("checkpoints", "native_states", "artifacts")),
    ):
        db.execute(f"DELETE FROM {doomed}", (session,))
    # The runs stay, so that `forget` can still tell the right server.
    db.execute("UPDATE runs SET last_message_at = NULL WHERE session = ?", (session,))
