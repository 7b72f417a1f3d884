"""The start of a thread: catch up on earlier ones, then ask the server and the journal at once."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

import psutil

from heyaira.continuity.records import GitState
from heyaira.git.state import git_state
from heyaira.harness import briefing
from heyaira.harness.adapters import HARNESSES
from heyaira.harness.hooks.health import note_outcome
from heyaira.harness.hooks.threads import State, Thread
from heyaira.journal.connection import Connection, saved_client
from heyaira.journal.place import Journal
from heyaira.journal.writing import end_run

T = TypeVar("T")

# Seconds from the start, so that the whole hook ends within two.
_GIT_BY, _CAUGHT_UP_BY, _SERVER_BY, _JOURNAL_BY = 0.5, 0.8, 1.3, 1.5
_EARLIER_THREADS = 8
_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh", "tcsh", "nu", "env")


class _Errand(Generic[T]):
    """Work that may hang, and is then left behind."""

    def __init__(self, work: Callable[[], T]) -> None:
        self.failure: str | None = "It did not answer in time."
        self._result: T | None = None
        self._began = time.monotonic()
        self._thread = threading.Thread(target=self._run, args=[work], daemon=True)
        self._thread.start()

    def result(self, by: float) -> T | None:
        self._thread.join(max(0, self._began + by - time.monotonic()))
        return self._result

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._result, self.failure = work(), None
        except Exception as error:
            self.failure = str(error) or type(error).__name__


def begin_thread(
    journal: Journal, connection: Connection | None, state: State, *, goes_on: bool = False
) -> str:
    """The thread's briefing. One that `goes_on` was compacted, perhaps in mid-turn."""
    session, capture = state["session"], not connection or connection["capture"]
    own = [state] if capture else []
    behind = _behind(journal, connection, session) if capture else {}
    git = _Errand(lambda: git_state(journal.work_tree))
    caught_up = _Errand(lambda: _catch_up(journal, connection, [*own, *behind.values()]))
    server = _Errand(lambda: _ask_server(journal, session, git.result(_GIT_BY)))

    def ask_journal() -> briefing.Record | None:
        from heyaira.harness.local_thread import local_thread  # while the server is being asked

        caught_up.result(_CAUGHT_UP_BY)
        return local_thread(journal, connection, session, git.result(_GIT_BY))

    local = _Errand(ask_journal)
    probe, thread = server.result(_SERVER_BY), local.result(_JOURNAL_BY)
    absence = server.failure if probe is None else None
    known = briefing.Known(session, git.result(_SERVER_BY), probe, absence, thread)
    with suppress(OSError):
        note_outcome(journal, state["harness"], "briefing", absence or local.failure)
        if capture:
            _register(journal, state, goes_on)
        for earlier in behind:
            earlier.wake()
    return briefing.render(known)


def _behind(journal: Journal, connection: Connection | None, session: str) -> dict[Thread, State]:
    """Other threads whose worker has not saved all: it is still at it, or was killed too."""
    recent = Thread.all(journal)[:_EARLIER_THREADS] if connection else []
    return {
        thread: state
        for thread in recent
        if (state := thread.state()) and state["session"] != session and thread.is_behind()
    }


def _catch_up(journal: Journal, connection: Connection | None, states: list[State]) -> None:
    from heyaira.harness.hooks.worker import fill_in
    from heyaira.harness.transcripts.reading import Follower

    for state in states:
        if state["transcript"]:
            follower = Follower(state["harness"], state["session"], Path(state["transcript"]))
            with suppress(OSError):  # its worker will report it
                fill_in(Journal(state["work_tree"]), connection, follower)


def _ask_server(journal: Journal, session: str, git: GitState | None) -> briefing.Record | None:
    client = saved_client(journal, _SERVER_BY)
    place: dict[str, Any] = (
        {"repository": git["repository"], "branch": git["branch"]} if git else {}
    )
    return client.call("context_probe", session_ref=session, **place) if client else None


def _register(journal: Journal, state: State, goes_on: bool) -> None:
    thread = Thread.of(journal, state["session"])
    before = thread.state()
    owner = psutil.Process()
    with suppress(psutil.Error):
        if state["harness"] in HARNESSES:
            owner = next((p for p in owner.parents() if p.name() not in _SHELLS), owner)
        thread.set_owner(owner.pid, owner.create_time())
    if before and goes_on:
        thread.wake()
        return
    thread.report(state)
    if before and before["working"]:
        _Errand(lambda: end_run(journal, state["session"], "partial")).result(0.1)
