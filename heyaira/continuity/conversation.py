"""Ranking within a conversation, where a turn's subject is often named only beside it."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from heyaira.continuity.ranking import weights

# In terms: a few sentences.
_TYPICAL_LENGTH = 40
# How many turns on either side lend a message their terms, and what each step away keeps.
REACH = 2
_DISCOUNT = 0.6


def message_weights(text: str) -> dict[str, int]:
    return weights("", text, _TYPICAL_LENGTH)


def scores_in_context(
    found: Mapping[int, Mapping[str, int]], rarities: Mapping[str, int]
) -> dict[int, int]:
    """A score for each message of `found`, which maps its number to its weights.

    Turns that follow each other have consecutive numbers, and no others are within REACH.
    """
    credit: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for number, own in found.items():
        for step in range(-REACH, REACH + 1):
            if number + step in found:
                best = credit[number + step]
                for term, weight in own.items():
                    best[term] = max(best[term], int(weight * _DISCOUNT ** abs(step)))
    return {
        number: sum(rarities[term] * weight for term, weight in credited.items())
        for number, credited in credit.items()
    }
