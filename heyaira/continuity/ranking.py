"""BM25 in integers. A record's score is the sum of rarity * weight over the query's terms."""

from collections import Counter
from math import log

from heyaira.continuity.terms import terms

TYPICAL_LENGTH = 80
MAX_WEIGHT = 255
_K1 = 1.2
_B = 0.75
_TITLE_BOOST = 3


def weights(title: str, body: str, typical_length: int = TYPICAL_LENGTH) -> dict[str, int]:
    """Each term's saturated, length-normalised frequency, from 1 to 255."""
    body_terms = terms(body)
    norm = 1 - _B + _B * len(body_terms) / typical_length
    frequencies = {term: count / norm for term, count in Counter(body_terms).items()}
    for term in set(terms(title)):
        frequencies[term] = frequencies.get(term, 0) + _TITLE_BOOST
    return {term: round(MAX_WEIGHT * f / (f + _K1)) or 1 for term, f in frequencies.items()}


def rarity(matching: int, total: int) -> int:
    """Ten times the inverse document frequency of a term that `matching` of `total` records hold."""
    return max(1, round(10 * log(1 + (max(total - matching, 0) + 0.5) / (matching + 0.5))))
