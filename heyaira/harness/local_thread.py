"""What the journal adds to a briefing."""

from datetime import UTC, datetime
from typing import Any

from heyaira.continuity.checkpoints.cards import checkpoint_cards
from heyaira.continuity.checkpoints.summary import summarize
from heyaira.continuity.records import GitState
from heyaira.journal import checkpoints
from heyaira.journal.access import with_database
from heyaira.journal.connection import Connection, destination_of
from heyaira.journal.database import Database
from heyaira.journal.history import required_run, runs_of, thread_records
from heyaira.journal.place import Journal
from heyaira.journal.recovery.probe import probe
from heyaira.journal.spool import waiting_files


def local_thread(
    journal: Journal, connection: Connection | None, session: str, git: GitState | None
) -> dict[str, Any] | None:
    """The journal's best match, in the shape of a probe's checkpoint."""
    if not journal.database.exists() and not waiting_files(journal):
        return None
    found = probe(journal, session, git=git)["checkpoints"]
    return _for_this_project(journal, connection, found[0]) if found else None


@with_database
def _for_this_project(
    db: Database, journal: Journal, connection: Connection | None, thread: dict[str, Any]
) -> dict[str, Any] | None:
    """An agent that is told of another project's work could carry it into this one."""
    run = required_run(db, thread["session"])
    thread["match"] = "candidate" if thread["matched"] == "latest" else thread["matched"]
    thread["work_tree"] = run.work_tree
    thread["here"] = run.work_tree == str(journal.work_tree)
    ours = ("", destination_of(connection))
    if not connection or all(one in ours for (one,) in db.execute("SELECT destination FROM runs")):
        return thread
    if run.destination not in ours:
        return None
    history = thread_records(db, run)
    runs = runs_of(db, history)
    allowed = [message for message in history if runs[message["run"]].destination in ours]
    if len(allowed) < len(history):  # it went on across a reconnection
        checkpoint = checkpoints.current(db, run)
        checkpoint["summary"] = summarize(allowed)
        thread = {key: value for key, value in thread.items() if key not in checkpoint["summary"]}
        for card in checkpoint_cards(checkpoint, datetime.now(UTC))[1:]:
            thread.setdefault(str(card.section), []).append(card.fields)
    return thread
