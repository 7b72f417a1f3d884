"""What a successor needs from a thread that has stopped."""

import posixpath
from dataclasses import dataclass
from enum import StrEnum

from smoke.quality.takeover.checks import Check, check_of
from smoke.quality.takeover.events import Answer, Event, Plan, Prompt, Result
from smoke.quality.takeover.thread import Thread


class Kind(StrEnum):
    REQUEST = "request"
    PLAN_ITEM = "open plan items"
    TURN_FILE = "files edited in the turn"
    CHECK = "last check"
    FAILING_TEST = "failing tests"
    ANSWER = "answers in dialogs"
    THREAD_FILE = "files edited in the thread"


@dataclass(frozen=True)
class Fact:
    kind: Kind
    value: str | Check


def needed_facts(thread: Thread) -> list[Fact]:
    events = thread.events()
    turn_start = max(at for at, event in enumerate(events) if isinstance(event, Prompt))
    plans = [event for event in events if isinstance(event, Plan)]
    checks = [check for e in events if isinstance(e, Result) and (check := check_of(e))]
    last_check = [check for check in checks[-1:] if check.passed is not None]
    values = {
        Kind.REQUEST: [events[turn_start].text],
        Kind.PLAN_ITEM: plans[-1].open_items if plans else [],
        Kind.TURN_FILE: _edited(events[turn_start:], thread.folder),
        Kind.CHECK: last_check,
        Kind.FAILING_TEST: [test for check in last_check for test in check.failing_tests],
        Kind.ANSWER: [event.text for event in events if isinstance(event, Answer)],
        Kind.THREAD_FILE: _edited(events, thread.folder),
    }
    return [Fact(kind, value) for kind in Kind for value in values[kind]]


def _edited(events: list[Event], folder: str) -> list[str]:
    """The repository's files whose edit was applied, relative to it."""
    paths = {
        posixpath.relpath(posixpath.join(folder, path), folder)
        for event in events
        if isinstance(event, Result) and event.succeeded
        for path in event.call.edits
    }
    return sorted(path for path in paths if not path.startswith("../"))
