"""Asking Git about the commits and paths that a briefing is going to name."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from heyaira.continuity.briefing.cited import Cited, GitFindings
from heyaira.continuity.briefing.order import Topic, arrange
from heyaira.continuity.briefing.situation import OpenTask, Situation, Thread
from heyaira.continuity.briefing.standing import cited
from heyaira.continuity.briefing.warnings import paths_in
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import GitState
from heyaira.continuity.remotes import is_same
from heyaira.git.commits import Clone
from heyaira.git.record import check_commits, check_paths
from heyaira.git.state import hosted_remote, remote_urls
from heyaira.harness.errand import Errand

_TIDYING_SECONDS = 0.1  # for ending a Git that has run out of time


def checked(
    situation: Situation, deadline: Callable[[], float], state: Callable[[], GitState | None]
) -> Situation:
    """With what Git can tell in time. `deadline` is for a check that begins now.

    The first work is checked first. Work that proves merged makes way for other work, which is
    then checked in its turn.
    """
    folder, until = Path(situation.work_tree), deadline()
    clone = Clone(folder, _default_branch(situation, folder, until), until)

    def find_gone(paths: list[str]) -> dict[str, str | None]:
        known = state()  # the wait for it is no part of their time
        return check_paths(Clone(folder, deadline=deadline()), paths, known)

    asked: set[Cited | str] = set()
    errands = []
    while True:
        briefing = arrange(situation)
        choice = briefing.choice
        entries = briefing.memory[Topic.CONSTRAINTS] + briefing.memory[Topic.DECISIONS]
        if paths := [path for entry in entries for path in paths_in(entry) if path not in asked]:
            errands.append(Errand(partial(find_gone, paths)))
        first, others = (
            [place for place in _places(works) if place not in asked]
            for works in ((choice.task, choice.thread), choice.other_threads)
        )
        asked.update(paths, first or others)
        if not (first or others):
            break
        standings = situation.findings.standings | check_commits(clone, first or others)
        situation = replace(situation, findings=GitFindings(standings, {}))
    gone: dict[str, str | None] = {}
    for errand in errands:
        state()  # before which its time does not begin
        gone |= errand.result_at(deadline() + _TIDYING_SECONDS) or {}
    return replace(situation, findings=situation.findings._replace(gone=gone))


def _places(works: Iterable[OpenTask | Thread | None]) -> Iterator[Cited]:
    for work in works:
        is_open = isinstance(work, OpenTask) or (work and work.state == "unfinished")
        if work and is_open and (place := cited(work)):
            yield place


def _default_branch(situation: Situation, folder: Path, deadline: float) -> str | None:
    bound = situation.project.repositories if situation.project else []
    if any(one.get("default_branch") for one in bound):
        with suppress(HeyAiraError):
            here = hosted_remote(remote_urls(folder, max(0.01, deadline - time.monotonic())))
            for one in bound:
                if here and is_same(one["repository"], here.key):
                    return one.get("default_branch")
    return None
