"""How a checkpoint reads: as cards in a probe, and whole."""

from collections.abc import Iterator
from datetime import datetime
from itertools import zip_longest
from typing import Any, cast

from heyaira.continuity.budget.cards import CATEGORIES, Card
from heyaira.continuity.records import Checkpoint, GitState, Quote
from heyaira.continuity.text import age

# The group of the cards that only add history, for a caller that gives it a share of the budget.
HISTORY = "checkpoint history"

# What a successor needs first: (category, how many of its quotes, tokens for each).
_ESSENTIALS = (
    ("next_steps", 2, 320),
    ("blockers", 2, 80),
    ("goals", 1, 200),
    ("constraints", 1, 300),
    ("progress", 1, 380),
    ("goals", 1, 200),
    ("constraints", 4, 130),
)
# The rest take turns in this order, so that a long list cannot crowd out the others.
_ROTATION = ("next_steps", "blockers", "constraints", "progress", "decisions", "goals")
_HISTORY_TOKENS = 110
_SHOWN_PATHS = 10
_SHOWN_PATH_CHARACTERS = 300
# No quote shows unless the header does, so most of the dirty paths wait for the first quotes.
_HEADER_PATH_CHARACTERS = 30
_FIRST_QUOTES = 2


def checkpoint_cards(checkpoint: Checkpoint, now: datetime, **header: object) -> list[Card]:
    """A card for the result's `checkpoints` list, then those under it, most needed first."""
    fields: dict[str, Any] = {
        "id": checkpoint["id"],
        "session": checkpoint["session"],
        "agent": checkpoint["agent"],
        "machine": checkpoint["machine"],
        "age": age(datetime.fromisoformat(checkpoint["at"]), now),
    }
    if "git" in checkpoint:
        fields |= _git_fields(checkpoint["git"])
    top = Card("checkpoints", fields | header)
    cards: dict[str, Card] = {}
    for category, quote, tokens, group in _by_need(checkpoint):
        said = age(datetime.fromisoformat(quote["at"]), now)
        text = _attributed(quote, said)
        # An open request is both a goal and the next step: it shows once and counts for both.
        card = cards.setdefault(
            text,
            Card(
                category,
                {"text": text},
                parent=top,
                cuttable=("text",),
                allowance=tokens,
                whole_in=checkpoint["id"],
                group=group,
            ),
        )
        if category in CATEGORIES:
            card.covers = (*card.covers, category)
    quotes = list(cards.values())
    unsaved = _unsaved_work(checkpoint["git"], top) if "git" in checkpoint else []
    return [top, *quotes[:_FIRST_QUOTES], *unsaved, *quotes[_FIRST_QUOTES:]]


def checkpoint_totals(checkpoint: Checkpoint) -> dict[str, int]:
    return {category: len(_quotes(checkpoint)[category]) for category in CATEGORIES}


def checkpoint_text(checkpoint: Checkpoint) -> str:
    lines = [
        f"Checkpoint of {checkpoint['agent']} thread {checkpoint['session']}"
        f" on {checkpoint['machine']} at {checkpoint['at']}"
    ]
    if "receipt" in checkpoint:
        lines.append(f"Receipt: {checkpoint['receipt']}")
    if "git" in checkpoint:
        lines += _git_lines(checkpoint["git"])
    for category in ("next_steps", "blockers", "goals", "progress", "constraints", "decisions"):
        if quotes := _quotes(checkpoint)[category]:
            lines += ["", category.replace("_", " ").capitalize() + ":"]
        for quote in quotes:
            sources = f" [{', '.join(quote['sources'])}]" if quote["sources"] else ""
            # Indented, so that no quoted line can pass for a heading or for another quote.
            lines.append("- " + "\n  ".join(_attributed(quote, quote["at"] + sources).splitlines()))
    return "\n".join(lines)


def _by_need(checkpoint: Checkpoint) -> Iterator[tuple[str, Quote, int, str]]:
    waiting = {category: iter(quotes) for category, quotes in _quotes(checkpoint).items()}
    for category, count, tokens in _ESSENTIALS:
        for _, quote in zip(range(count), waiting[category], strict=False):
            yield category, quote, tokens, ""
    for one_of_each in zip_longest(*(waiting[category] for category in _ROTATION)):
        for category, further in zip(_ROTATION, one_of_each, strict=True):
            if further:
                yield category, further, _HISTORY_TOKENS, HISTORY


def _attributed(quote: Quote, when: str) -> str:
    label = f" ({quote['label']})" if "label" in quote else ""
    return f"{quote['by']} {when}{label}: {quote['text']}"


def _git_fields(git: GitState) -> dict[str, Any]:
    fields: dict[str, Any] = {"branch": git["branch"]} if git["branch"] else {}
    if git["commit"]:
        fields |= {"commit": git["commit"], "pushed": git["pushed"]}
    fields["dirty_paths"] = _first_paths(git, _HEADER_PATH_CHARACTERS)
    if git["dirty_total"] > len(fields["dirty_paths"]):
        fields["dirty_total"] = git["dirty_total"]
    return fields


def _unsaved_work(git: GitState, top: Card) -> list[Card]:
    """What a fetch would not bring, and where it lies."""
    cards = []
    if (paths := _first_paths(git, _SHOWN_PATH_CHARACTERS)) != top.fields["dirty_paths"]:
        cards.append(Card(None, {"dirty_paths": paths}, parent=top))
    if git["dirty_total"] or (git["commit"] and not git["pushed"]):
        cards.append(Card(None, {"work_tree": git["work_tree"]}, parent=top))
    return cards


def _first_paths(git: GitState, characters: int) -> list[str]:
    paths = git["dirty_paths"][:_SHOWN_PATHS]
    while sum(map(len, paths)) > characters:
        paths.pop()
    return paths


def _git_lines(git: GitState) -> list[str]:
    repository = f" ({git['repository']})" if git["repository"] else ""
    pushed = "pushed" if git["pushed"] else "not pushed"
    more = git["dirty_total"] - len(git["dirty_paths"])
    paths = git["dirty_paths"] + ([f"and {more} more"] if more else [])
    return [
        f"Work tree: {git['work_tree']}{repository}",
        f"Branch: {git['branch'] or 'none (detached)'}",
        f"Commit: {git['commit']}, {pushed}" if git["commit"] else "Commit: none yet",
        f"Uncommitted: {', '.join(paths) or 'nothing'}",
    ]


def _quotes(checkpoint: Checkpoint) -> dict[str, list[Quote]]:
    return cast("dict[str, list[Quote]]", checkpoint["summary"])
