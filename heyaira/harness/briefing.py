"""Gathering a thread's situation: Git, the server and the journal are asked at once."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Generic, NamedTuple, TypeVar

import msgspec

from heyaira.continuity.briefing.cited import Cited, GitFindings
from heyaira.continuity.briefing.order import Topic, arrange
from heyaira.continuity.briefing.situation import OpenTask, Project, Situation, Thread
from heyaira.continuity.briefing.standing import cited
from heyaira.continuity.briefing.warnings import paths_in
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import GitState
from heyaira.git.state import git_state
from heyaira.harness.liveness import is_alive, watched_sessions
from heyaira.journal.connection import saved_client
from heyaira.journal.place import Journal
from heyaira.journal.recovery.threads import Local, threads_of_project, unfinished_of_project

T = TypeVar("T")

# Seconds from the start, so that a whole hook ends within two.
_GIT_BY, _CAUGHT_UP_BY, _SERVER_BY, _JOURNAL_BY, _CHECKED_BY = 0.5, 0.8, 1.3, 1.5, 1.65
_OLDER = "It may be older than this HeyAira, and need upgrading."
PATIENT = 10  # how many times as long a command may take, since no prompt waits for it
_CHECKS = 0.7  # the most that Git gets for checking the record


class Errand(Generic[T]):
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


class Asker(NamedTuple):
    session: str | None = None
    task: int | None = None  # one that it has asked for
    thread: str | None = None


def gather(
    journal: Journal, asker: Asker, catch_up: Callable[[], None] = lambda: None, patience: float = 1
) -> Situation:
    """`catch_up` has a moment to store what the journal lacks. `patience` stretches each wait."""
    began = time.monotonic()
    git, caught_up = Errand(lambda: git_state(journal.work_tree)), Errand(catch_up)
    git_by, server_by = _GIT_BY * patience, _SERVER_BY * patience
    unfinished = Errand(lambda: unfinished_of_project(journal))

    def ask_server() -> Project | None:
        sessions = unfinished.result(git_by) or []
        return _ask_server(journal, asker, git.result(git_by), sessions, server_by)

    def ask_journal() -> Local:
        caught_up.result(_CAUGHT_UP_BY * patience)
        return threads_of_project(journal, asker.thread or asker.session, watched_sessions(journal))

    server, local = Errand(ask_server), Errand(ask_journal)
    project, found = server.result(server_by), local.result(_JOURNAL_BY * patience)
    state = git.result(server_by)
    situation = Situation(
        now=datetime.now(UTC),
        session=asker.session,
        wanted_thread=asker.thread,
        branch=state["branch"] if state else None,
        project=project and replace(project, threads=list(map(_as_seen_here, project.threads))),
        absence=server.failure if project is None else None,
        journal_failure=None if found else local.failure,
        threads=found.threads if found else [],
        dismissed=found.dismissed if found else frozenset(),
        git=state,
        work_tree=str(journal.work_tree),
        machine=os.uname().nodename,
    )
    deadline = min(began + _CHECKED_BY * patience, time.monotonic() + _CHECKS * patience)
    return _checked(journal, situation, deadline) if state else situation


def _as_seen_here(thread: Thread) -> Thread:
    """Another clone's thread may have died a moment ago, before its worker could say so."""
    running = thread.checkpoint.get("running")
    if running and running["pid"] and thread.checkpoint["machine"] == os.uname().nodename:
        return replace(thread, is_live=bool(is_alive((running["pid"], running["started"]))))
    return thread


def _checked(journal: Journal, situation: Situation, deadline: float) -> Situation:
    """With what Git says of the commits and paths that the briefing names, the first work's first.

    Work that proves merged makes way for other work, which is then checked in its turn.
    """
    asked: set[Cited | str] = set()
    while True:
        briefing = arrange(situation)
        choice = briefing.choice
        entries = briefing.memory[Topic.CONSTRAINTS] + briefing.memory[Topic.DECISIONS]
        paths = [path for entry in entries for path in paths_in(entry) if path not in asked]
        first, others = (
            [place for place in _places(works) if place not in asked]
            for works in ((choice.task, choice.thread), choice.other_threads)
        )
        places = first if first or paths else others
        if not (places or paths):
            return situation
        from heyaira.git.record import check_record  # slow to import

        asked.update(places, paths)
        new = check_record(journal.work_tree, places, paths, _default_branch(situation), deadline)
        old = situation.findings
        findings = GitFindings(old.standings | new.standings, old.gone | new.gone)
        situation = replace(situation, findings=findings)


def _places(works: Iterable[OpenTask | Thread | None]) -> Iterator[Cited]:
    for work in works:
        is_open = isinstance(work, OpenTask) or (work and work.state == "unfinished")
        if work and is_open and (place := cited(work)):
            yield place


def _default_branch(situation: Situation) -> str | None:
    bound = situation.project.repositories if situation.project else []
    here = situation.git and situation.git["repository"]
    return next((one.get("default_branch") for one in bound if one["repository"] == here), None)


def _ask_server(
    journal: Journal, asker: Asker, git: GitState | None, sessions: list[str], seconds: float
) -> Project | None:
    if not (client := saved_client(journal, seconds)):
        return None
    session = asker.thread or asker.session
    question = {"session_ref": session, "task": asker.task, "sessions": sessions}
    question |= {"repository": git["repository"], "branch": git["branch"]} if git else {}
    try:
        return msgspec.convert(client.post("/journal/situation", question), Project)
    except msgspec.ValidationError as error:
        raise HeyAiraError("unavailable", f"{_OLDER} Its answer cannot be read: {error}.") from None
    except HeyAiraError as error:
        if error.code == "not_found" and asker.task is None:
            raise HeyAiraError("unavailable", f"{_OLDER} {error}") from None
        raise
