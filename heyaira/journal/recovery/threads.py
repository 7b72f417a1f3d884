"""The journal's part of a briefing."""

from dataclasses import replace
from datetime import datetime

from heyaira.continuity.briefing.situation import Thread
from heyaira.continuity.checkpoints.summary import summarize
from heyaira.continuity.records import GitState, Match
from heyaira.journal import checkpoints
from heyaira.journal.access import use
from heyaira.journal.connection import destination_of, load_connection
from heyaira.journal.database import Database
from heyaira.journal.history import choose_thread, runs_of, thread_messages
from heyaira.journal.place import Journal
from heyaira.journal.spool import waiting_files
from heyaira.journal.storage import StoredRun


def thread_of(db: Database, run: StoredRun, match: Match) -> Thread:
    checkpoint = checkpoints.current(db, run)
    at = datetime.fromisoformat(checkpoint["at"])
    return Thread(checkpoint=checkpoint, at=at, match=match, work_tree=run.work_tree)


def threads_of_project(journal: Journal, session: str, git: GitState | None) -> list[Thread]:
    """An agent that is told of another project's work could carry it into this one."""
    if not journal.database.exists() and not waiting_files(journal):
        return []
    connection = load_connection(journal)
    ours = ("", destination_of(connection))

    def read(db: Database) -> list[Thread]:
        run, match = choose_thread(db, journal, session, git["branch"] if git else None)
        if run is None or (connection and run.destination not in ours):
            return []
        thread = thread_of(db, run, match)
        history = thread_messages(db, run) if connection else []
        runs = runs_of(db, history)
        allowed = [one for one in history if runs[one["run"]].destination in ours]
        if len(allowed) < len(history):  # it went on across a reconnection
            thread = replace(thread, checkpoint=thread.checkpoint | {"summary": summarize(allowed)})
        return [thread]

    return use(journal, read)
