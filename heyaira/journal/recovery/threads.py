"""The journal's part of a briefing."""

from collections.abc import Container
from datetime import datetime

from heyaira.continuity.briefing.situation import LocalThread
from heyaira.continuity.briefing.trail import trail_of
from heyaira.continuity.checkpoints.turns import split_turns
from heyaira.continuity.records import GitState, Match
from heyaira.journal import checkpoints
from heyaira.journal.access import use
from heyaira.journal.connection import destination_of, load_connection
from heyaira.journal.database import Database
from heyaira.journal.history import choose_thread, runs_of, thread_records
from heyaira.journal.place import Journal
from heyaira.journal.spool import waiting_files
from heyaira.journal.storage import StoredRun

_LAST_STEPS = 200


def thread_of(
    db: Database, run: StoredRun, match: Match, destinations: Container[str] | None = None
) -> LocalThread:
    """With `destinations`, only what was recorded for those."""
    checkpoint = checkpoints.current(db, run)
    history = thread_records(db, run, _LAST_STEPS)
    runs = runs_of(db, history)
    allowed = [r for r in history if not destinations or runs[r["run"]].destination in destinations]
    if len(allowed) < len(history):  # it went on across a reconnection
        checkpoint = checkpoints.summed_up(checkpoint, allowed)
    return LocalThread(
        checkpoint=checkpoint,
        at=datetime.fromisoformat(checkpoint["at"]),
        match=match,
        work_tree=run.work_tree,
        trail=trail_of(split_turns(allowed), run.work_tree),
    )


def threads_of_project(
    journal: Journal, session: str | None, git: GitState | None
) -> list[LocalThread]:
    """An agent that is told of another project's work could carry it into this one."""
    if not journal.database.exists() and not waiting_files(journal):
        return []
    connection = load_connection(journal)
    ours = ("", destination_of(connection)) if connection else None

    def read(db: Database) -> list[LocalThread]:
        run, match = choose_thread(db, journal, session, git["branch"] if git else None)
        if run is None or (ours and run.destination not in ours):
            return []
        return [thread_of(db, run, match, ours)]

    return use(journal, read)
