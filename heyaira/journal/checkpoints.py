"""Writing a session's checkpoint, and reading the one that is current."""

import os
from typing import Any, NamedTuple, cast

from heyaira.continuity.checkpoints.summary import parse_summary, summarize
from heyaira.continuity.records import Checkpoint, GitState, Message, quoted_messages
from heyaira.continuity.text import compact_json, timestamp
from heyaira.continuity.validation import validate
from heyaira.journal.access import with_database
from heyaira.journal.connection import destination_of, load_connection
from heyaira.journal.database import Database, transaction
from heyaira.journal.history import history_state, required_run, runs_of, thread_messages
from heyaira.journal.place import Journal
from heyaira.journal.rows import first, stored_json
from heyaira.journal.storage import StoredRun, add_event, new_id, run_named


class StoredCheckpoint(NamedTuple):
    seq: int
    id: str
    run: str
    session: str
    history: str
    supplied: bool
    sent: int
    record: str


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
    run: StoredRun,
    git: GitState | None = None,
    supplied: object = None,
    receipt: str | None = None,
    *,
    before: Checkpoint | None = None,
) -> Checkpoint:
    """`before` is a checkpoint that had to be deleted, and whose place this one takes."""
    while True:
        state = history_state(db, run.branch)
        history = thread_messages(db, run)
        last = latest(db, run.session)
        draft = _draft(db, run, history, state, last, supplied)
        if before:
            _carry_over(draft, before, same_project=before.get("run") == run.id)
        if git:
            draft["git"], draft["at"] = git, max(draft["at"], timestamp())
        if receipt:
            draft["receipt"] = receipt
        connection = load_connection(journal)
        live = not run.held and run.destination == destination_of(connection)
        if connection and connection["share_checkpoints"] and live:
            draft["shared"] = True
        checkpoint = cast(Checkpoint, validate(draft))
        fresh = last is not None and last.history == state
        if last and fresh and _same(checkpoint, as_checkpoint(last)):
            return as_checkpoint(last)
        is_supplied = supplied is not None or bool(last and fresh and last.supplied)
        # Summing up takes time, so it holds no lock; a slow writer must not replace a newer one.
        with transaction(db):
            newest = latest(db, run.session)
            if (newest and newest.id) == (last and last.id):
                _insert(db, run, checkpoint, state, is_supplied)
                return checkpoint


def current(db: Database, run: StoredRun) -> Checkpoint:
    """The last checkpoint; or, if more was said since, an unsaved one that has all of it."""
    state = history_state(db, run.branch)
    last = latest(db, run.session)
    if last and last.history == state:
        return as_checkpoint(last)
    unsaved = _draft(db, run, thread_messages(db, run), state, last, None)
    return {**unsaved, "id": run.id}  # the id under which `expand --item` makes it again


def latest(db: Database, session: str) -> StoredCheckpoint | None:
    query = "SELECT * FROM checkpoints WHERE session = ? ORDER BY seq DESC LIMIT 1"
    return first(db, StoredCheckpoint, query, (session,))


def as_checkpoint(row: StoredCheckpoint) -> Checkpoint:
    return cast(Checkpoint, stored_json(row.record, has_times=True))


def outgoing(db: Database, row: StoredCheckpoint, destination: str) -> Checkpoint:
    """The checkpoint as that server may have it: without the words of messages that stay here.

    Decided when it is sent, since a manual sync changes which messages may go.
    """
    checkpoint = as_checkpoint(row)
    history = [
        m for m in thread_messages(db, run_named(db, row.run)) if m["at"] <= checkpoint["at"]
    ]
    runs = runs_of(db, history).values()
    may_go = {run.id for run in runs if run.destination == destination and not run.held}
    allowed = [m for m in history if m["run"] in may_go]
    # A quoted message may have been pruned, and then nothing tells where it belonged.
    untold = quoted_messages(checkpoint["summary"]) - {m["id"] for m in allowed}
    if untold or len(allowed) < len(history):
        checkpoint["summary"] = summarize(allowed)
    return checkpoint


def _draft(
    db: Database,
    run: StoredRun,
    messages: list[Message],
    state: str,
    last: StoredCheckpoint | None,
    supplied: object,
) -> Checkpoint:
    before = as_checkpoint(last) if last else None
    if supplied is not None:
        summary = parse_summary(supplied, messages)
    elif last and before and last.history == state:
        summary = before["summary"]
    else:
        summary = summarize(messages)
    checkpoint = Checkpoint(
        kind="checkpoint",
        id=new_id("c"),
        session=run.session,
        agent=run.agent,
        machine=os.uname().nodename or "unnamed",
        # Dated by what it knows, so that an old thread imported today does not look recent.
        at=messages[-1]["at"] if messages else run.started_at,
        summary=summary,
        run=run.id,
    )
    if last and before:
        same_project = run_named(db, last.run).destination == run.destination
        _carry_over(checkpoint, before, same_project=same_project)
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
    run: StoredRun,
    checkpoint: Checkpoint,
    state: str,
    supplied: bool,
) -> None:
    # The one before can be made again from the messages; its event keeps the commit.
    db.execute(
        """DELETE FROM checkpoints WHERE session = :session AND NOT supplied AND run IN
               (SELECT id FROM runs WHERE session = :session AND destination = :destination)""",
        run._asdict(),
    )
    db.execute(
        """INSERT INTO checkpoints (id, run, session, history, supplied, record)
           VALUES (?, ?, ?, ?, ?, ?)""",
        (
            checkpoint["id"],
            run.id,
            run.session,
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
    add_event(db, "checkpoint.written", run.session, checkpoint["id"], **facts)
