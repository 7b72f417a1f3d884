"""Ranked search, page by page: the one ranking under `memory_search` and `context_expand`.

Every page sees the index as it stood at the first. A page in a fixed order leaves its cursor the
place to go on from, and any other page the list of what it showed: no gap and no repeat.
"""

import zlib
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import chain

from heyaira.continuity.budget.cards import cost
from heyaira.continuity.budget.cursors import (
    expect_same,
    foreign_cursor,
    pack_numbers,
    unpack_numbers,
)
from heyaira.continuity.search.terms import query_terms
from heyaira.continuity.search.words import (
    Word,
    factors,
    lone_word,
    new_forms,
    spellings,
    weigh_words,
)
from heyaira.store.callers import Caller
from heyaira.store.database import Connection
from heyaira.store.search import postings, reranking
from heyaira.store.search.index import MESSAGE, Category, record_of
from heyaira.store.search.postings import Hit, Matches
from heyaira.store.search.scope import Scope, Snapshot, require_kept
from heyaira.store.search.strongest import by_strongest_term
from heyaira.store.search.vocabulary import find_forms

_TERMS_LOOKED_UP = 300
_WORDS_RANKED = 40
# Up to this many matching postings, all are scored: for a first page, and for a later one.
_FEW_POSTINGS, _FEW_FOR_LATER = 2500, 25_000
_EFFORT = postings.Effort(postings=1600, rescored=120)
_LATER_EFFORT = postings.Effort(postings=8000, rescored=500)
# Where more match, the best are sought until this many are shown, or half as many fill a cursor.
_SOUGHT = 100


class Order(StrEnum):
    """All but the first cost the same however many records match."""

    EXACT = "e"  # every match is scored
    SOUGHT = "b"  # only those that weigh most for some term
    STRONGEST = "s"  # by a record's strongest term alone


