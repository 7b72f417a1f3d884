"""Removing a message or a session for good, from every file that the journal can rewrite."""

import json
import re
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, TypedDict

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.text import timestamp
from heyaira.continuity.validation import clean_name
from heyaira.home import write_private
from heyaira.journal import checkpoints, spool
from heyaira.journal.access import rows, use
from heyaira.journal.connection import destination_of, load_connection
from heyaira.journal.database import Database, compact, connect, remove_database, transaction
from heyaira.journal.place import Journal
from heyaira.journal.storage import latest_run
from heyaira.journal.upkeep.backups import backup_files, remove_drafts

# The `forgets` table again, so that it outlives a database that is destroyed.
_COPY = "forgets.json"

Order = dict[str, Any]  # a row of `forgets`


class Forgotten(TypedDict):
    scope: str
    messages: int
    checkpoints: int
    inherited_from: list[str]  # sessions whose messages were in its history, and stay theirs
    servers_to_tell: int  # which the next sync with each does
    may_remain_in: list[str]  # damaged files, which cannot be rewritten


def forget(journal: Journal, name: str) -> Forgotten:
    """`name` is a message's id or a session. Repeating this finishes one that was interrupted."""
    name = clean_name(name, "ID")
    return use(journal, lambda db: _forget(db, journal, name), alone=True)


def saved_orders(journal: Journal) -> list[Order]:
    try:
        return list(json.loads((journal.folder / _COPY).read_bytes()))
    except (FileNotFoundError, ValueError):
        return []


def apply_orders(db: Database, orders: Iterable[Order]) -> None:
    """Keep the orders, and delete all that any kept order names."""
    db.executemany(
        """INSERT INTO forgets (id, scope, destination, at) VALUES (:id, :scope, :destination, :at)
           ON CONFLICT DO UPDATE SET at = excluded.at, sent = 0 WHERE excluded.at > at""",
        orders,
    )

    named = "(SELECT id FROM forgets WHERE scope = 'message')"
    doomed = f"id IN {named} OR {_in_forgotten_session('messages.at')}"
    # A supplied summary or a native state may hold a message's words without naming it.
    touched = f"session IN (SELECT session FROM messages WHERE {doomed})"
    written_at = "json_extract(record, '$.at')"
    for statement in (
        f"""checkpoints WHERE {touched} OR {_in_forgotten_session(written_at)}
            OR id IN (SELECT checkpoint FROM checkpoint_sources WHERE message IN {named})""",
        f"native_states WHERE {touched} OR {_in_forgotten_session('native_states.at')}",
        f"artifacts WHERE {_in_forgotten_session('artifacts.at')}",
        f"events WHERE record IN {named} OR {_in_forgotten_session('events.at')}",
        f"messages WHERE {doomed}",
        f"""runs WHERE {_in_forgotten_session("started_at")}
            AND id NOT IN (SELECT run FROM messages UNION SELECT run FROM checkpoints)""",
        """branches WHERE name IN (SELECT id FROM forgets WHERE scope = 'session')
           AND name NOT IN (SELECT branch FROM runs)""",
    ):
        db.execute(f"DELETE FROM {statement}")


def _in_forgotten_session(at: str) -> str:
    return f"""EXISTS (SELECT 1 FROM forgets f
                       WHERE f.id = session AND f.scope = 'session' AND f.at >= {at})"""


def _forget(db: Database, journal: Journal, name: str) -> Forgotten:
    with transaction(db):
        scope, session, orders = _orders(db, journal, name)
        messages = _count_messages(db)
        parents = db.execute(
            """SELECT DISTINCT m.session FROM branch_messages b JOIN messages m USING (seq)
               WHERE b.branch IN (SELECT branch FROM runs WHERE session = :name)
                   AND m.session != :name""",
            {"name": name},
        ).fetchall()
        before = rows(db, "SELECT id, session, record FROM checkpoints ORDER BY seq")
        apply_orders(db, orders)
        messages -= _count_messages(db)
        kept = {row["id"] for row in db.execute("SELECT id FROM checkpoints")}
        removed = [row for row in before if row["id"] not in kept]
    write_private(journal.folder / _COPY, json.dumps(rows(db, "SELECT * FROM forgets")))
    remove_database(journal.index)
    remove_drafts(journal)
    for path in spool.waiting_files(journal) + spool.processed_files(journal):
        spool.scrub(db, path, (name, session))
    damaged = [path for path in backup_files(journal) if not _scrub_backup(path, orders)]
    # The threads that lost a checkpoint keep their Git state and receipt in a new one.
    for thread, record in {row["session"]: json.loads(row["record"]) for row in removed}.items():
        if run := latest_run(db, thread):
            checkpoints.save(db, journal, run, before=record)
    compact(db)
    return Forgotten(
        scope=scope,
        messages=messages,
        checkpoints=len(removed),
        inherited_from=[row["session"] for row in parents],
        servers_to_tell=_servers_to_tell(db, name),
        may_remain_in=[str(path) for path in damaged + sorted(journal.folder.glob("corrupt/*"))],
    )


def servers_to_tell(journal: Journal, name: str) -> int:
    return use(journal, lambda db: _servers_to_tell(db, clean_name(name, "ID")))


def _servers_to_tell(db: Database, name: str) -> int:
    waiting = "SELECT count(*) FROM forgets WHERE id = ? AND destination != '' AND sent != 1"
    return int(db.execute(waiting, (name,)).fetchone()[0])


def _count_messages(db: Database) -> int:
    return int(db.execute("SELECT count(*) FROM messages").fetchone()[0])


def _orders(db: Database, journal: Journal, name: str) -> tuple[str, str, list[Order]]:
    """The scope that `name` has, its session if that is known, and the orders that forget it."""

    def order(scope: str, destination: str, target: str = name, at: str = "") -> Order:
        return {"id": target, "scope": scope, "destination": destination, "at": at or timestamp()}

    message = db.execute(
        """SELECT m.session, r.destination FROM messages m JOIN runs r ON r.id = m.run
           WHERE m.id = ?""",
        (name,),
    ).fetchone()
    if message:
        return "message", message["session"], [order("message", message["destination"])]
    if runs := rows(db, "SELECT * FROM runs WHERE session = ?", name):
        until = max(timestamp(), *(run["last_message_at"] or run["started_at"] for run in runs))
        orders = [order("session", place, at=until) for place in {r["destination"] for r in runs}]
        # Each message by name as well, since a fork's transcript repeats it in another session.
        said = db.execute("SELECT id FROM messages WHERE session = ?", (name,))
        return "session", name, orders + [order("message", "", row["id"]) for row in said]
    if earlier := rows(db, "SELECT * FROM forgets WHERE id = ?", name):
        return earlier[0]["scope"], name, rows(db, "SELECT * FROM forgets")
    # A message that was pruned here, or said on another machine, may still be on a server.
    servers = {row[0] for row in db.execute("SELECT destination FROM marks")}
    servers |= {destination_of(load_connection(journal))} - {""}
    if servers and re.fullmatch("m[0-9a-f]{16}", name):
        return "message", name, [order("message", server) for server in servers]
    raise HeyAiraError("not_found", "This journal has no message or session with that id.")


def _scrub_backup(path: Path, orders: list[Order]) -> bool:
    try:
        with closing(connect(path)) as backup:
            with transaction(backup):
                apply_orders(backup, orders)
            compact(backup)
    except (sqlite3.Error, HeyAiraError):
        return False
    return True
