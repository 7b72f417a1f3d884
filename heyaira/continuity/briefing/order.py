"""The one place that decides what a fresh thread is told, and what it needs most."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple, TypeVar, get_args

from heyaira.continuity.briefing.situation import Situation, Thread
from heyaira.continuity.briefing.warnings import Caution, cautions
from heyaira.continuity.project import Entry, EntryType, Task
from heyaira.continuity.records import Match

T = TypeVar("T")


class Topic(Enum):
    """A renderer has a list of pieces for each, the most needed first."""

    WARNINGS = auto()
    SURROUNDINGS = auto()  # the work tree; the project's repositories and size
    # Of the task in hand.
    NEXT_STEP = auto()
    HANDOFF = auto()
    TASK_BACKGROUND = auto()
    # Of the thread.
    THREAD = auto()  # whose it is, and where and when it ran
    REQUEST = auto()
    CONTEXT = auto()  # the plan or answer that goes with the request
    PLAN = auto()
    STATE = auto()  # edits, commits, blockers and Git
    CHECK = auto()
    STEPS = auto()
    ORDERS = auto()
    CHOICES = auto()
    BACKGROUND = auto()  # earlier edits and checks
    EARLIER_REQUESTS = auto()
    EARLIER_ANSWERS = auto()
    # Longer forms of pieces that have a place already.
    FULLER_REQUEST = auto()
    FULLER_CONTEXT = auto()
    FULLER_STEPS = auto()
    # Of the project.
    CONSTRAINTS = auto()
    DECISIONS = auto()
    TASK_NOTES = auto()
    NOTES = auto()
    OTHER_TASKS = auto()
    OTHER_TASKS_DETAILS = auto()
    OTHER_THREADS = auto()


class Part(NamedTuple):
    """The next pieces of a topic."""

    topic: Topic
    most: int | None = None  # None: all that are left
    is_spare: bool = False  # it gets only the room that all the others leave


@dataclass(frozen=True, kw_only=True)
class Briefing:
    situation: Situation
    now: datetime  # by the server's clock, if it answered
    warnings: list[Caution]
    task: Task | None
    thread: Thread | None
    thread_leads: bool
    task_is_anothers: bool  # the asker has work of its own, and did not start this task
    other_tasks: list[Task]
    other_threads: list[Thread]
    memory: dict[Topic, list[Entry]]
    order: list[Part]

    def in_order(self, pieces: Mapping[Topic, Sequence[T]]) -> Iterator[tuple[Part, T]]:
        waiting = {topic: iter(pieces.get(topic, ())) for topic in Topic}
        for part in self.order:
            for piece in islice(waiting[part.topic], part.most):
                yield part, piece


# What the thread was asked and how far it got.
_WORK = (
    *map(Part, (Topic.THREAD, Topic.REQUEST)),
    Part(Topic.PLAN, 12),
    *map(Part, (Topic.STATE, Topic.CHECK)),
    Part(Topic.CONTEXT, 1),
)
# What a successor goes wrong without.
_COURSE = (
    Part(Topic.STEPS, 6),
    Part(Topic.CHOICES, 6),
    Part(Topic.ORDERS, 3),
    Part(Topic.PLAN),
    Part(Topic.EARLIER_REQUESTS, 2),
    Part(Topic.BACKGROUND, 2),
    Part(Topic.FULLER_STEPS, 6),
    Part(Topic.CONTEXT),
    Part(Topic.FULLER_REQUEST, 1),
)
# These take turns, so that a long list cannot crowd out the others.
_HISTORY = tuple(
    Part(topic, most and most * share)
    for most in (1, 1, 2, 4, None)
    for topic, share in (
        (Topic.STEPS, 5),
        (Topic.BACKGROUND, 3),
        (Topic.FULLER_REQUEST, 1),
        (Topic.ORDERS, 2),
        (Topic.CHOICES, 2),
        (Topic.EARLIER_REQUESTS, 3),
        (Topic.FULLER_CONTEXT, 1),
        (Topic.EARLIER_ANSWERS, 2),
        (Topic.FULLER_STEPS, 2),
    )
)


def arrange(situation: Situation) -> Briefing:
    project = situation.project
    tasks, threads = project.tasks if project else [], _threads(situation)
    task, thread = next(iter(tasks), None), next(iter(threads), None)
    is_own = thread is not None and thread.match == "session"
    anothers = is_own and project is not None and project.chosen_by not in ("task_id", "session")
    leads = thread is not None and (anothers or task is None or _went_on(thread, task))
    leads &= not (project and project.chosen_by == "task_id")
    return Briefing(
        situation=situation,
        now=project.now if project else situation.now,
        warnings=list(cautions(situation, thread)),
        task=task,
        thread=thread,
        thread_leads=leads,
        task_is_anothers=anothers,
        other_tasks=tasks[1:],
        other_threads=threads[1:],
        memory=_memory(situation),
        order=_order(thread, leads, anothers),
    )


def _threads(situation: Situation) -> list[Thread]:
    """The asker's own, then those that match it, then the rest; the newest first."""
    project = situation.project
    now = project.now if project else situation.now
    threads = {(one.author, one.session): one for one in project.threads} if project else {}
    for local in situation.threads:
        # The journal has all that the server has of its threads, and what is not yet synced.
        key = (project.subject if project else None, local.session)
        # Times are compared on the server's clock, which dated the handoffs.
        local = replace(local, at=min(local.at, situation.now) + (now - situation.now))
        if synced := threads.get(key):
            match = min(local.match, synced.match, key=get_args(Match).index)
            at = synced.at if synced.checkpoint["id"] == local.checkpoint["id"] else local.at
            local = replace(local, match=match, author=synced.author, task=synced.task, at=at)
        threads[key] = local
    newest_first = sorted(threads.values(), key=lambda thread: thread.at, reverse=True)
    return sorted(newest_first, key=lambda thread: get_args(Match).index(thread.match))