@dataclass
class Ranking:
    """One page of keys, best first, and what the next page needs to go on from it."""

    query_checksum: int
    snapshot: Snapshot
    budget: int
    order: Order = Order.EXACT
    words: list[Word] = field(default_factory=list)
    after: Hit | None = None
    skip: list[int] = field(default_factory=list)
    named: list[int] = field(default_factory=list)  # by the query, and not yet shown
    hits: list[Hit] = field(default_factory=list)
    more: bool = False
    is_in_order: bool = True

    @property
    def keys(self) -> list[int]:
        return [key for _, key in self.hits]

    @property
    def terms(self) -> dict[str, str]:
        return spellings(self.words)

    def place_after(self, shown: int) -> list[object] | None:
        """The cursor's fields once the first `shown` keys have been given, or None at the end."""
        if not self.hits or (shown >= len(self.hits) and not self.more):
            return None
        order, last, skip = self.order, self.after, self.skip
        if self.is_in_order:
            last = self.hits[shown - 1]
        else:
            skip = skip + self.keys[:shown]
        packed = pack_numbers(skip)
        if order == Order.SOUGHT and (len(skip) >= _SOUGHT or cost(packed) > self.budget // 8):
            order = Order.STRONGEST if len(skip) >= _SOUGHT // 2 else Order.EXACT
        named = pack_numbers(set(self.named).difference(skip))
        where = [*self.snapshot, *(last or (None, None)), packed, named]
        return [order, self.query_checksum, *where, *_pinned(self.words)]


async def rank(
    db: Connection,
    caller: Caller,
    scope: Scope,
    query: str | None,
    place: Sequence[str],
    limit: int,
    budget: int,
) -> Ranking:
    """The first page for `query`, or the page after `place`. Its cursor will fit in `budget`."""
    checksum = None if query is None else zlib.crc32(query.strip().encode()) % 10**6
    if place:
        ranking = _resumed(place, budget)
        expect_same(checksum, str(ranking.query_checksum))
        await _fill(db, caller, scope, ranking, limit + 1)
        await require_kept(db, caller, scope, ranking.snapshot)
    else:
        ranking = Ranking(checksum or 0, Snapshot.of(caller), budget)
        asked = query_terms(query or "")[:_TERMS_LOOKED_UP]
        await _first_page(db, caller, scope, ranking, asked, limit + 1)
    if ranking.named:
        others = [hit for hit in ranking.hits if hit.key not in ranking.named]
        ranking.hits, ranking.is_in_order = [Hit(0, key) for key in ranking.named] + others, False
    ranking.hits, ranking.more = ranking.hits[:limit], len(ranking.hits) > limit
    return ranking


async def _first_page(
    db: Connection, caller: Caller, scope: Scope, ranking: Ranking, asked: list[str], limit: int
) -> None:
    if caller.last_synced and Category.MESSAGES in scope.categories:
        limit = max(limit, reranking.MESSAGES_RERANKED)
    ranking.named = await reranking.named_records(db, caller, scope, asked)
    if len(asked) == 1:
        ranking.words = [lone_word(asked[0])]
        ranking.order = Order.STRONGEST if scope.task is None else Order.EXACT
        await _fill(db, caller, scope, ranking, limit)
    elif asked:
        await _rank_words(db, caller, scope, ranking, asked, max(limit, reranking.OPENINGS_READ))
    scored = ranking.hits
    if any(record_of(key)[0] == MESSAGE for _, key in scored):
        ranking.hits = await reranking.in_context(db, caller, scored, ranking.words)
    if len(ranking.words) > 1:
        ranking.hits = await reranking.by_openings(db, caller, ranking.hits, ranking.words)
    ranking.is_in_order &= ranking.hits == scored


async def _rank_words(
    db: Connection, caller: Caller, scope: Scope, ranking: Ranking, asked: list[str], limit: int
) -> None:
    forms = new_forms(asked, await find_forms(db, caller, scope, ranking.snapshot, asked))
    matches = await postings.count_matches(db, caller, scope, [*chain(asked, *forms.values())])
    words = weigh_words(asked, forms, matches.by_term, matches.total)
    ranking.words = _fitted(words, ranking.budget, matches.by_term)
    matching = matches.of(factors(ranking.words)).total()
    if matching > _FEW_POSTINGS and scope.task is None:
        ranking.order = Order.STRONGEST if len(ranking.terms) == 1 else Order.SOUGHT
    await _score(db, caller, scope, ranking, limit, matches)
    if ranking.order == Order.SOUGHT and matching <= _FEW_FOR_LATER:
        ranking.order = Order.EXACT


async def _fill(db: Connection, caller: Caller, scope: Scope, ranking: Ranking, limit: int) -> None:
    """A lone word's forms are looked for only once its exact matches leave room for them."""
    await _score(db, caller, scope, ranking, limit)
    term = ranking.words[0].term if ranking.words else ""
    if len(ranking.hits) < limit and ranking.words == [lone_word(term)]:
        found = await find_forms(db, caller, scope, ranking.snapshot, [term])
        if forms := found.get(term):
            ranking.words = _fitted([lone_word(term, forms)], ranking.budget)
            await _score(db, caller, scope, ranking, limit)


async def _score(
    db: Connection,
    caller: Caller,
    scope: Scope,
    ranking: Ranking,
    limit: int,
    matches: Matches | None = None,
) -> None:
    snapshot, words, after, skip = ranking.snapshot, ranking.words, ranking.after, ranking.skip
    if ranking.order == Order.STRONGEST:
        ranking.hits = await by_strongest_term(
            db, caller, scope, snapshot, factors(words), limit, after, skip
        )
        return
    if ranking.order == Order.SOUGHT:
        effort = _EFFORT if matches else _LATER_EFFORT
        matches = matches or await postings.count_matches(db, caller, scope, list(ranking.terms))
        ranking.hits = await postings.score_best(
            db, caller, scope, matches, words, limit, effort, snapshot, skip
        )
        if len(ranking.hits) == limit:
            ranking.is_in_order = False
            return
        ranking.order = Order.EXACT  # only this can tell that no more match
    ranking.hits = await postings.score_all(db, caller, scope, snapshot, words, limit, after, skip)


def _fitted(words: Sequence[Word], budget: int, stored: Container[str] = ()) -> list[Word]:
    """As many as fit in a cursor, and at least one. No form takes the room of a `stored` word."""
    kept = sorted(words, key=lambda word: (word.term not in stored, -word.factor))[:_WORDS_RANKED]
    while kept and cost("~".join(_pinned(kept))) > budget // 5:
        most = max(len(word.forms) for word in kept)
        if most > 1 or (most and kept[-1].term in stored):
            kept = [word._replace(forms=word.forms[: most * 2 // 3]) for word in kept]
        elif len(kept) > 1:
            kept.pop()
        else:
            break
    return kept


def _pinned(words: Sequence[Word]) -> list[str]:
    return [
        ",".join([term, str(factor), *([str(form_factor), *forms] if forms else [])])
        for term, factor, forms, form_factor in words
    ]


def _resumed(place: Sequence[str], budget: int) -> Ranking:
    if place[0] not in tuple(Order):  # an earlier release's
        raise foreign_cursor()
    order, checksum, shared, private, score, key, skip, named, *pinned = place
    words = [
        Word(term, int(factor), tuple(rest[1:]), int(rest[0]) if rest else 1)
        for term, factor, *rest in (each.split(",") for each in pinned)
    ]
    return Ranking(
        *(int(checksum), Snapshot(int(shared), int(private)), budget, Order(order), words),
        after=Hit(int(score), int(key)) if score else None,
        skip=unpack_numbers(skip),
        named=unpack_numbers(named),
    )
