"""BM25 in integers. A record's score is the sum of rarity * weight over the query's terms.

Lengths are compared with a fixed typical length, not the store's average, so a stored weight
stays valid as the store grows.
"""

from collections import Counter
from math import log

from heyaira.continuity.search.terms import terms

# In terms: a paragraph or two, and a line.
TYPICAL_LENGTH = 100
_TYPICAL_TITLE_LENGTH = 6

# Weights up to _BODY_WEIGHT are for the body alone; those above it are for terms in the title.
MAX_WEIGHT = 255
_BODY_WEIGHT = 180

# BM25's usual parameters: how soon repeats stop counting, and how much length counts against them.
_K1 = 1.2
_B = 0.75


def weights(title: str, body: str, typical_length: int = TYPICAL_LENGTH) -> dict[str, int]:
    """Each term's saturated, length-normalised frequency, from 1 to 255."""
    in_body = _saturated(terms(body), typical_length)
    found = {term: int(_BODY_WEIGHT * share) + 1 for term, share in in_body.items()}
    for term, share in _saturated(terms(title), _TYPICAL_TITLE_LENGTH).items():
        both = (share + in_body.get(term, 0)) / 2
        found[term] = _BODY_WEIGHT + int((MAX_WEIGHT - _BODY_WEIGHT) * both) + 1
    return found


def rarity(matching: int, total: int) -> int:
    """Ten times the inverse document frequency of a term in `matching` of `total` records."""
    return max(1, round(10 * log(1 + (max(total - matching, 0) + 0.5) / (matching + 0.5))))


def _saturated(field: list[str], typical_length: int) -> dict[str, float]:
    """Each term's frequency, mapped to between 0 and 1."""
    damping = _K1 * (1 - _B + _B * len(field) / typical_length)
    return {term: count / (count + damping) for term, count in Counter(field).items()}
