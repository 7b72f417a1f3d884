"""Where each quote of a checkpoint belongs in a briefing."""

from collections import defaultdict

from heyaira.continuity.briefing.order import Topic
from heyaira.continuity.checkpoints import quotes as label
from heyaira.continuity.records import Checkpoint, Quote, by_category

_BY_CATEGORY = {
    "next_steps": Topic.REQUEST,
    "blockers": Topic.STATE,
    "goals": Topic.EARLIER_REQUESTS,
    "constraints": Topic.ORDERS,
    "decisions": Topic.CHOICES,
    "progress": Topic.STEPS,
}
_OF_THE_LAST_TURN = (
    label.LAST_ANSWERED,
    label.ADDED,
    label.AFTER_A_STOP,
    label.DIALOG,
    label.TAKEN_UP,
)
_CONTEXT = (
    label.LAST_ANSWER,
    label.LAST_WORDS,
    label.FIRST_ANSWER,
    label.PROPOSED,
    label.PLAN,
    label.BEFORE_REQUEST,
    label.EARLIER_PLAN,
)


def quotes_by_topic(checkpoint: Checkpoint) -> defaultdict[Topic, list[Quote]]:
    """Each quote once, though an open request is both a goal and the next step."""
    found: defaultdict[Topic, list[Quote]] = defaultdict(list)
    placed: list[Quote] = []
    for category, topic in _BY_CATEGORY.items():
        for quote in by_category(checkpoint["summary"])[category]:
            if quote not in placed:
                placed.append(quote)
                found[_by_label(category, quote.get("label", "")) or topic].append(quote)
    found[Topic.CONTEXT].sort(key=lambda quote: _CONTEXT.index(quote["label"]))
    return found


def _by_label(category: str, name: str) -> Topic | None:
    if name in _CONTEXT:
        return Topic.CONTEXT
    if name == label.EARLIER_ANSWER:
        return Topic.EARLIER_ANSWERS
    return Topic.REQUEST if category == "goals" and name in _OF_THE_LAST_TURN else None
