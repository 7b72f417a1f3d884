"""The SQL that stores what a journal is given to write. Callers hold the transaction."""

import hashlib
import os
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from heyaira.continuity.records import Finish, Local, Message, Run, Status
from heyaira.continuity.steps import Rewind, Step
from heyaira.continuity.text import compact_json, seconds_ago, timestamp
from heyaira.journal import forgets, order
from heyaira.journal.database import Database
from heyaira.journal.place import Journal
from heyaira.journal.rows import column, first

# For a message whose writer names no agent: it takes its run's.
UNNAMED_AGENT = "agent"

# A record that is no older than this was made on the clock as it stands now.
_RECENT_SECONDS = 3600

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


class _Copy(NamedTuple):
    """The stored one of a message or step."""

    run: str
    session: str
    revision: int
    at: str


def new_id(prefix: str) -> str:
    return prefix + os.urandom(8).hex()


def store_all(db: Database, journal: Journal, entries: list[Entry]) -> list[Outcome]:
    forgets.set_back(db, journal)
    return [store(db, entry) for entry in entries]


def store(db: Database, entry: Entry) -> Outcome:
    record = entry.record
    if forgets.is_forgotten(db, record):
        if record["kind"] == "message" and record["role"] == "user":
            forgets.mark_turn(db, _branch_of(db, record), record)
        return "forgotten"
    _set_back_runs(db, record["at"])
    if record["kind"] == "message":
        return _store_message(db, record, entry)
    if record["kind"] == "step":
        return _store_step(db, record, entry)
    if record["kind"] == "rewind":
        is_news = order.rewind(db, _branch_of(db, record), record["undone"])
        return "stored" if is_news else "duplicate"
    if db.execute("SELECT 1 FROM events WHERE hash = ?", (_hash(record),)).fetchone():
        return "duplicate"
    if record["kind"] == "finish":
        return _finish_run(db, record)
    _start_run(db, record, entry)
    return "stored"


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


def _branch_of(db: Database, record: Message | Step | Rewind) -> str:
    run = latest_run(db, record["session"])
    return run.branch if run else record["session"]


def _set_back_runs(db: Database, at: str) -> None:
    """Runs that a fast clock dated in the future came before a record that was made just now."""
    if not seconds_ago(_RECENT_SECONDS) <= at <= (now := timestamp()):
        return
    last_date = "max(started_at, coalesce(last_message_at, ''), coalesce(finished_at, ''))"
    ahead = f"SELECT id FROM runs WHERE {last_date} > ? ORDER BY {last_date} DESC, seq DESC"
    for rank, run_id in enumerate(column(db, ahead, (now,)), 1):
        earlier = datetime.fromisoformat(at) - timedelta(milliseconds=rank)
        db.execute(
            """UPDATE runs SET started_at = min(started_at, :at),
                   finished_at = min(finished_at, :at), last_message_at = min(last_message_at, :at)
               WHERE id = :id""",
            {"id": run_id, "at": timestamp(earlier)},
        )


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
    stored = _stored_copy(db, "messages", message)
    run, _ = _take_place(db, message, stored, entry)
    if not (stored and stored.session == message["session"]):
        at = max(stored.at if stored else message["at"], run.last_message_at or "")
        db.execute("UPDATE runs SET last_message_at = ? WHERE id = ?", (at, run.id))
    if stored and stored.revision >= message["revision"]:
        other = "SELECT 1 FROM messages WHERE id = :id AND revision = :revision AND text != :text"
        return "conflict" if column(db, other, message) else "duplicate"
    db.execute(
        """INSERT INTO messages (id, run, session, agent, role, status, revision, progress, at,
               event, text, replies_to, is_plan)
           VALUES (:id, :run, :session, :agent, :role, :status, :revision, :progress, :at,
               :event, :text, :replies_to, :is_plan)
           ON CONFLICT (id) DO UPDATE SET status = :status, revision = :revision, sent = 0,
               progress = :progress, event = :event, text = :text, replies_to = :replies_to,
               is_plan = :is_plan""",
        {"progress": False, "replies_to": None, "is_plan": False}
        | _revise(db, message, stored, run),
    )
    return "stored"


def _store_step(db: Database, step: Step, entry: Entry) -> Outcome:
    stored = _stored_copy(db, "steps", step)
    run, place = _take_place(db, step, stored, entry)
    if order.is_in_forgotten_turn(db, place):
        forgets.erase_steps(db, [step["id"]])
        return "forgotten"
    if stored and stored.revision >= step["revision"]:
        return "duplicate"
    values = _revise(db, step, stored, run)
    record = {key: value for key, value in values.items() if key not in ("event", "position")}
    db.execute(
        """INSERT INTO steps (id, run, session, revision, at, event, record)
           VALUES (:id, :run, :session, :revision, :at, :event, :record)
           ON CONFLICT (id) DO UPDATE SET revision = :revision, event = :event, record = :record""",
        values | {"record": compact_json(record)},
    )
    return "stored"


def _stored_copy(db: Database, table: str, record: Message | Step) -> _Copy | None:
    query = f"SELECT run, session, revision, at FROM {table} WHERE id = :id"
    return first(db, _Copy, query, record)


def _take_place(
    db: Database, record: Message | Step, stored: _Copy | None, entry: Entry
) -> tuple[StoredRun, order.Place]:
    """A fork repeats its parent's records: one copy serves both histories."""
    is_known_here = stored and stored.session == record["session"]
    run = run_named(db, stored.run) if stored and is_known_here else _run_for(db, record, entry)
    is_stale = bool(stored and stored.revision > record["revision"])
    return run, order.put(db, run.branch, record, order.kind_of(record), is_stale=is_stale)


def _revise(
    db: Database, record: Message | Step, stored: _Copy | None, run: StoredRun
) -> dict[str, object]:
    """Note a new revision, and give the values to store. It stays its first session's."""
    values: dict[str, object] = {**record, "run": run.id}
    if record["agent"] == UNNAMED_AGENT:
        values["agent"] = run.agent
    if stored:
        values |= {"run": stored.run, "session": stored.session}
        order.note_revision(db, record)
    event = add_event(db, f"{record['kind']}.recorded", str(values["session"]), record)
    return values | {"event": event}


def _run_for(db: Database, record: Message | Step, entry: Entry) -> StoredRun:
    """The run that was open when the record was made and is bound as it is; else a new one."""
    session, at = record["session"], record["at"]
    before = latest_run(db, session, at)
    if before and entry.held and entry.destination:
        # History belongs where its thread did at the time, whatever the connection is now.
        entry = entry._replace(destination=before.destination)
    fits = before and (before.destination, before.held) == (entry.destination, entry.held)
    # A call in the background may end after its turn, and opens no other.
    if before and fits and (record["kind"] == "step" or (before.finished_at or at) >= at):
        return before
    run = Run(kind="run", id=new_id("r"), session=session, agent=record["agent"], at=at)
    if before:
        run["branch"] = before.branch
        if run["agent"] == UNNAMED_AGENT:
            run["agent"] = before.agent
    _start_run(db, run, entry)
    return run_named(db, run["id"])
