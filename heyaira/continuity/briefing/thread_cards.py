"""A thread as the cards of a probe's JSON result."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from heyaira.continuity import ids
from heyaira.continuity.briefing.order import Topic
from heyaira.continuity.briefing.said import quotes_by_topic
from heyaira.continuity.briefing.situation import LocalThread, Thread
from heyaira.continuity.briefing.trail import Trail, tell
from heyaira.continuity.budget.cards import CATEGORIES, Card
from heyaira.continuity.budget.sizes import present
from heyaira.continuity.checkpoints.activity import open_items
from heyaira.continuity.checkpoints.prose import clip
from heyaira.continuity.checkpoints.whole import attributed
from heyaira.continuity.records import Activity, Checkpoint, GitState, Quote, by_category
from heyaira.continuity.text import age, first_within

# The tokens for the first quotes of a topic.
_ALLOWANCES = {
    Topic.REQUEST: (320, 200, 200),
    Topic.CONTEXT: (300,),
    Topic.STEPS: (200,),
    Topic.ORDERS: (300, 130, 130),
    Topic.EARLIER_REQUESTS: (200, 200),
}
_LATER_TOKENS = 110
_LIST_BYTES = 600
_SHOWN_PATHS = 10
_SHOWN_PATH_CHARACTERS = 300
# No quote shows unless the header does, so most of the dirty paths wait for the first quotes.
_HEADER_PATH_CHARACTERS = 30


def thread_cards(
    thread: Thread, now: datetime, header: dict[str, str] | None = None
) -> dict[Topic, list[Card]]:
    """The card of `Topic.THREAD` is the one for the result's `checkpoints` list."""
    checkpoint, git = thread.checkpoint, thread.checkpoint.get("git")
    fields = present(
        id=checkpoint["id"],
        session=thread.session,
        agent=checkpoint["agent"],
        machine=checkpoint["machine"],
        age=age(thread.at, now),
        state=thread.state,
        author=thread.author,
        task_id=ids.format_id(ids.TASK, thread.task),
    )
    fields |= (_git_fields(git) if git else {}) | (header or {"match": thread.match})
    top = Card(section="checkpoints", fields=fields, group="thread")
    pieces: defaultdict[Topic, list[Card]] = defaultdict(list, {Topic.THREAD: [top]})

    def add(topic: Topic, fields: dict[str, Any], **more: Any) -> None:
        more.setdefault("allowance", _LATER_TOKENS)
        card = Card(fields=fields, parent=top, group="thread", whole_in=checkpoint["id"], **more)
        pieces[topic].append(card)

    trail = thread.trail if isinstance(thread, LocalThread) else Trail()
    categories = _categories(checkpoint)
    for topic, quotes in quotes_by_topic(checkpoint).items():
        tokens = iter(_ALLOWANCES.get(topic, ()))
        for quote in () if topic is Topic.STEPS and trail.steps else quotes:
            text = attributed(quote, age(datetime.fromisoformat(quote["at"]), now))
            held_in = [name for name, each in categories if quote in each]
            add(
                topic,
                {"text": text},
                section=held_in[0],
                covers=[name for name in held_in if name in CATEGORIES],
                cuttable=["text"],
                allowance=next(tokens, _LATER_TOKENS),
            )
    if activity := checkpoint.get("activity"):
        for item in open_items(activity):
            shown = {"text": item["text"], "status": item["status"]}
            add(Topic.PLAN, shown, section="plan", cuttable=["text"])
        for topic, found in _deeds(activity, trail):
            add(
                topic,
                found,
                cuttable=[key for key in found if key == "check_output"],
                allowance=200,
            )
    for found in _unsaved_work(git, top) if git else ():
        add(Topic.STATE, found)
    for group in reversed(trail.steps):
        step = {"text": tell(group, 300)}
        add(Topic.STEPS, step, section="last_steps", cuttable=["text"], goes_first=True)
    return pieces


def _categories(checkpoint: Checkpoint) -> list[tuple[str, list[Quote]]]:
    """An open request shows as the next step, and counts as a goal too."""
    return sorted(by_category(checkpoint["summary"]).items(), key=lambda c: c[0] != "next_steps")


def _deeds(activity: Activity, trail: Trail) -> Iterator[tuple[Topic, dict[str, Any]]]:
    changes = activity["changes"]
    edited = first_within(changes["edited"], _LIST_BYTES)
    total = changes["edited_total"] if changes["edited_total"] > len(edited) else None
    for found in (
        present(stopped=activity.get("stopped"), edited=edited, edited_total=total),
        present(unapplied=first_within(activity["unapplied"], _LIST_BYTES)),
        present(commits=first_within(reversed(changes["commits"]), _LIST_BYTES)),
    ):
        if found:
            yield Topic.STATE, found
    if check := activity.get("check"):
        step = trail.checks[0] if trail.checks else None
        shown = {"program": check["program"], "passed": check["passed"]} | present(
            command=step and clip(step["subject"], 300),
            failing=first_within(check["failing"], _LIST_BYTES),
            edited_since=first_within(check["edited_since"], _LIST_BYTES // 2),
            before_the_request=check["is_earlier"] or None,
        )
        yield Topic.CHECK, {"last_check": shown}
        if step and step.get("lines"):
            yield Topic.CHECK, {"check_output": "\n".join(step["lines"])}
    earlier = dict.fromkeys(path for one in activity["earlier"] for path in one["edited"])
    if paths := first_within((path for path in earlier if path not in edited), _LIST_BYTES):
        yield Topic.BACKGROUND, {"edited_earlier": paths}


def _git_fields(git: GitState) -> dict[str, Any]:
    fields = present(branch=git["branch"])
    if git["commit"]:
        fields |= {"commit": git["commit"], "pushed": git["pushed"]}
    fields["dirty_paths"] = _first_paths(git, _HEADER_PATH_CHARACTERS)
    if git["dirty_total"] > len(fields["dirty_paths"]):
        fields["dirty_total"] = git["dirty_total"]
    return fields


def _unsaved_work(git: GitState, top: Card) -> list[dict[str, Any]]:
    """What a fetch would not bring, and where it lies."""
    found: list[dict[str, Any]] = []
    if (paths := _first_paths(git, _SHOWN_PATH_CHARACTERS)) != top.fields["dirty_paths"]:
        found.append({"dirty_paths": paths})
    if git["dirty_total"] or (git["commit"] and git["pushed"] is False):
        found.append({"work_tree": git["work_tree"]})
    return found


def _first_paths(git: GitState, characters: int) -> list[str]:
    paths = git["dirty_paths"][:_SHOWN_PATHS]
    while sum(map(len, paths)) > characters:
        paths.pop()
    return paths
