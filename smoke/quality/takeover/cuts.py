"""Where a thread is cut."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import zip_longest
from random import Random

from smoke.quality.takeover.checks import check_of
from smoke.quality.takeover.events import Call, Event, Prompt, Result
from smoke.quality.takeover.thread import Thread

_MOMENTS = ("after a failing check", "after an edit", "during a call", "after another call")


@dataclass(frozen=True, order=True)
class Cut:
    length: int  # in lines
    moment: str


def choose_cuts(thread: Thread, count: int, random: Random) -> list[Cut]:
    """One at each kind of moment in turn, so that the rare kinds are not drowned."""
    candidates = defaultdict(list)
    prompted = False
    for length, events in enumerate(thread.events_by_line, 1):
        prompted = prompted or any(isinstance(event, Prompt) for event in events)
        if prompted and (moment := next(filter(None, map(_moment, events)), None)):
            candidates[moment].append(Cut(length, moment))
    for cuts in candidates.values():
        random.shuffle(cuts)
    rounds = zip_longest(*(candidates[moment] for moment in _MOMENTS))
    return sorted([cut for cuts in rounds for cut in cuts if cut][:count])


def _moment(event: Event) -> str | None:
    if isinstance(event, Call):
        return "during a call"
    if not isinstance(event, Result) or event.succeeded is None:
        return None
    if (check := check_of(event)) and check.passed is False:
        return "after a failing check"
    return "after an edit" if event.call.edits else "after another call"
