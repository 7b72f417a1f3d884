"""The journal's part of a briefing."""

from collections.abc import Container
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from heyaira.continuity.briefing.choice import IN_FRONT
from heyaira.continuity.briefing.situation import LocalThread
from heyaira.continuity.briefing.succession import joined
from heyaira.continuity.briefing.trail import trail_of
from heyaira.continuity.checkpoints.cues import says_nothing
from heyaira.continuity.checkpoints.prose import clip
from heyaira.continuity.checkpoints.turns import split_turns
from heyaira.continuity.validation import clean_name
from heyaira.journal import checkpoints
from heyaira.journal.access import use, with_database
from heyaira.journal.connection import destination_of, load_connection
from heyaira.journal.database import Database
from heyaira.journal.history import (
    Session,
    recent_sessions,
    runs_of,
    thread_messages,
    thread_records,
    visible_run,
)
from heyaira.journal.place import Journal
from heyaira.journal.rows import column, select
from heyaira.journal.spool import waiting_files
from heyaira.journal.storage import StoredRun

_LAST_STEPS = 200
_REQUEST_BYTES = 500
_LATEST, _UNFINISHED = 6, 10


class Local(NamedTuple):
    threads: list[LocalThread]
    dismissed: frozenset[str]  # as `Situation` has them


class Listed(Session):
    state: str  # a briefing's, or `continued` or `dismissed`
    request: str  # its first
    git_branch: str | None


class _Link(NamedTuple):
    session: str
    is_unfinished: bool
    predecessor: str | None


def threads_of_project(journal: Journal, session: str | None, working: Container[str]) -> Local:
    """An agent that is told of another project's work could carry it into this one."""
    if not journal.database.exists() and not waiting_files(journal):
        return Local([], frozenset())
    connection = load_connection(journal)
    ours = ("", destination_of(connection)) if connection else None

    def read(db: Database) -> Local:
        dismissed = column(db, "SELECT prompt FROM dismissals")
        return Local(local_threads(db, session, working, ours), frozenset(dismissed))

    return use(journal, read)


def local_threads(
    db: Database,
    session: str | None,
    working: Container[str],
    destinations: Container[str] | None = None,
) -> list[LocalThread]:
    """`working` are the sessions whose harness is in a turn, as far as its hooks have told."""
    everywhere = column(db, "SELECT DISTINCT destination FROM runs")
    if destinations and all(one in destinations for one in everywhere):
        destinations = None
    sessions = _sessions(db, clean_name(session, "session") if session else None)
    runs = filter(None, (visible_run(db, one) for one in sessions))
    threads = []
    for run in (one for one in runs if not destinations or one.destination in destinations):
        thread = _thread(db, run, run.session in working)
        is_recent = datetime.now(UTC) - thread.at < IN_FRONT["unfinished"]
        if destinations or run.session == session or (thread.state == "unfinished" and is_recent):
            thread = _with_trail(db, run, thread, destinations)
        threads.append(thread)
    return threads


@with_database
def list_threads(db: Database, _: Journal, limit: int, working: Container[str]) -> list[Listed]:
    sessions = recent_sessions(db, limit)
    runs = [run for one in sessions if (run := visible_run(db, one["session"]))]
    threads = [_thread(db, run, run.session in working) for run in runs]
    continued = {name for work in joined(threads) for name in work.predecessors}
    listed = []
    for session, run, thread in zip(sessions, runs, threads, strict=True):
        state: str = "continued" if run.session in continued else thread.state
        prompts = [one["text"] for one in thread_messages(db, run) if one["role"] == "user"]
        request = next((text for text in prompts if not says_nothing(text)), "".join(prompts[:1]))
        listed.append(
            Listed(
                **session,
                state="dismissed" if thread.checkpoint.get("dismissed") else state,
                request=clip(request, _REQUEST_BYTES),
                git_branch=thread.branch,
            )
        )
    return listed


def _sessions(db: Database, wanted: str | None) -> list[str]:
    """The unfinished threads and the latest ones, each with its whole line of succession."""
    # The condition is spelled as its index is.
    query = """
        SELECT session, is_unfinished, predecessor FROM (
            SELECT seq, session, json_extract(record, '$.continues.session') AS predecessor,
                json_array_length(record, '$.summary.next_steps') > 0
                    AND json_extract(record, '$.dismissed') IS NULL AS is_unfinished
            FROM checkpoints INDEXED BY checkpoints_of_open_work WHERE json_valid(record) AND (
                json_array_length(record, '$.summary.next_steps') > 0
                OR json_extract(record, '$.continues') IS NOT NULL)
        ) c WHERE seq = (SELECT max(seq) FROM checkpoints WHERE session = c.session)"""
    links = {link.session: link for link in select(db, _Link, query)}
    successors = {link.predecessor: link.session for link in links.values()}
    spoke = [one["session"] for one in recent_sessions(db)]
    place = {name: number for number, name in enumerate(spoke)}
    unfinished = [
        name
        for name in spoke
        if name in links and links[name].is_unfinished
        # One that spoke after its successor may have work of its own again.
        if place[name] < place.get(successors.get(name, ""), len(spoke))
    ]
    sessions = list(
        dict.fromkeys([*filter(None, [wanted]), *spoke[:_LATEST], *unfinished[:_UNFINISHED]])
    )
    for name in sessions:  # it grows as it is read
        linked = (links[name].predecessor if name in links else None, successors.get(name))
        sessions += [one for one in linked if one and one not in sessions]
    return [name for name in sessions if name in place or name == wanted]


def _thread(db: Database, run: StoredRun, is_working: bool) -> LocalThread:
    checkpoint = checkpoints.current(db, run)
    # A turn that fails or is interrupted may fire no hook, but its transcript tells.
    has_stopped = run.finished_at or "stopped" in checkpoint.get("activity", {})
    return LocalThread(
        checkpoint=checkpoint,
        at=datetime.fromisoformat(checkpoint["at"]),
        is_live=is_working and not has_stopped,
        work_tree=run.work_tree,
    )


def _with_trail(
    db: Database, run: StoredRun, thread: LocalThread, destinations: Container[str] | None
) -> LocalThread:
    history = thread_records(db, run, _LAST_STEPS)
    runs = runs_of(db, history)
    ours = [r for r in history if not destinations or runs[r["run"]].destination in destinations]
    if len(ours) < len(history):  # it went on across a reconnection
        thread = replace(thread, checkpoint=checkpoints.summed_up(thread.checkpoint, ours))
    return replace(thread, trail=trail_of(split_turns(ours), run.work_tree))
