"""The SQL that stores runs, messages and finishes. Callers hold the transaction."""

import hashlib
import os
from typing import Any, Literal, NamedTuple

from heyaira.continuity.records import Finish, Local, Message, Run, Status
from heyaira.continuity.text import compact_json, timestamp
from heyaira.journal.database import Database
from heyaira.journal.rows import first

# For a message whose writer names no agent: it takes its run's.
UNNAMED_AGENT = "agent"

# `conflict`: the id and revision are taken by other text. `forgotten`: it may not come back.
Outcome = Literal["stored", "duplicate", "conflict", "forgotten", "spooled"]


class Entry(NamedTuple):
    """A record and where it belonged when it was made: all that a spool line must keep."""

    record: Local
    work_tree: str
    destination: str
    held: bool  # only a manual sync may send it


class StoredRun(NamedTuple):
    seq: int
    id: str
    session: str
    agent: str
    branch: str
    work_tree: str
    destination: str
    held: bool
    started_at: str
    last_message_at: str | None
    finished_at: str | None
    status: Status | None


def new_id(prefix: str) -> str:
    return prefix + os.urandom(8).hex()


def store(db: Database, entry: Entry) -> Outcome:
    record = entry.record
    if is_forgotten(db, record):
        return "forgotten"
    if record["kind"] == "message":
        return _store_message(db, record, entry)
    if db.execute("SELECT 1 FROM events WHERE hash = ?", (_hash(record),)).fetchone():
        return "duplicate"
    if record["kind"] == "finish":
        return _finish_run(db, record)
    _start_run(db, record, entry)
    return "stored"


def is_forgotten(db: Database, record: Local) -> bool:
    found = db.execute(
        """SELECT 1 FROM forgets WHERE id = :id AND scope = 'message'
               OR id = :session AND scope = 'session' AND at >= :at""",
        record,
    )
    return found.fetchone() is not None


def add_event(
    db: Database, kind: str, session: str = "", about: Local | str = "", **details: Any
) -> int:
    if isinstance(about, str):
        identity: tuple[bytes | None, str, str] = (None, about, timestamp())
    else:
        identity = (_hash(about), about["id"], about["at"])
    # Replacing matters only after salvage, which may save an event and not its record.
    added = db.execute(
        """INSERT OR REPLACE INTO events (hash, record, at, kind, session, details)
           VALUES (?, ?, ?, ?, ?, ?)""",
        (*identity, kind, session, compact_json(details)),
    )
    return added.lastrowid or 0


def latest_run(db: Database, session: str, until: str = "~") -> StoredRun | None:
    query = """SELECT * FROM runs WHERE session = ? AND started_at <= ?
               ORDER BY started_at DESC, seq DESC LIMIT 1"""
    return first(db, StoredRun, query, (session, until))


def run_named(db: Database, run_id: str) -> StoredRun:
    return StoredRun(**db.execute("SELECT * FROM runs WHERE id = ?", (run_id,)).fetchone())


def _hash(record: Local) -> bytes:
    identity = compact_json([record["kind"], record["id"], record.get("revision")])
    return hashlib.sha256(identity.encode()).digest()[:16]


def _start_run(db: Database, run: Run, entry: Entry) -> None:
    branch = run.get("branch", run["session"])
    db.execute("INSERT OR IGNORE INTO branches VALUES (?, NULL, ?)", (branch, run["at"]))
    db.execute(
        """INSERT OR IGNORE INTO runs
               (id, session, agent, branch, work_tree, destination, held, started_at)
           VALUES (:id, :session, :agent, :branch, :work_tree, :destination, :held, :at)""",
        {**entry._asdict(), **run, "branch": branch},
    )
    add_event(db, "run.started", run["session"], run, agent=run["agent"])


def _finish_run(db: Database, finish: Finish) -> Outcome:
    run = latest_run(db, finish["session"], finish["at"])
    if run is None or run.finished_at:
        return "duplicate"
    db.execute(
        "UPDATE runs SET finished_at = ?, status = ? WHERE id = ?",
        (finish["at"], finish["status"], run.id),
    )
    add_event(db, "run.finished", finish["session"], finish, status=finish["status"])
    return "stored"


def _store_message(db: Database, message: Message, entry: Entry) -> Outcome:
    stored = db.execute("SELECT * FROM messages WHERE id = ?", (message["id"],)).fetchone()
    if stored and stored["session"] != message["session"]:
        # A fork repeats its parent's messages: one copy serves both histories.
        _add_to_history(db, _run_for(db, message, entry), stored["at"], stored["seq"])
    if stored and stored["revision"] >= message["revision"]:
        same_revision = stored["revision"] == message["revision"]
        return "conflict" if same_revision and stored["text"] != message["text"] else "duplicate"
    if stored:
        event = add_event(db, "message.recorded", stored["session"], message)
        db.execute(
            """UPDATE messages SET status = :status, revision = :revision, progress = :progress,
                   text = :text, event = :event, sent = 0
               WHERE id = :id""",
            {"progress": False, **message, "event": event},
        )
        return "stored"
    run = _run_for(db, message, entry)
    event = add_event(db, "message.recorded", message["session"], message)
    agent = run.agent if message["agent"] == UNNAMED_AGENT else message["agent"]
    added = db.execute(
        """INSERT INTO messages (id, run, session, agent, role, status, revision, progress, at,
               event, text)
           VALUES (:id, :run, :session, :agent, :role, :status, :revision, :progress, :at,
               :event, :text)""",
        {"progress": False, **message, "run": run.id, "agent": agent, "event": event},
    )
    _add_to_history(db, run, message["at"], added.lastrowid or 0)
    return "stored"


def _add_to_history(db: Database, run: StoredRun, at: str, seq: int) -> None:
    db.execute("INSERT OR IGNORE INTO branch_messages VALUES (?, ?, ?)", (run.branch, at, seq))
    if (run.last_message_at or "") < at:
        db.execute("UPDATE runs SET last_message_at = ? WHERE id = ?", (at, run.id))


def _run_for(db: Database, message: Message, entry: Entry) -> StoredRun:
    """The run that was open when the message was said and is bound as it is; else a new one."""
    session, at = message["session"], message["at"]
    before = latest_run(db, session, at)
    if before and entry.held and entry.destination:
        # History belongs where its thread did at the time, whatever the connection is now.
        entry = entry._replace(destination=before.destination)
    fits = before and (before.destination, before.held) == (entry.destination, entry.held)
    if before and fits and (before.finished_at or at) >= at:
        return before
    run = Run(kind="run", id=new_id("r"), session=session, agent=message["agent"], at=at)
    if before:
        run["branch"] = before.branch
        if run["agent"] == UNNAMED_AGENT:
            run["agent"] = before.agent
    _start_run(db, run, entry)
    return run_named(db, run["id"])
