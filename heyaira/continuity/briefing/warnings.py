"""Whatever should make a fresh thread stop and look."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from heyaira.continuity.briefing.choice import Choice, holders
from heyaira.continuity.briefing.cited import MERGED, named_paths
from heyaira.continuity.briefing.quoting import name, names, quote
from heyaira.continuity.briefing.situation import LocalThread, OpenTask, Situation, Thread
from heyaira.continuity.briefing.standing import cited, standing
from heyaira.continuity.project import Entry
from heyaira.continuity.records import GitState
from heyaira.continuity.remotes import FOREIGN_REPOSITORY
from heyaira.continuity.text import age

_GONE_PATHS = 6


class Caution(NamedTuple):
    code: str
    text: str  # safe to show as it is


def cautions(situation: Situation, choice: Choice, entries: Sequence[Entry]) -> Iterator[Caution]:
    if choice.task:
        yield from _commit(choice.task, situation)
    yield from _live(situation, choice)
    if situation.project and situation.project.is_foreign:
        yield Caution(
            "foreign_repository",
            f"{FOREIGN_REPOSITORY} {name(situation.project.name)}'s. "
            "Check that the token is for the right project before you write.",
        )
    if situation.absence:
        yield _absence(situation, quote(situation.absence, 200))
    if situation.server_moved:
        yield Caution(
            "server_moved",
            "The local server is now on another port, so HeyAira's tools cannot be reached until "
            "the user runs `heyaira connect` and starts a new thread.",
        )
    if situation.journal_failure:
        yield Caution(
            "journal_away",
            "This machine's journal could not be read, so its latest threads may be missing "
            f"here, live ones too: {quote(situation.journal_failure, 200)}",
        )
    if isinstance(choice.work, Thread):
        if choice.work.names_no_work and choice.work.match != "session":
            yield Caution(
                "request_unknown",
                "The thread below was going on with work whose request is not on record. "
                "Ask the user what that was.",
            )
        yield from _left_behind(choice.work, situation)
    if choice.work and (unsaved := _unsaved(situation.git)):
        text = f"This work tree, on machine {name(situation.machine)}, has {unsaved}."
        yield Caution("unsaved_here", text)
    stale = [(entry, told) for entry in entries if (told := gone_paths(entry, situation))]
    for entry, told in stale[:_GONE_PATHS]:
        yield Caution("path_gone", f"{entry.id} may be out of date: {told}.")


def rules_cut(total: int) -> Caution:
    return Caution(
        "constraints_cut",
        f"Not all {total} rules in force are shown. Before you change anything, read the rest "
        "with memory_search, type constraint.",
    )


def paths_in(entry: Entry) -> list[str]:
    return named_paths(f"{entry.title}\n{entry.body[:2000]}\n{entry.rationale[:1000]}")


def gone_paths(entry: Entry, situation: Situation) -> str:
    gone = situation.findings.gone
    told = [
        f"{name(path)} is now {name(new)}" if (new := gone[path]) else f"{name(path)} was deleted"
        for path in (paths_in(entry) if gone else ())
        if path in gone
    ]
    return ", ".join(told[:3])


def _absence(situation: Situation, reason: str) -> Caution:
    alone = "comes from this machine's journal alone, without the project's tasks and decisions"
    if situation.is_signed_out:
        return Caution(
            "signed_out",
            f"The server refuses this repository's credential, so this {alone}. Tell the user to "
            f"sign in again with `heyaira connect`: {reason}",
        )
    if not situation.known_at:
        return Caution("server_away", f"The server is away, so this {alone}: {reason}")
    return Caution(
        "server_away",
        "The server is away. The tasks, rules and decisions here are as they were last known, "
        f"{age(situation.known_at, situation.now)} ago, and may have changed since: {reason}",
    )


def _commit(work: OpenTask | Thread, situation: Situation) -> Iterator[Caution]:
    place, found = cited(work), standing(work, situation)
    if not (place and found):
        return
    owner = work.task.id if isinstance(work, OpenTask) else "The unfinished thread"
    commit = f"{owner}'s commit {name(place.commit[:12])}"
    branch = f" {name(place.branch)}" if place.branch else ""
    if found.label in MERGED:
        yield Caution(
            "merged",
            f"{commit} is already {found.label} ({quote(found.note, 200)}), so its next step "
            "may be done. Look at what is left, and close the task if nothing is.",
        )
    elif found.label == "missing":
        yield Caution(
            "commit_missing",
            f"{commit} is {found.note}. Run `git fetch`. If it is still missing, it was never "
            f"pushed or was rewritten: ask for its branch{branch} before you do the work again.",
        )
    elif found.label == "local only" and isinstance(work, OpenTask):
        yield Caution(
            "commit_unpushed",
            f"{commit} has not been pushed, so no other clone can go on from it. "
            f"Push its branch{branch}, if the user allows that.",
        )


def _live(situation: Situation, choice: Choice) -> Iterator[Caution]:
    tasks = [*choice.held_tasks, *filter(None, [choice.task])]
    for thread in choice.threads:
        held = [one.task.id for one in tasks if holders(one, [thread], situation)]
        is_another = thread.is_live and thread.session != situation.session
        if is_another and (held or thread.match != "candidate" or _is_here(thread, situation)):
            at = f" on {', '.join(held)}" if held else ""
            editing = f", editing {names(thread.edited, 400)}" if thread.edited else ""
            yield Caution(
                "thread_live",
                f"Another thread ({name(thread.checkpoint['agent'])}) is working{at} right now in "
                f"{_place(thread, situation)}{editing}. Leave its work and its changes alone.",
            )
    for one in tasks:
        if one.has_live_teammate and one.receipt and not holders(one, choice.threads, situation):
            yield Caution(
                "thread_live",
                f"A thread of {name(one.receipt.author)} is working on {one.task.id} right now. "
                "Leave that task to it.",
            )


def _left_behind(thread: Thread, situation: Situation) -> Iterator[Caution]:
    # The server cannot tell which clone is asking, and in this one the present state is the truth.
    if not situation.work_tree or _is_here(thread, situation):
        return
    yield from _commit(thread, situation)
    if unsaved := _unsaved(thread.checkpoint.get("git")):
        yield Caution(
            "unsaved_elsewhere",
            f"Thread {name(thread.session)} left {unsaved} in {_place(thread, situation)}. "
            "That work may be missing here.",
        )


def _is_here(thread: Thread, situation: Situation) -> bool:
    return isinstance(thread, LocalThread) and thread.work_tree == situation.work_tree


def _place(thread: Thread, situation: Situation) -> str:
    if _is_here(thread, situation):
        return "this work tree"
    tree = name(thread.work_tree) if isinstance(thread, LocalThread) else "its own clone"
    return f"{tree} on machine {name(thread.checkpoint['machine'])}"


def _unsaved(git: GitState | None) -> str:
    changes = ["uncommitted changes"] if git and git["dirty_total"] else []
    commits = ["unpushed commits"] if git and git["commit"] and git["pushed"] is False else []
    return " and ".join(changes + commits)
