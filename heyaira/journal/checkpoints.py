"""Writing a session's checkpoint, and reading the one that is current."""

import json
import os
import sqlite3
from typing import Any, cast

from heyaira.continuity.checkpoints.summary import parse_summary, summarize
from heyaira.continuity.records import Checkpoint, GitState, quoted_messages
from heyaira.continuity.text import compact_json, timestamp
from heyaira.continuity.validation import validate
from heyaira.journal.access import with_database
from heyaira.journal.connection import destination_of, load_connection
from heyaira.journal.database import Database, transaction
from heyaira.journal.history import as_message, history_rows, history_state, required_run
from heyaira.journal.place import Journal
from heyaira.journal.storage import add_event, new_id


@with_database
def write_checkpoint(
    db: Database,
    journal: Journal,
    session: str,
    git: GitState | None = None,
    *,
    summary: object = None,
    receipt: str | None = None,
) -> Checkpoint:
    """Sum up the session's branch. If nothing has changed, the last checkpoint stands.

    `git` and `receipt` carry over from the last one when they are not given. A supplied `summary`
    stays in force until the next message.
    """
    return save(db, journal, required_run(db, session), git, summary, receipt)


def save(
    db: Database,
    journal: Journal,
    run: sqlite3.Row,
    git: GitState | None = None,
    supplied: object = None,
    receipt: str | None = None,
    *,
    before: Checkpoint | None = None,
) -> Checkpoint:
    """`before` is a checkpoint that had to be deleted, and whose place this one takes."""
    while True:
        state = history_state(db, run["branch"])[1]
        history = history_rows(db, run["branch"])
        last = latest(db, run["session"])
        draft = _draft(run, history, state, last, supplied)
        if before:
            _carry_over(draft, before, same_project=before.get("run") == run["id"])
        if git:
            draft["git"], draft["at"] = git, max(draft["at"], timestamp())
        if receipt:
            draft["receipt"] = receipt
        connection = load_connection(journal)
        live = not run["held"] and run["destination"] == destination_of(connection)
        if connection and connection["share_checkpoints"] and live:
            draft["shared"] = True
        checkpoint = cast(Checkpoint, validate(draft))
        fresh = last is not None and last["history"] == state
        if last and fresh and _same(checkpoint, as_checkpoint(last)):
            return as_checkpoint(last)
        is_supplied = supplied is not None or bool(last and fresh and last["supplied"])
        # Summing up takes time, so it holds no lock; a slow writer must not replace a newer one.
        with transaction(db):
            newest = latest(db, run["session"])
            if (newest and newest["id"]) == (last and last["id"]):
                _insert(db, run, checkpoint, state, is_supplied)
                return checkpoint


def current(db: Database, run: sqlite3.Row) -> Checkpoint:
    """The last checkpoint; or, if more was said since, an unsaved one that has all of it."""
    state = history_state(db, run["branch"])[1]
    last = latest(db, run["session"])
    if last and last["history"] == state:
        return as_checkpoint(last)
    unsaved = _draft(run, history_rows(db, run["branch"]), state, last, None)
    return {**unsaved, "id": run["id"]}  # the id under which `expand --item` makes it again


def latest(db: Database, session: str) -> sqlite3.Row | None:
    row: sqlite3.Row | None = db.execute(
        """SELECT c.*, r.destination FROM checkpoints c JOIN runs r ON r.id = c.run
           WHERE c.session = ? ORDER BY c.seq DESC LIMIT 1""",
        (session,),
    ).fetchone()
    return row


def as_checkpoint(row: sqlite3.Row) -> Checkpoint:
    return cast(Checkpoint, json.loads(row["record"]))


def outgoing(db: Database, row: sqlite3.Row, destination: str) -> Checkpoint:
    """The checkpoint as that server may have it: without the words of messages that stay here.

    Decided when it is sent, since a typed sync changes which messages may go.
    """
    checkpoint = as_checkpoint(row)
    (branch,) = db.execute("SELECT branch FROM runs WHERE id = ?", (row["run"],)).fetchone()
    history = [m for m in history_rows(db, branch) if m["at"] <= checkpoint["at"]]
    allowed = [m for m in history if m["destination"] == destination and not m["held"]]
    # A quoted message may have been pruned, and then nothing tells where it belonged.
    untold = quoted_messages(checkpoint["summary"]) - {m["id"] for m in allowed}
    if untold or len(allowed) < len(history):
        checkpoint["summary"] = summarize([as_message(m) for m in allowed])
    return checkpoint


def _draft(
    run: sqlite3.Row,
    history: list[sqlite3.Row],
    state: str,
    last: sqlite3.Row | None,
    supplied: object,
) -> Checkpoint:
    messages = [as_message(row) for row in history]
    before = as_checkpoint(last) if last else None
    if supplied is not None:
        summary = parse_summary(supplied, messages)
    elif last and before and last["history"] == state:
        summary = before["summary"]
    else:
        summary = summarize(messages)
    checkpoint = Checkpoint(
        kind="checkpoint",
        id=new_id("c"),
        session=run["session"],
        agent=run["agent"],
        machine=os.uname().nodename or "unnamed",
        # Dated by what it knows, so that an old thread imported today does not look recent.
        at=messages[-1]["at"] if messages else run["started_at"],
        summary=summary,
        run=run["id"],
    )
    if last and before:
        _carry_over(checkpoint, before, same_project=last["destination"] == run["destination"])
    return checkpoint


def _carry_over(checkpoint: Checkpoint, before: Checkpoint, *, same_project: bool) -> None:
    checkpoint["at"] = max(checkpoint["at"], before["at"])
    if "git" in before:
        checkpoint["git"] = before["git"]
    # A receipt's id means something in one project only.
    if "receipt" in before and same_project:
        checkpoint["receipt"] = before["receipt"]


def _same(one: Checkpoint, other: Checkpoint) -> bool:
    ignored: dict[str, Any] = {"id": "", "at": ""}
    return {**one, **ignored} == {**other, **ignored}


def _insert(
    db: Database,
    run: sqlite3.Row,
    checkpoint: Checkpoint,
    state: str,
    supplied: bool,
) -> None:
    # The one before can be made again from the messages; its event keeps the commit.
    db.execute(
        """DELETE FROM checkpoints WHERE session = :session AND NOT supplied AND run IN
               (SELECT id FROM runs WHERE session = :session AND destination = :destination)""",
        dict(run),
    )
    db.execute(
        """INSERT INTO checkpoints (id, run, session, history, supplied, record)
           VALUES (?, ?, ?, ?, ?, ?)""",
        (
            checkpoint["id"],
            run["id"],
            run["session"],
            state,
            supplied,
            compact_json(checkpoint),
        ),
    )
    sources = quoted_messages(checkpoint["summary"])
    db.executemany(
        "INSERT INTO checkpoint_sources VALUES (?, ?)", [(checkpoint["id"], s) for s in sources]
    )
    git = checkpoint.get("git")
    facts = {"branch": git["branch"], "commit": git["commit"]} if git else {}
    add_event(db, "checkpoint.written", run["session"], checkpoint["id"], **facts)
