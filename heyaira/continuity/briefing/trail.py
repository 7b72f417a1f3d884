"""A thread's last steps in words, each with its outcome. Only the journal has them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from heyaira.continuity.briefing.quoting import names, quote
from heyaira.continuity.checkpoints.prose import plain
from heyaira.continuity.checkpoints.turns import Happening, Turn
from heyaira.continuity.steps import Step

_STEPS = 80
_CHECKS = 6
_LOOK_BYTES = 180
_ROUTINE = ("edit", "look", "plan")
_EDITS = {
    "done": "edited {}",
    "failed": "FAILED to edit {}, so that is not applied",
    "refused": "was refused the edit of {}, so that is not applied",
    "begun": "began to edit {}: no result, so it may or may not be applied",
    "interrupted": "began to edit {}: interrupted, so it may or may not be applied",
}
_ENDS = {
    "done": "ok",
    "failed": "FAILED",
    "refused": "refused, so it did not run",
    "begun": "begun, no result",
    "interrupted": "interrupted",
}


@dataclass(frozen=True)
class Trail:
    # The last turn's, oldest first. Alike steps that follow each other and went well are one.
    steps: Sequence[Sequence[Happening]] = ()
    # The last check, then the latest runs of other checks for the same request.
    checks: Sequence[Step] = ()


def trail_of(turns: Sequence[Turn], work_tree: str) -> Trail:
    turn = turns[-1]
    begins = turn.happenings.index(turn.requests[0]) + 1 if turn.requests else 0
    happenings = [
        _within(work_tree, one) if one["kind"] == "step" else one
        for one in turn.happenings[begins:]
        if one is not turn.answer
    ]
    checks = [step for step in turn.steps if "check" in step]
    checks = checks or [step for one in turns for step in one.steps if "check" in step][-1:]
    latest: dict[str, Step] = {}
    for step in reversed(checks):
        step = _within(work_tree, step)
        latest.setdefault(step["subject"], step)
    groups = [list(group) for _, group in groupby(happenings, key=_likeness)]
    return Trail(groups[-_STEPS:], list(latest.values())[:_CHECKS])


def _within(work_tree: str, step: Step) -> Step:
    """Without the words that only name the work tree, so that a short line reaches the command."""
    going_there = rf"""^cd ["']?{re.escape(work_tree)}/?["']?\s*(&&|;|\n)\s*"""
    subject = re.sub(going_there, "", step["subject"])
    return {**step, "subject": subject.replace(f"{work_tree}/", "") if work_tree else subject}


def _likeness(one: Happening) -> str:
    if one["kind"] == "step" and one["result"] == "done" and one["action"] in _ROUTINE:
        return one["action"]
    return one["id"]


def tell(group: Sequence[Happening], limit: int, *, with_lines: bool = True) -> str:
    """In about `limit` bytes, and as many again for what a failure printed."""
    last = group[-1]
    if last["kind"] == "message":
        if last["role"] == "user":
            return f"the user said {quote(last['text'], 100)}"
        if last.get("is_plan"):
            return "put its plan to the user"
        return f"said {quote(plain(last['text']), limit * 2)}"
    steps = [one for one in group if one["kind"] == "step"]
    printed = "\n".join(last.get("lines", ())) if with_lines and _went_wrong(last) else ""
    return _deed(steps, limit) + (f": {quote(printed, limit)}" if printed else "")


def outcome(step: Step) -> str:
    check, status = step.get("check"), step.get("exit_status")
    told = _ENDS[step["result"]]
    if check and step["result"] in ("done", "failed"):
        told = verdict(check["passed"])
    elif (step["action"], step["result"], status) == ("run", "done", None):
        told = verdict(None)
    return f"{told} (exit {status})" if status else told


def verdict(passed: bool | None) -> str:
    return {True: "passed", False: "FAILED", None: "outcome not known"}[passed]


def _went_wrong(step: Step) -> bool:
    return step["result"] != "done" or ("check" in step and not step["check"]["passed"])


def _deed(steps: Sequence[Step], limit: int) -> str:
    step = steps[-1]
    match step["action"]:
        case "edit":
            paths = list(dict.fromkeys(path for one in steps for path in one.get("paths", ())))
            told = _EDITS[step["result"]].format(names(paths, limit * 2) or "a file")
            return f"{told} ({len(steps)} edits)" if len(steps) > 1 else told
        case "stop":
            return f"was stopped: {quote(step['subject'], limit)}"
        case "plan" if step["result"] == "done":
            return "updated its plan"
        case "look" if step["result"] == "done":
            looked_at = "; ".join(dict.fromkeys(one["subject"] for one in steps))
            return f"looked: {quote(looked_at, min(limit, _LOOK_BYTES))}"
    verb = "ran" if step["action"] == "run" else "used"
    purpose = f" to {quote(step['purpose'], 100)}" if "purpose" in step else ""
    return ", ".join(
        [f"{verb} {quote(step['subject'], limit)}{purpose}: {outcome(step)}", *_effects(step)]
    )


def _effects(step: Step) -> Iterator[str]:
    if step.get("paths") and step["result"] == "done":
        yield f"changed {names(step['paths'], 200)}"
    if step.get("commits"):
        yield "committed"
    if step.get("pushed"):
        yield "pushed"
