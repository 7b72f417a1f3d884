"""The part of a text that shows why it matched."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

from heyaira.continuity.search.terms import chunk_terms, fold

# A long text is tokenized only in its most promising passages.
_PASSAGE = 1_000
_PASSAGES_COMPARED = 3
# How far a cut may move to reach a space.
_LONGEST_WORD = 30
_NON_ASCII_LETTER = "[\xad-\u1fff\u2c00-\U0001efff\U00020000-\U0003ffff]"  # Slow to compile.

_Match = tuple[int, str]  # Where it starts, and the term that was asked.


def excerpt(text: str, wanted: Mapping[str, str], width: int = 240) -> str:
    """At most `width` characters around the best cluster of a query's `spellings`, cut with `…`."""
    if len(text) <= width:
        return text
    room = max(1, width - 2)
    reach = room * 3 // 4
    cluster = _place(text, wanted, reach) if wanted else []
    first, last = (cluster[0][0], cluster[-1][0]) if cluster else (0, 0)
    start = max(0, min(first - (reach - (last - first)) // 2, len(text) - room))
    if start:
        spaces = _spaces(text[start - 1 : min(first, start + _LONGEST_WORD)])
        start += max(0, spaces.find(" "))
    end = start + room
    if end < len(text):
        earliest = max(last + 1, end - _LONGEST_WORD)
        space = _spaces(text[earliest : end + 1]).rfind(" ")
        end = earliest + space if space >= 0 else end
    return ("…" if start else "") + text[start:end].strip() + ("…" if end < len(text) else "")


def _spaces(text: str) -> str:
    return text.replace("\n", " ").replace("\t", " ")


def _place(text: str, wanted: Mapping[str, str], reach: int) -> list[_Match]:
    """Another form of a word is shown only where that brings more of the words together."""
    words = {word: word for word in wanted.values()}
    exact = _best_cluster(text, words, reach)
    if len(wanted) > len(words) > _variety(exact):
        letters = _letters(text)
        forms = {t: word for t, word in wanted.items() if t != word and _spelling(t) in letters}
        if forms:
            return max(exact, _best_cluster(text, words | forms, reach), key=_variety)
    return exact


def _best_cluster(text: str, wanted: Mapping[str, str], reach: int) -> list[_Match]:
    if len(wanted) == 1 and (at := _first_spelled(text, *wanted)) is not None:
        return [(at, word) for word in wanted.values()]
    if len(text) <= 2 * _PASSAGE:
        return _densest(_matches(text, 0, len(text), wanted), reach)
    clusters = []
    for start in _promising_passages(text, wanted):
        matches = _matches(text, max(0, start - reach), start + _PASSAGE + reach, wanted)
        if matches:
            clusters.append(_densest(matches, reach))
            if len(clusters) == _PASSAGES_COMPARED or _variety(clusters[-1]) == len(
                {*wanted.values()}
            ):
                break
    return max(clusters, key=_variety, default=[])


def _first_spelled(text: str, term: str) -> int | None:
    """The quick way for one word: the first place that spells it is most often a match."""
    hit = text.encode("ascii", "replace").lower().find(_spelling(term).encode())
    if hit < 0:
        return None
    near = _spaces(text[max(0, hit - _LONGEST_WORD) : hit + _LONGEST_WORD])
    before = near[: min(hit, _LONGEST_WORD)].rpartition(" ")[2]
    chunk = before + near[min(hit, _LONGEST_WORD) :].partition(" ")[0]
    is_match = len(chunk) < _LONGEST_WORD and term in chunk_terms(chunk)
    return hit - len(before) if is_match else None


def _promising_passages(text: str, wanted: Mapping[str, str]) -> list[int]:
    """Starts of the passages that spell a term, those with the most and the rarest terms first."""
    passages = {
        start: _letters(text[start : start + _PASSAGE + _LONGEST_WORD])
        for start in range(0, len(text), _PASSAGE)
    }
    promise: dict[int, float] = {}
    for spelling in sorted(set(map(_spelling, wanted))):
        starts = [start for start, passage in passages.items() if spelling in passage]
        for start in starts:
            promise[start] = promise.get(start, 0) + 1 + 1 / len(starts)
    return sorted(promise, key=lambda start: (-promise[start], start))


def _letters(text: str) -> str:
    if not text.isascii() and not re.search(_NON_ASCII_LETTER, text):
        # A stray dash or emoji should not cost English the slow path.
        text = text.replace("’", "'").encode("ascii", "replace").decode()
    return fold(text).casefold().replace("_", "").replace("-", "").replace("n't", "not")


@lru_cache(maxsize=1000)
def _spelling(term: str) -> str:
    """What the words behind a term start with: a stem may end in a letter that they lack."""
    return _letters(term[:-1] if len(term) > 3 and term[-1] in "eil" else term)


def _matches(text: str, start: int, end: int, wanted: Mapping[str, str]) -> list[_Match]:
    # Reading a little past both ends keeps a word that they cut from passing for a whole one.
    position = max(0, start - _LONGEST_WORD)
    passage = _spaces(text[position : end + _LONGEST_WORD])
    chunks = passage.split(" ")
    matches: list[_Match] = []
    passed = 0
    for index in _chunks_that_spell(passage, wanted):
        position += sum(map(len, chunks[passed:index])) + index - passed
        chunk, passed = chunks[index], index
        for term in wanted.keys() & chunk_terms(chunk):
            if start <= (at := position + _offset(chunk, term)) < end:
                matches.append((at, wanted[term]))
    return sorted(matches)


def _chunks_that_spell(passage: str, wanted: Mapping[str, str]) -> Iterable[int]:
    """Which of the runs between spaces may hold a term, so that only those are tokenized."""
    letters = _letters(passage)
    if letters.count(" ") != passage.count(" "):  # folding made a space, and the numbers differ
        return range(passage.count(" ") + 1)
    found = set()
    for spelling in map(_spelling, wanted):
        index, place = 0, 0
        while (hit := letters.find(spelling, place)) >= 0:
            index += letters.count(" ", place, hit)
            found.add(index)
            if (place := letters.find(" ", hit + 1)) < 0:
                break
    return sorted(found)


def _offset(chunk: str, term: str) -> int:
    """Where a term is in a long run without spaces, such as a URL or a Chinese paragraph."""
    if len(chunk) <= _LONGEST_WORD:
        return 0
    letters = _letters(chunk)
    return max(0, letters.find(_spelling(term))) * len(chunk) // len(letters)


def _densest(matches: list[_Match], reach: int) -> list[_Match]:
    """The first run of matches within `reach` characters that has the most, and rarest, terms."""
    if len(matches) < 2:
        return matches
    worth = {term: 1000 + 1000 // n for term, n in Counter(term for _, term in matches).items()}
    inside = dict.fromkeys(worth, 0)
    best, best_score, score, left = slice(0), 0, 0, 0
    for right, (position, term) in enumerate(matches):
        if not inside[term]:
            score += worth[term]
        inside[term] += 1
        while position - matches[left][0] > reach:
            leaving = matches[left][1]
            inside[leaving] -= 1
            if not inside[leaving]:
                score -= worth[leaving]
            left += 1
        if score > best_score:
            best, best_score = slice(left, right + 1), score
    return matches[best]


def _variety(cluster: list[_Match]) -> int:
    return len({term for _, term in cluster})
