"""Gathering a thread's situation: Git, the server and the journal are asked at once."""

import os
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Generic, NamedTuple, TypeVar

import msgspec

from heyaira.continuity.briefing.situation import LocalThread, Project, Situation
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import GitState
from heyaira.git.state import git_state
from heyaira.journal.connection import saved_client
from heyaira.journal.place import Journal

T = TypeVar("T")

# Seconds from the start, so that a whole hook ends within two.
_GIT_BY, _CAUGHT_UP_BY, _SERVER_BY, _JOURNAL_BY = 0.5, 0.8, 1.3, 1.5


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


class Gathered(NamedTuple):
    situation: Situation
    failure: str | None


class Asker(NamedTuple):
    session: str | None = None
    task: int | None = None  # one that it has asked for
    thread: str | None = None


def gather(
    journal: Journal, asker: Asker, catch_up: Callable[[], None] = lambda: None, patience: float = 1
) -> Gathered:
    """`catch_up` has a moment to store what the journal lacks. `patience` stretches each wait."""
    git, caught_up = Errand(lambda: git_state(journal.work_tree)), Errand(catch_up)
    git_by, server_by = _GIT_BY * patience, _SERVER_BY * patience
    server = Errand(lambda: _ask_server(journal, asker, git.result(git_by), server_by))

    def ask_journal() -> list[LocalThread]:
        # Imported while the server is being asked.
        from heyaira.journal.recovery.threads import threads_of_project

        caught_up.result(_CAUGHT_UP_BY * patience)
        return threads_of_project(journal, asker.thread or asker.session, git.result(git_by))

    local = Errand(ask_journal)
    project, threads = server.result(server_by), local.result(_JOURNAL_BY * patience) or []
    situation = Situation(
        now=datetime.now(UTC),
        session=asker.session,
        project=project,
        absence=server.failure if project is None else None,
        threads=threads,
        git=git.result(server_by),
        work_tree=str(journal.work_tree),
        machine=os.uname().nodename,
    )
    return Gathered(situation, situation.absence or local.failure)


def _ask_server(
    journal: Journal, asker: Asker, git: GitState | None, seconds: float
) -> Project | None:
    if not (client := saved_client(journal, seconds)):
        return None
    question = {"session_ref": asker.thread or asker.session, "task": asker.task}
    question |= {"repository": git["repository"], "branch": git["branch"]} if git else {}
    try:
        return msgspec.convert(client.post("/journal/situation", question), Project)
    except msgspec.ValidationError as error:
        raise HeyAiraError("unavailable", f"Its answer cannot be read: {error}.") from None
