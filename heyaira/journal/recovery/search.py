"""Ranking the journal against a query."""

from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple

from heyaira.continuity.search.conversation import REACH, scores_in_context
from heyaira.continuity.search.ranking import rarity
from heyaira.journal.database import Database
from heyaira.journal.recovery.index import records, weights_of

# The best by their own words are scored again with their neighbours; the rest follow as they are.
_RESCORED = 1_000


class Within(NamedTuple):
    """The records of one thread, by number."""

    messages: Container[int]
    events: Container[int]


def rank(index: Database, terms: Sequence[str], up_to: int, within: Within | None) -> list[int]:
    """Events, best first. Those after `up_to` play no part, so that the order stays as it was."""
    everything = records(index, up_to)
    by_term = {term: weights_of(index, term, up_to) for term in terms}
    rarities = {term: rarity(len(found), len(everything)) for term, found in by_term.items()}
    if within:
        everything = [r for r in everything if r[2] in within.messages or r[0] in within.events]
    # Of a message's revisions, only the last is left.
    event_at = {turn or -event: event for event, turn, _ in everything}
    turn_of = {event: turn for turn, event in event_at.items()}
    scores: Counter[int] = Counter()
    for term, found in by_term.items():
        for event in found.keys() & turn_of.keys():
            scores[event] += rarities[term] * found[event]
    ranking = _best_first(scores)
    best, rest = ranking[:_RESCORED], ranking[_RESCORED:]
    turns = {
        turn_of[event] + step
        for event in best
        if turn_of[event] > 0
        for step in range(-REACH, REACH + 1)
    }
    own = {
        turn_of[event]: {term: found[event] for term, found in by_term.items() if event in found}
        for event in map(event_at.__getitem__, turns & event_at.keys())
    }
    rescored = {event: scores[event] for event in best}
    rescored |= {event_at[turn]: score for turn, score in scores_in_context(own, rarities).items()}
    return _best_first(rescored) + [event for event in rest if event not in rescored]


def _best_first(scores: dict[int, int]) -> list[int]:
    """The newer of two that tie."""
    return sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)
