"""Gathering a thread's situation: Git, the server and the journal are asked at once."""

import os
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from heyaira.continuity.briefing.situation import Project, Situation, Thread
from heyaira.git.state import current_branch, git_state
from heyaira.harness.checking import checked
from heyaira.harness.errand import Errand
from heyaira.harness.liveness import is_alive, watched_sessions
from heyaira.harness.server_part import Asker, ask_server, last_known
from heyaira.journal.place import Journal
from heyaira.journal.recovery.threads import Local, threads_of_project, unfinished_of_project
from heyaira.remote.client import Client, TokenRefused

# Seconds from the start, so that a whole hook ends within two.
_GIT_BY, _CAUGHT_UP_BY, _SERVER_BY, _JOURNAL_BY, _CHECKED_BY = 0.5, 0.8, 1.3, 1.5, 1.65
PATIENT = 10  # how many times as long a command may take, since no prompt waits for it
_CHECKS = 0.7  # the most that Git gets for checking the record


def gather(
    journal: Journal,
    asker: Asker,
    catch_up: Callable[[], None] = lambda: None,
    patience: float = 1,
    client: Client | None = None,
    is_glance: bool = False,
) -> Situation:
    """`catch_up` has a moment to store what the journal lacks. `patience` stretches each wait.

    `client` stands in for the saved connection's. A glance has no trails, and gives Git no
    longer for its checks than a hook does.
    """
    began = time.monotonic()
    # In a large work tree, the state takes a hundred times as long as the branch.
    head, caught_up = Errand(lambda: current_branch(journal.work_tree)), Errand(catch_up)
    git = Errand(lambda: git_state(journal.work_tree))
    git_by, server_by = _GIT_BY * patience, _SERVER_BY * patience
    unfinished = Errand(lambda: unfinished_of_project(journal))

    def ask() -> Project | None:
        sessions, branch = unfinished.result(git_by) or [], head.result(git_by) or None
        return ask_server(journal, asker, server_by, branch, sessions, client)

    def ask_journal() -> Local:
        caught_up.result(_CAUGHT_UP_BY * patience)
        session, watched = asker.thread or asker.session, watched_sessions(journal)
        return threads_of_project(journal, session, watched, with_trails=not is_glance)

    server, local = Errand(ask), Errand(ask_journal)
    project, found = server.result(server_by), local.result(_JOURNAL_BY * patience)
    branch, threads = head.result(server_by) or None, found.threads if found else []
    absence = server.failure if project is None else None
    if known := absence and last_known(journal, asker, branch):
        project, threads = known.project, list(map(known.linked, threads))
    situation = Situation(
        now=datetime.now(UTC),
        session=asker.session,
        wanted_thread=asker.thread,
        branch=branch,
        project=project and replace(project, threads=list(map(_as_seen_here, project.threads))),
        absence=absence,
        is_signed_out=isinstance(server.error, TokenRefused),
        known_at=known.at if known else None,
        journal_failure=None if found else local.failure,
        threads=threads,
        dismissed=found.dismissed if found else frozenset(),
        work_tree=str(journal.work_tree),
        machine=os.uname().nodename,
    )
    if head.result(0) is not None:
        checks = _CHECKS * (1 if is_glance else patience)
        situation = checked(
            situation,
            lambda: min(began + _CHECKED_BY * patience, time.monotonic() + checks),
            lambda: git.result(git_by),
        )
    return replace(situation, git=git.result(server_by))


def _as_seen_here(thread: Thread) -> Thread:
    """Another clone's thread may have died a moment ago, before its worker could say so."""
    running = thread.checkpoint.get("running")
    if running and running["pid"] and thread.checkpoint["machine"] == os.uname().nodename:
        return replace(thread, is_live=bool(is_alive((running["pid"], running["started"]))))
    return thread
