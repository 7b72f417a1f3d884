"""Writing a session's checkpoint, and reading the one that is current."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from heyaira.continuity.checkpoints.activity import activity_of
from heyaira.continuity.checkpoints.quotes import last_prompt
from heyaira.continuity.checkpoints.summary import summarize
from heyaira.continuity.checkpoints.supplied import empty_summary, parse_summary
from heyaira.continuity.checkpoints.taking_up import Offer, taken_up
from heyaira.continuity.checkpoints.turns import Happening, split_turns
from heyaira.continuity.limits import HEARTBEAT_SECONDS
from heyaira.continuity.records import Checkpoint, GitState, Running, quoted_messages
from heyaira.continuity.text import compact_json, seconds_ago, timestamp
from heyaira.continuity.validation import validate
from heyaira.journal.access import with_database
from heyaira.journal.connection import destination_of, load_connection
from heyaira.journal.database import Database, transaction
from heyaira.journal.history import history_state, required_run, runs_of, thread_records
from heyaira.journal.place import Journal
from heyaira.journal.rows import first, stored_json
from heyaira.journal.storage import StoredRun, add_event, new_id, run_named

# A checkpoint needs no more of the routine steps than this, to tell how its thread ended.
_LAST_STEPS = 1


class StoredCheckpoint(NamedTuple):
    seq: int
    id: str
    run: str
    session: str
    history: str
    supplied: bool
    sent: int
    record: str

    @property
    def state(self) -> str:
        """The `history_state` that it sums up. After it may come a mark of the messages alone."""
        return self.history.partition(";")[0]


class Watched(NamedTuple):
    """What a thread's hooks have told of it."""

    running: Running | None
    offers: Sequence[Offer]  # the unfinished work that it was told of


@with_database
def write_checkpoint(
    db: Database,
    journal: Journal,
    session: str,
    git: GitState | None = None,
    *,
    summary: object = None,
    receipt: str | None = None,
    watched: Watched | None = None,
) -> Checkpoint:
    """Sum up the session's branch. If nothing has changed, the last checkpoint stands.

    `git` and `receipt` carry over from the last one when they are not given. A supplied `summary`
    stays in force until the next message.
    """
    return save(db, journal, required_run(db, session), git, summary, receipt, watched=watched)


def save(
    db: Database,
    journal: Journal,
    run: StoredRun,
    git: GitState | None = None,
    supplied: object = None,
    receipt: str | None = None,
    *,
    before: Checkpoint | None = None,
    watched: Watched | None = None,
) -> Checkpoint:
    """`before` is a checkpoint that had to be deleted, and whose place this one takes."""
    while True:
        state = history_state(db, run.branch)
        history = thread_records(db, run, _LAST_STEPS)
        last = latest(db, run.session)
        draft, is_supplied = _draft(db, run, history, state, last, supplied)
        if before:
            _carry_over(draft, before, same_project=before.get("run") == run.id)
        if git:
            draft["git"], draft["at"] = git, timestamp()
        if receipt:
            draft["receipt"] = receipt
        if watched:
            _add_watched(draft, watched, history)
        connection = load_connection(journal)
        live = not run.held and run.destination == destination_of(connection)
        if connection and connection["share_checkpoints"] and live:
            draft["shared"] = True
        checkpoint = cast(Checkpoint, validate(draft))
        if last and last.state == state and _still_stands(as_checkpoint(last), checkpoint):
            return as_checkpoint(last)
        # Summing up takes time, so it holds no lock; a slow writer must not replace a newer one.
        with transaction(db):
            newest = latest(db, run.session)
            if (newest and newest.id) == (last and last.id):
                _insert(db, run, checkpoint, f"{state};{_said(history)}", is_supplied)
                return checkpoint


def current(db: Database, run: StoredRun, watched: Watched | None = None) -> Checkpoint:
    """The last checkpoint; or, if more was said since, an unsaved one that has all of it."""
    state = history_state(db, run.branch)
    last = latest(db, run.session)
    if last and last.state == state:
        return as_checkpoint(last)
    history = thread_records(db, run, _LAST_STEPS)
    unsaved, _ = _draft(db, run, history, state, last, None)
    if watched:
        _add_watched(unsaved, watched, history)
    return {**unsaved, "id": run.id}  # the id under which `expand --item` makes it again


