"""The one place that decides what a fresh thread is told, and what it needs most."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum, auto
from itertools import islice
from typing import NamedTuple, TypeVar

from heyaira.continuity.briefing.choice import Choice, choose
from heyaira.continuity.briefing.situation import Situation, Thread
from heyaira.continuity.briefing.warnings import Caution, cautions
from heyaira.continuity.limits import RESULT_BYTES
from heyaira.continuity.project import ENDED, ERASED, Entry, EntryType

T = TypeVar("T")

_RULE_BYTES = 12  # the least that a rule takes beside its title


class Topic(IntEnum):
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
    RULES_CUT = auto()
    CONSTRAINTS = auto()  # by title
    RULES_IN_FULL = auto()
    DECISIONS = auto()
    TASK_NOTES = auto()
    NOTES = auto()
    OTHER_TASKS = auto()
    OTHER_TASKS_DETAILS = auto()
    OTHER_WORK = auto()  # threads that are live or unfinished
    OTHER_THREADS = auto()


class Part(NamedTuple):
    """The next pieces of a topic."""

    topic: Topic
    most: int | None = None  # None: all that are left
    is_spare: bool = False  # it gets only the room that all the others leave


@dataclass(frozen=True, kw_only=True)
class Briefing:
    situation: Situation
    choice: Choice
    warnings: list[Caution]
    memory: dict[Topic, list[Entry]]
    rules_in_force: int  # `memory` may have fewer
    order: list[Part]

    @property
    def hands_over_nothing(self) -> bool:
        choice = self.choice
        is_over = all(one.state == "finished" and one.match != "session" for one in choice.threads)
        is_open = choice.thread and (choice.thread.has_loose_ends or choice.thread.may_be_at_work)
        return is_over and not (
            choice.task or is_open or self.warnings or any(self.memory.values())
        )

    def in_order(self, pieces: Mapping[Topic, Sequence[T]]) -> Iterator[tuple[Part, T]]:
        waiting = {topic: iter(each) for topic, each in pieces.items()}
        for part in self.order:
            if part.topic in waiting:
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
# Of a thread that finished, what the user may come back to.
_AFTERMATH = (
    *_WORK,
    Part(Topic.ORDERS, 3),
    Part(Topic.CHOICES, 3),
    Part(Topic.CONTEXT, 1),
    Part(Topic.EARLIER_REQUESTS, 2),
    Part(Topic.FULLER_CONTEXT, 2),
    Part(Topic.FULLER_REQUEST, 1),
    Part(Topic.STEPS, 3),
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


def arrange(situation: Situation, room: float = RESULT_BYTES) -> Briefing:
    """`room` is about how many bytes the briefing may take."""
    choice = choose(situation)
    memory = _memory(situation, choice)
    rules = memory[Topic.CONSTRAINTS]
    general = situation.project.general_rules if situation.project else 0
    in_force = max(len(rules), general + sum(rule.task is not None for rule in rules))
    titles = sum(len(rule.title.encode()) + _RULE_BYTES for rule in rules)
    if is_too_many := in_force > len(rules) or titles > room * 0.85:
        # No other entry may take a rule's place, but for the one that the task most depends on.
        bearing = situation.project.bearing_on_task if situation.project else frozenset()
        first = [one for one in memory[Topic.DECISIONS][:1] if one.number in bearing]
        memory = {Topic.CONSTRAINTS: rules, Topic.DECISIONS: first}
    return Briefing(
        situation=situation,
        choice=choice,
        warnings=list(cautions(situation, choice, rules + memory[Topic.DECISIONS])),
        memory=memory,
        rules_in_force=in_force,
        order=_order(choice, is_too_many),
    )


def alone(thread: Thread, now: datetime) -> Briefing:
    """All of one thread, and nothing else."""
    choice = Choice(now=now, thread=thread, thread_leads=True)
    order = [*_WORK, *_COURSE, *_HISTORY]
    return Briefing(
        situation=Situation(now=now),
        choice=choice,
        warnings=[],
        memory={},
        rules_in_force=0,
        order=order,
    )


def _memory(situation: Situation, choice: Choice) -> dict[Topic, list[Entry]]:
    project = situation.project
    entries, bearing = (project.entries, project.bearing_on_task) if project else ([], frozenset())
    # A rule that is tied to a task binds only work on that task, and ends with it.
    binding: set[int | None] = {None}
    if choice.task and choice.task.task.status not in ENDED:
        binding.add(choice.task.task.number)
    if isinstance(choice.work, Thread) and not choice.work.task_ended_at:
        binding.add(choice.work.task)

    def of(type: EntryType) -> list[Entry]:
        return [entry for entry in entries if entry.type == type and entry.title != ERASED]

    return {
        Topic.CONSTRAINTS: [rule for rule in of("constraint") if rule.task in binding],
        Topic.DECISIONS: of("decision"),
        Topic.TASK_NOTES: [note for note in of("note") if note.number in bearing],
        Topic.NOTES: [note for note in of("note") if note.number not in bearing],
    }


def _order(choice: Choice, has_too_many_rules: bool) -> list[Part]:
    request, next_step = [Part(Topic.THREAD), Part(Topic.REQUEST, 1)], Part(Topic.NEXT_STEP)
    thread = choice.thread
    matches = thread is not None and thread.match != "candidate"
    is_own = thread is not None and thread.match == "session"
    is_in_front = thread is choice.work or (is_own and choice.thread_leads)
    first = [next_step, *request] if choice.thread_leads else [next_step]
    needed = [
        Part(Topic.WARNINGS),
        # A thread with no task of its own must not take up another thread's by mistake.
        *([*request, next_step] if choice.task_is_anothers else first),
        Part(Topic.HANDOFF),
        Part(Topic.RULES_CUT),
        Part(Topic.CONSTRAINTS, 1),
        *([Part(Topic.DECISIONS)] if has_too_many_rules else ()),
        Part(Topic.SURROUNDINGS),
        *(_WORK if is_in_front else ()),
        Part(Topic.OTHER_WORK),
        Part(Topic.CONSTRAINTS, 20 if has_too_many_rules else None),
        Part(Topic.TASK_BACKGROUND),
        Part(Topic.RULES_IN_FULL, 0 if has_too_many_rules else 4),
        *(_COURSE if is_in_front else ()),
        Part(Topic.DECISIONS, 2),
        Part(Topic.RULES_IN_FULL, 0 if has_too_many_rules else 12),
        Part(Topic.DECISIONS, 2),
        *(_WORK if matches else request),
        Part(Topic.TASK_NOTES, 3),
        Part(Topic.OTHER_TASKS, 12),
        Part(Topic.OTHER_THREADS),
    ]
    rules = list(map(Part, (Topic.CONSTRAINTS, Topic.RULES_IN_FULL)))
    project = list(map(Part, (Topic.DECISIONS, Topic.TASK_NOTES, Topic.OTHER_TASKS)))
    is_over = thread and thread.state == "finished" and not (is_own or thread.may_be_at_work)
    rest_of_thread = _AFTERMATH if is_over else (*_WORK, *_COURSE, *_HISTORY)
    spare = [
        *rules,
        *([*_HISTORY, *project] if is_in_front else [*project, *rest_of_thread]),
        *map(Part, (Topic.NOTES, Topic.OTHER_TASKS_DETAILS)),
    ]
    return needed + [Part(topic, most, is_spare=True) for topic, most, _ in spare]