def _went_on(thread: Thread, task: Task) -> bool:
    """A thread that went on after the handoff knows more than the handoff does."""
    return (
        thread.state == "unfinished" and thread.match != "candidate" and thread.at > task.updated_at
    )


def _memory(situation: Situation) -> dict[Topic, list[Entry]]:
    project = situation.project
    entries, bearing = (project.entries, project.bearing_on_task) if project else ([], frozenset())

    def of(type: EntryType) -> list[Entry]:
        return [entry for entry in entries if entry.type == type]

    return {
        Topic.CONSTRAINTS: of("constraint"),
        Topic.DECISIONS: of("decision"),
        Topic.TASK_NOTES: [note for note in of("note") if note.number in bearing],
        Topic.NOTES: [note for note in of("note") if note.number not in bearing],
    }


def _order(thread: Thread | None, leads: bool, anothers: bool) -> list[Part]:
    request, next_step = [Part(Topic.THREAD), Part(Topic.REQUEST, 1)], Part(Topic.NEXT_STEP)
    matches = thread is not None and thread.match != "candidate"
    is_in_front = leads and matches
    needed = [
        Part(Topic.WARNINGS),
        # A thread with no task of its own must not take up another thread's by mistake.
        *([*request, next_step] if anothers else [next_step, *request] if leads else [next_step]),
        Part(Topic.HANDOFF),
        Part(Topic.CONSTRAINTS, 1),
        Part(Topic.DECISIONS, 1),
        Part(Topic.SURROUNDINGS),
        *(_WORK if is_in_front else ()),
        Part(Topic.TASK_BACKGROUND),
        Part(Topic.CONSTRAINTS, 15),
        *(_COURSE if is_in_front else ()),
        Part(Topic.DECISIONS, 4),
        *(_WORK if matches else request),
        Part(Topic.TASK_NOTES, 3),
        Part(Topic.OTHER_TASKS, 12),
        Part(Topic.OTHER_THREADS),
    ]
    project = list(map(Part, (Topic.DECISIONS, Topic.TASK_NOTES, Topic.OTHER_TASKS)))
    spare = [
        Part(Topic.CONSTRAINTS),
        *([*_HISTORY, *project] if is_in_front else [*project, *_WORK, *_COURSE, *_HISTORY]),
        *map(Part, (Topic.NOTES, Topic.OTHER_TASKS_DETAILS)),
    ]
    return needed + [part._replace(is_spare=True) for part in spare]