def not_ahead(at: str, run: StoredRun) -> str:
    """A fast clock's date must not keep a thread the newest. A run's dates have been set back."""
    now = timestamp()
    return at if at <= now else min(run.last_message_at or run.started_at, now)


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
    history = thread_records(db, run_named(db, row.run), _LAST_STEPS)
    runs = runs_of(db, history).values()
    may_go = {run.id for run in runs if run.destination == destination and not run.held}
    allowed = [m for m in history if m["run"] in may_go]
    # A quoted message may have been pruned, and then nothing tells where it belonged.
    untold = quoted_messages(checkpoint["summary"]) - {m["id"] for m in allowed}
    return summed_up(checkpoint, allowed) if untold or len(allowed) < len(history) else checkpoint


def summed_up(checkpoint: Checkpoint, history: Sequence[Happening]) -> Checkpoint:
    """The checkpoint with what was said and done in `history`, and nothing else."""
    turns = split_turns(history)
    checkpoint = {**checkpoint, "summary": summarize(turns)}
    checkpoint.pop("activity", None)
    if activity := activity_of(turns):
        checkpoint["activity"] = activity
    return checkpoint


def _draft(
    db: Database,
    run: StoredRun,
    history: Sequence[Happening],
    state: str,
    last: StoredCheckpoint | None,
    supplied: object,
) -> tuple[Checkpoint, bool]:
    """A new checkpoint, and whether its summary is a supplied one."""
    checkpoint = Checkpoint(
        kind="checkpoint",
        id=new_id("c"),
        session=run.session,
        agent=run.agent,
        machine=os.uname().nodename or "unnamed",
        # Dated by what it knows, so that an old thread imported today does not look recent.
        at=not_ahead(history[-1]["at"] if history else run.started_at, run),
        summary=empty_summary(),
        run=run.id,
    )
    checkpoint, is_supplied = summed_up(checkpoint, history), supplied is not None
    if last:
        before = as_checkpoint(last)
        same_project = run_named(db, last.run).destination == run.destination
        _carry_over(checkpoint, before, same_project=same_project)
        if last.supplied and (last.state == state or last.history.endswith(f";{_said(history)}")):
            checkpoint["summary"], is_supplied = before["summary"], True
    if supplied is not None:
        messages = [one for one in history if one["kind"] == "message"]
        checkpoint["summary"] = parse_summary(supplied, messages)
    dismissal = "SELECT 1 FROM dismissals WHERE prompt = ?"
    if db.execute(dismissal, (last_prompt(checkpoint),)).fetchone():
        checkpoint["dismissed"] = True
    return checkpoint, is_supplied


def _add_watched(checkpoint: Checkpoint, watched: Watched, history: Sequence[Happening]) -> None:
    checkpoint.pop("running", None)
    if watched.running and "stopped" not in checkpoint.get("activity", {}):
        checkpoint["running"] = watched.running
    if watched.offers:
        checkpoint.pop("continues", None)
        if link := taken_up(split_turns(history), watched.offers):
            checkpoint["continues"] = link


def _said(history: Sequence[Happening]) -> str:
    """It changes with the messages, and not with the steps between them."""
    revisions = [one["revision"] for one in history if one["kind"] == "message"]
    return f"{len(revisions)} {sum(revisions)}"


def _carry_over(checkpoint: Checkpoint, before: Checkpoint, *, same_project: bool) -> None:
    if before["at"] <= timestamp():  # else the clock has been set back since
        checkpoint["at"] = max(checkpoint["at"], before["at"])
    if "git" in before:
        checkpoint["git"] = before["git"]
    if "continues" in before:
        checkpoint["continues"] = before["continues"]
    if "running" in before:
        checkpoint["running"] = before["running"]
    # A receipt's id means something in one project only.
    if "receipt" in before and same_project:
        checkpoint["receipt"] = before["receipt"]


def _still_stands(last: Checkpoint, new: Checkpoint) -> bool:
    """A running thread's is renewed now and then, to show other machines that it lives."""
    if "running" in new and last["at"] < min(new["at"], seconds_ago(HEARTBEAT_SECONDS)):
        return False
    ignored: dict[str, Any] = {"id": "", "at": ""}
    return {**last, **ignored} == {**new, **ignored}


def _insert(
    db: Database,
    run: StoredRun,
    checkpoint: Checkpoint,
    state: str,
    supplied: bool,
) -> None:
    # The one before can be made again from the messages; its event keeps the commit.
    db.execute(
        """DELETE FROM checkpoints WHERE session = :session
           AND (NOT supplied OR json_extract(record, '$.summary') = json(:summary))
           AND run IN (SELECT id FROM runs WHERE session = :session AND destination = :destination)
        """,
        run._asdict() | {"summary": compact_json(checkpoint["summary"])},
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
