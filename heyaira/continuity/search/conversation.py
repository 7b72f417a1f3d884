"""Ranking within a conversation, where a turn's subject is often named only beside it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from heyaira.continuity.records import Checkpoint, by_category
from heyaira.continuity.search.ranking import weights
from heyaira.continuity.search.words import Word

# Turns that follow each other have consecutive numbers. A session takes its numbers in blocks
# whose ends stay free, so that no message is the neighbour of another session's.
BLOCK = 1000
REACH = 2

# In terms: a few sentences.
_TYPICAL_LENGTH = 40
# More than any 100,000 characters hold. Only megabytes of noise reach it.
_MOST_TERMS = 125_000
# What a turn lends to those before and after it. An answer owes more to its question than the
# question does to the answer.
_LENT = {-2: 0.25, -1: 0.5, 0: 1.0, 1: 0.7, 2: 0.5}
# The parts of a score that come from the session's subject, and from holding the terms oneself.
_SESSION_PART = 0.25
_OWN_PART = 0.25


def message_weights(text: str) -> dict[str, int]:
    return _heaviest(weights("", text, _TYPICAL_LENGTH))


def checkpoint_weights(checkpoint: Checkpoint) -> dict[str, int]:
    """Only what a supplied summary says in its own words: a quotation is found in its message."""
    categories = by_category(checkpoint["summary"]).values()
    own_words = "\n".join(q["text"] for each in categories for q in each if not q["sources"])
    return _heaviest(weights("", own_words))


def _heaviest(found: dict[str, int]) -> dict[str, int]:
    if len(found) <= _MOST_TERMS:
        return found
    kept = sorted(found, key=found.__getitem__, reverse=True)[:_MOST_TERMS]
    return {term: found[term] for term in kept}


def scores_in_context(
    found: Mapping[int, Mapping[str, int]], words: Sequence[Word]
) -> dict[int, int]:
    """A score for each message of `found`, which maps its number to its weights.

    The scale is that of any other record: a message alone that holds every term scores the same.
    """
    credited = {number: _credits(words, own) if own else {} for number, own in found.items()}
    nearby: defaultdict[int, dict[str, float]] = defaultdict(dict)
    sessions: defaultdict[int, dict[str, float]] = defaultdict(dict)
    for number, own in credited.items():
        if own:
            _raise_to(sessions[number // BLOCK], own, 1)
            for step, share in _LENT.items():
                _raise_to(nearby[number + step], own, share)

    subjects = {block: _SESSION_PART * sum(best.values()) for block, best in sessions.items()}
    scores = {
        number: int(
            ((1 - _SESSION_PART) * sum(nearby[number].values()) + subjects.get(number // BLOCK, 0))
            * (1 - _OWN_PART + _OWN_PART * len(own) / len(words))
        )
        for number, own in credited.items()
        if number in nearby
    }
    if len(words) == 1:
        # What others lend must not lift a mere form above the word itself.
        for number, own in credited.items():
            if own and words[0].term not in found[number]:
                scores[number] = int(own[words[0].term])
    return scores


def _credits(words: Sequence[Word], own: Mapping[str, int]) -> dict[str, float]:
    return {word.term: credit for word in words if (credit := word.credit(own))}


def _raise_to(best: dict[str, float], own: Mapping[str, float], share: float) -> None:
    for term, weight in own.items():
        if weight * share > best.get(term, 0):
            best[term] = weight * share
