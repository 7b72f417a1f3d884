"""A query as it is ranked: its words, each with the other forms in which the index has it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from heyaira.continuity.search.ranking import MAX_WEIGHT, rarity
from heyaira.continuity.search.terms import terms

# Where this many records have a word as it was asked, another form would not be seen beside them.
COMMON = 200
# How many of a query's words are looked for in other forms, and in how many each.
FORGIVEN = 24
_FORMS, MOST_FORMS = 12, 32

OPENING_CHARACTERS = 300
# The weight that a word gains by coming first. Half of it is left after so many terms.
_OPENING_WEIGHT, _OPENING_HALF = 60, 10
# To come first says something even of a common word, so each counts as this much rarer there.
_OPENING_RARITY = 12


class Word(NamedTuple):
    """It adds to a record's score once: by its own weight or by a form's, times the factor."""

    term: str
    factor: int
    forms: Sequence[str] = ()
    form_factor: int = 0

    def credit(self, weights: Mapping[str, float]) -> float:
        best = self.factor * weights.get(self.term, 0)
        for form in self.forms:
            if form in weights:
                best = max(best, self.form_factor * weights[form])
        return best


def lone_word(term: str, forms: Sequence[str] = ()) -> Word:
    """Rarity cannot change its order. The weakest exact match is above the best form."""
    return Word(term, MAX_WEIGHT + 1, forms[:MOST_FORMS], 1)


def new_forms(asked: Sequence[str], found: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Each word's nearest forms, less those that the query or an earlier word has already."""
    taken, kept = set(asked), {}
    for term, forms in found.items():
        kept[term] = [form for form in forms if form not in taken][:_FORMS]
        taken.update(kept[term])
    return kept


def weigh_words(
    asked: Sequence[str], forms: Mapping[str, list[str]], counts: Mapping[str, int], total: int
) -> list[Word]:
    """Those that some of `total` records have. A form counts for half, at most."""
    words = []
    for term in asked:
        own = counts.get(term, 0)
        if stored := [form for form in forms.get(term, ()) if counts.get(form)]:
            together = rarity(own + sum(counts[form] for form in stored), total)
            factor = max(2, rarity(own, total) if own else together)
            words.append(Word(term, factor, stored, max(1, together // 2)))
        elif own:
            words.append(Word(term, rarity(own, total)))
    return words


def factors(words: Iterable[Word]) -> dict[str, int]:
    """Of every term that can match."""
    return {
        term: word.factor if term == word.term else word.form_factor
        for word in words
        for term in (word.term, *word.forms)
    }


def spellings(words: Iterable[Word]) -> dict[str, str]:
    """Every term that can match, with the asked one that it stands for."""
    return {term: word.term for word in words for term in (word.term, *word.forms)}


def opening_credit(words: Iterable[Word], title: str, opening: str) -> int:
    """What a record gains for having the words early: a text's first words say what it is about."""
    said = terms(opening)
    titled = set(terms(title))
    held = titled.union(said)
    gained = 0.0
    for word in words:
        if word.term in held or not held.isdisjoint(word.forms):
            early = {
                term: 1 if term in titled else _OPENING_HALF / (_OPENING_HALF + said.index(term))
                for term in held.intersection((word.term, *word.forms))
            }
            gained += word.credit(early) * (1 + _OPENING_RARITY / word.factor)
    return int(_OPENING_WEIGHT * gained)
