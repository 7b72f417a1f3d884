"""A thread as the cards of a probe's JSON result."""

from datetime import datetime
from typing import Any

from heyaira.continuity import ids
from heyaira.continuity.briefing.order import Topic
from heyaira.continuity.briefing.situation import Thread
from heyaira.continuity.budget.cards import CATEGORIES, Card
from heyaira.continuity.budget.sizes import present
from heyaira.continuity.checkpoints.whole import attributed
from heyaira.continuity.records import GitState, by_category
from heyaira.continuity.text import age

# Each category's topic, and the tokens for its first quotes.
_QUOTES = {
    "next_steps": (Topic.REQUEST, (320, 320)),
    "blockers": (Topic.STATE, (80, 80)),
    "goals": (Topic.EARLIER_REQUESTS, (200, 200)),
    "constraints": (Topic.ORDERS, (300, 130, 130, 130, 130)),
    "progress": (Topic.PROGRESS, (380,)),
    "decisions": (Topic.CHOICES, ()),
}
_LATER_TOKENS = 110
_SHOWN_PATHS = 10
_SHOWN_PATH_CHARACTERS = 300
# No quote shows unless the header does, so most of the dirty paths wait for the first quotes.
_HEADER_PATH_CHARACTERS = 30


def thread_cards(thread: Thread, now: datetime, **header: object) -> dict[Topic, list[Card]]:
    """The card of `Topic.THREAD` is the one for the result's `checkpoints` list."""
    checkpoint, git = thread.checkpoint, thread.checkpoint.get("git")
    fields = present(
        id=checkpoint["id"],
        session=thread.session,
        agent=checkpoint["agent"],
        machine=checkpoint["machine"],
        age=age(thread.at, now),
        author=thread.author,
        task_id=ids.format_id(ids.TASK, thread.task),
    )
    fields |= (_git_fields(git) if git else {}) | (header or {"match": thread.match})
    top = Card(section="checkpoints", fields=fields, group="thread")
    pieces: dict[Topic, list[Card]] = {topic: [] for topic, _ in _QUOTES.values()}
    pieces |= {Topic.THREAD: [top], Topic.STATE: _unsaved_work(git, top) if git else []}
    cards: dict[str, Card] = {}
    for category, (topic, allowances) in _QUOTES.items():
        tokens = iter(allowances)
        for quote in by_category(checkpoint["summary"])[category]:
            text = attributed(quote, age(datetime.fromisoformat(quote["at"]), now))
            # An open request is both a goal and the next step: it shows once and counts for both.
            if text not in cards:
                cards[text] = Card(
                    section=category,
                    fields={"text": text},
                    parent=top,
                    cuttable=("text",),
                    allowance=next(tokens, _LATER_TOKENS),
                    whole_in=checkpoint["id"],
                    group="thread",
                )
                pieces[topic].append(cards[text])
            if category in CATEGORIES:
                cards[text].covers = (*cards[text].covers, category)
    return pieces


def _git_fields(git: GitState) -> dict[str, Any]:
    fields = present(branch=git["branch"])
    if git["commit"]:
        fields |= {"commit": git["commit"], "pushed": git["pushed"]}
    fields["dirty_paths"] = _first_paths(git, _HEADER_PATH_CHARACTERS)
    if git["dirty_total"] > len(fields["dirty_paths"]):
        fields["dirty_total"] = git["dirty_total"]
    return fields


def _unsaved_work(git: GitState, top: Card) -> list[Card]:
    """What a fetch would not bring, and where it lies."""
    found: list[dict[str, Any]] = []
    if (paths := _first_paths(git, _SHOWN_PATH_CHARACTERS)) != top.fields["dirty_paths"]:
        found.append({"dirty_paths": paths})
    if git["dirty_total"] or (git["commit"] and not git["pushed"]):
        found.append({"work_tree": git["work_tree"]})
    return [Card(fields=fields, parent=top, group="thread") for fields in found]


def _first_paths(git: GitState, characters: int) -> list[str]:
    paths = git["dirty_paths"][:_SHOWN_PATHS]
    while sum(map(len, paths)) > characters:
        paths.pop()
    return paths
