"""Whatever should make a fresh thread stop and look."""

from collections.abc import Iterator
from typing import NamedTuple

from heyaira.continuity.briefing.quoting import name, quote
from heyaira.continuity.briefing.situation import LocalThread, Situation, Thread
from heyaira.continuity.records import GitState
from heyaira.continuity.remotes import FOREIGN_REPOSITORY


class Caution(NamedTuple):
    code: str
    text: str  # safe to show as it is


def cautions(situation: Situation, thread: Thread | None) -> Iterator[Caution]:
    if situation.project and situation.project.is_foreign:
        yield Caution(
            "foreign_repository",
            f"{FOREIGN_REPOSITORY} {name(situation.project.name)}'s. "
            "Check that the token is for the right project before you write.",
        )
    if situation.absence:
        yield Caution(
            "server_away",
            "The server is away, so this comes from this machine's journal alone, without the "
            f"project's tasks and decisions: {quote(situation.absence, 200)}",
        )
    if not situation.work_tree:
        return  # the server cannot tell which clone is asking
    if unsaved := _unsaved(situation.git):
        text = f"This work tree, on machine {name(situation.machine)}, has {unsaved}."
        yield Caution("unsaved_here", text)
    # For this work tree the present state is the truth. Another clone cannot be looked into.
    work_tree = thread.work_tree if isinstance(thread, LocalThread) else None
    if (
        thread
        and work_tree != situation.work_tree
        and (unsaved := _unsaved(thread.checkpoint.get("git")))
    ):
        place = name(work_tree) if work_tree else "its own clone"
        yield Caution(
            "unsaved_elsewhere",
            f"The thread below left {unsaved} in {place} on machine "
            f"{name(thread.checkpoint['machine'])}. That work may be missing here.",
        )


def _unsaved(git: GitState | None) -> str:
    changes = ["uncommitted changes"] if git and git["dirty_total"] else []
    commits = ["unpushed commits"] if git and git["commit"] and not git["pushed"] else []
    return " and ".join(changes + commits)
