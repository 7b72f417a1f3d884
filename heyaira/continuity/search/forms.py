"""Other forms of a word: shorter, longer, or with another ending.

They are looked for when a query is made, among the terms that the index has. So nothing more is
stored, and a text's language need not be known. Everything here is in terms, as `terms` gives them:
without accents, and stemmed as English.
"""

import re
from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from heyaira.continuity.search.languages import (
    AFTER_THREE_LETTERS,
    ARTICLES,
    CLIPPED,
    DOUBTFUL_PARTICLES,
    ENDINGS,
    PARTICLES,
    WHOLE_WORDS,
)
from heyaira.continuity.search.terms import is_unspaced, query_terms, terms

# Fewer letters in common are chance, unless a known ending is all that follows them.
_SHARED = 4
_SHORTEST_STEM = 3
_LONGEST_ENDING = 7
_ANY_LANGUAGE = frozenset(ENDINGS)
_SAME = CLIPPED | {whole: short for short, whole in CLIPPED.items()}
# German and Dutch verbs change at the front too: speichern, gespeichert.
_PARTICIPLE = re.compile("ge([a-z]{3,}?)(?:en|et|t|d)")
_INFINITIVE = re.compile("([a-z]{3,}?)(?:en|(?<=e[lr])n)")
_NOT_A_LETTER = re.compile(r"[\d_.+#-]")


class Lookup(NamedTuple):
    """Where an index may have a term's forms: among those with a prefix, and a few more."""

    term: str
    prefix: str | None
    others: tuple[str, ...]

    def forms_among(self, stored: Iterable[str]) -> list[str]:
        """The nearest first."""
        found = [
            each
            for each in stored
            if each in self.others
            or (self.prefix and each.startswith(self.prefix) and is_form(self.term, each))
        ]
        return sorted(found, key=lambda form: (_distance(self.term, form), form))


def lookups(asked: Collection[str]) -> list[Lookup]:
    """For those of a query's terms that can have other forms."""
    # Korean is indexed by pairs of syllables, so only the query tells where a word begins.
    inner = {term[1] for term in asked if len(term) == 2 and is_unspaced(term)}
    found = (_lookup(term) for term in asked if term[0] not in inner)
    return [each for each in found if each.prefix or each.others]


def spellings_in(text: str, query: str) -> dict[str, str]:
    """The query's terms, and the forms of them that one text has, as `excerpt` takes them."""
    asked, stored = query_terms(query), set(terms(text))
    forms = {form: each.term for each in lookups(asked) for form in each.forms_among(stored)}
    return forms | {term: term for term in asked}


@lru_cache(maxsize=20_000)
def is_form(term: str, other: str) -> bool:
    """Whether one is short for the other, or they differ only in their endings."""
    shared = _shared(term, other)
    if term == other or shared < _SHORTEST_STEM or not (_is_word(term) and _is_word(other)):
        return False
    short = min(term, other, key=len)
    if shared == len(short) >= _SHARED and short not in WHOLE_WORDS:
        return True
    return _differ_in_ending(term, other, shared)


@lru_cache(maxsize=10_000)
def _lookup(term: str) -> Lookup:
    if not _is_word(term):
        return Lookup(term, None, _with_other_particles(term))
    lengths = range(_SHORTEST_STEM, len(term) + 1)
    prefix = next((term[:n] for n in lengths if _languages(term, n)), None)
    others = [term[:n] for n in lengths if is_form(term, term[:n])]
    if term in _SAME:
        others.append(_SAME[term])
    if participle := _PARTICIPLE.fullmatch(term):
        others += [participle[1] + ending for ending in ("en", "n", "t")]
    elif infinitive := _INFINITIVE.fullmatch(term):
        others += [f"ge{infinitive[1]}{ending}" for ending in ("en", "et", "t", "d")]
    for script, article in ARTICLES.items():
        if re.match(script, term) and len(bare := term.removeprefix(article)) >= _SHORTEST_STEM:
            others.append(article + term if bare == term else bare)
    return Lookup(term, prefix, tuple(others))


def _with_other_particles(term: str) -> tuple[str, ...]:
    """For a Korean word of one syllable. A longer one shares a pair with its other forms."""
    if len(term) != 2 or not is_unspaced(term):
        return ()
    if term[1] in PARTICLES:
        return (term[0],)
    return tuple(term[0] + each for each in PARTICLES if term[1] in DOUBTFUL_PARTICLES)


@lru_cache(maxsize=10_000)
def _distance(term: str, form: str) -> int:
    if form == _SAME.get(term):
        return 0
    shared = _shared(term, form)
    letters = len(term) + len(form) - 2 * shared
    return letters if _differ_in_ending(term, form, shared) else letters + _LONGEST_ENDING


def _shared(term: str, other: str) -> int:
    pairs = enumerate(zip(term, other, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(term), len(other)))


def _differ_in_ending(term: str, other: str, shared: int) -> bool:
    # Two endings may begin alike.
    stems = range(max(_SHORTEST_STEM, shared - 3), shared + 1)
    return any(_languages(term, n) & _languages(other, n) for n in stems)


def _languages(term: str, n: int) -> frozenset[str]:
    """Those in which the term may be a stem of `n` letters and an ending."""
    rest = term[n:]
    if not rest:
        return _ANY_LANGUAGE
    if len(rest) > _LONGEST_ENDING or term in WHOLE_WORDS:
        return frozenset()
    if n < _SHARED and term.isascii() and not _pattern(AFTER_THREE_LETTERS).fullmatch(rest):
        return frozenset()
    return _with_ending(rest)


@lru_cache(maxsize=10_000)
def _with_ending(ending: str) -> frozenset[str]:
    return frozenset(name for name, known in ENDINGS.items() if _pattern(known).fullmatch(ending))


@cache
def _pattern(choices: str) -> re.Pattern[str]:
    return re.compile("|".join(choices.split()))


def _is_word(term: str) -> bool:
    return not _NOT_A_LETTER.search(term) and not is_unspaced(term)
