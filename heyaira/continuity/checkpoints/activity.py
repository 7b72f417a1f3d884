"""What a thread did, as far as a checkpoint may tell it: no command, and no line of output."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from heyaira.continuity.checkpoints.prose import clip
from heyaira.continuity.checkpoints.turns import Turn
from heyaira.continuity.records import Activity, Changes, LastCheck
from heyaira.continuity.steps import PlanItem, Step
from heyaira.continuity.text import first_within

_PATHS = 60
_COMMITS = 10
_PLAN_ITEMS = 30
_FAILING = 20
_LINE_BYTES = 300
_EARLIER_BYTES = 8_000


def activity_of(turns: Sequence[Turn]) -> Activity | None:
    """None for a thread that has only talked."""
    steps, latest = [step for turn in turns for step in turn.steps], turns[-1].steps
    if not steps:
        return None
    earlier = (_changes(turn) for turn in reversed(turns[:-1]))
    last_edits = {path: step for step in latest for path in step.get("paths", ())}
    since_plan = takewhile(lambda step: "plan" not in step, reversed(steps))
    activity = Activity(
        plan=_plan(steps),
        plan_is_earlier=not any("plan" in step for step in latest),
        edits_since_plan=sum("paths" in step and _applied(step) for step in since_plan),
        changes=_changes(turns[-1]),
        unapplied=[path for path, step in last_edits.items() if not _applied(step)][-_PATHS:],
        earlier=first_within(filter(has_changes, earlier), _EARLIER_BYTES),
    )
    if check := _last_check(steps, len(steps) - len(latest)):
        activity["check"] = check
    if (last := turns[-1].happenings[-1])["kind"] == "step" and last["action"] == "stop":
        activity["stopped"] = clip(last["subject"], _LINE_BYTES)
    return activity


def has_changes(changes: Changes) -> bool:
    return bool(changes["edited"] or changes["commits"] or changes["pushed"])


def open_items(activity: Activity) -> list[PlanItem]:
    return [item for item in activity["plan"] if item["status"] != "completed"]


def _changes(turn: Turn) -> Changes:
    steps, requests = turn.steps, turn.requests
    edited, commits, pushed = edited_by(steps), [], False
    for step in steps:
        commits += step.get("commits", [])
        pushed = step.get("pushed", pushed and not step.get("commits"))
    return Changes(
        request=requests[0]["id"] if requests else None,
        edited=edited[:_PATHS],
        edited_total=len(edited),
        commits=commits[-_COMMITS:],
        pushed=pushed,
    )


def edited_by(steps: Sequence[Step]) -> list[str]:
    """The last one first."""
    applied = filter(_applied, reversed(steps))
    return list(dict.fromkeys(path for step in applied for path in step.get("paths", ())))


def _applied(step: Step) -> bool:
    # A command that writes a file and then runs a failing test has still written the file.
    return step["result"] == "done" or (step["action"], step["result"]) == ("run", "failed")


def _plan(steps: Iterable[Step]) -> list[PlanItem]:
    items: dict[str, PlanItem] = {}
    for step in steps:
        if "plan" not in step or step["result"] in ("failed", "refused"):
            continue
        is_over = all(item["status"] == "completed" for item in items.values())
        if step.get("replaces_plan") or (is_over and items.keys().isdisjoint(_keys(step))):
            items = {}
        for change in step["plan"]:
            before = items.get(change["key"], PlanItem(key="", text="", status="pending"))
            status = before["status"] if change["status"] == "unchanged" else change["status"]
            text = clip(change["text"], _LINE_BYTES) or before["text"]
            items[change["key"]] = PlanItem(key="", text=text, status=status)
            if status == "dropped" or not text:
                del items[change["key"]]
    # The open items are the ones to keep.
    kept = sorted(items, key=lambda key: items[key]["status"] == "completed")[:_PLAN_ITEMS]
    return [item for key, item in items.items() if key in kept]


def _keys(step: Step) -> list[str]:
    return [item["key"] for item in step["plan"]]


def _last_check(steps: Sequence[Step], latest_from: int) -> LastCheck | None:
    for number in reversed(range(len(steps))):
        if check := steps[number].get("check"):
            return LastCheck(
                program=check["program"],
                passed=check["passed"],
                failing=check["failing"][:_FAILING],
                edited_since=edited_by(steps[number + 1 :])[:_PATHS],
                is_earlier=number < latest_from,
            )
    return None
