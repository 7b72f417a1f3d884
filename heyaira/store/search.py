"""Ranked search over the index: the one ranking under search, expand and the probe.

Where few documents match, all of them are scored. Where many do, the first page scores only those
that weigh most for some term, which costs the same at any size. The first page also credits
messages with the terms of their neighbours. Later pages score everything, as the index stood at the
first page and less what that page showed: no gap and no repeat.
"""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import LiteralString, NamedTuple

from heyaira.continuity.budget import cost
from heyaira.continuity.conversation import REACH, scores_in_context
from heyaira.continuity.cursors import expect_same, pack_numbers, unpack_numbers
from heyaira.continuity.ranking import rarity
from heyaira.continuity.terms import query_terms
from heyaira.continuity.text import compact_json
from heyaira.store.callers import Caller
from heyaira.store.database import Connection, Row, array
from heyaira.store.index import MESSAGE, Shelf, record_of
from heyaira.store.shelves import IN_REPOSITORY, SHELVES, Scope, Snapshot

_TERMS_LOOKED_UP = 300
_TERMS_RANKED = 40
# Up to this many matching postings, all are scored.
_FEW_POSTINGS = 2500
# For documents that are written while a search runs, and so are left out of it.
_SPARE = 8
# How many messages are ranked again with their neighbours.
_MESSAGES_RERANKED = 60
_BEST = 2**62

_TERMS: LiteralString = """
    terms (term, factor) AS MATERIALIZED (
        SELECT key COLLATE "C", value::int FROM jsonb_each(%(terms)s::jsonb)
    )
"""
# Concatenation reads large weights from storage once, instead of once for each term.
_SCORE: LiteralString = """
    (SELECT sum(factor * (whole -> term)::int)
     FROM (SELECT weights || '{}' AS whole OFFSET 0) fetched, terms)
"""


class Effort(NamedTuple):
    """How many postings `best` reads, and how many of their documents it scores in full."""

    postings: int
    rescored: int


# The heaviest postings of a single term are its best documents.
_FOR_ONE_TERM = Effort(0, 0)
_FOR_MANY_TERMS = Effort(1600, 120)


class Matches(NamedTuple):
    """How many documents on each shelf hold each term, and so how rare the terms are."""

    counts: dict[tuple[int, str], int]
    rarities: dict[str, int]


@dataclass
class Ranking:
    """One page of keys, best first, and what the next page needs to go on from it."""

    query_checksum: int
    snapshot: Snapshot
    terms: dict[str, int]
    skip: list[int]
    hits: list[tuple[int, int]]  # score and key
    more: bool = False
    in_exact_order: bool = True

    @property
    def keys(self) -> list[int]:
        return [key for _, key in self.hits]

    def place_after(self, shown: int) -> list[object] | None:
        """The cursor's fields once the first `shown` keys have been given, or None at the end."""
        if not self.hits or (shown >= len(self.hits) and not self.more):
            return None
        last: tuple[object, object] = self.hits[shown - 1]
        skip = self.skip
        if not self.in_exact_order:
            last, skip = (None, None), self.keys[:shown]
        pinned = [part for pair in self.terms.items() for part in pair]
        return [self.query_checksum, *self.snapshot, *last, pack_numbers(skip), *pinned]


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
        pinned, shared, private, score, key, skip, *pairs = place
        expect_same(checksum, pinned)
        terms = dict(zip(pairs[::2], map(int, pairs[1::2]), strict=True))
        snapshot = Snapshot(int(shared), int(private))
        ranking = Ranking(int(pinned), snapshot, terms, unpack_numbers(skip), [])
        hits = await _exact(
            db, caller, scope, ranking, int(score or _BEST), int(key or 0), limit + 1
        )
    else:
        matches = await count_matches(db, caller, scope, query_terms(query or ""))
        terms = _strongest(matches.rarities, budget // 5)
        ranking = Ranking(checksum or 0, Snapshot.of(caller), terms, [], [])
        in_messages = any(shelf == Shelf.MESSAGES for shelf, _ in matches.counts)
        wanted = max(limit + 1, _MESSAGES_RERANKED if in_messages else 0)
        if scope.task is not None or _postings(matches, terms).total() <= _FEW_POSTINGS:
            hits = await _exact(db, caller, scope, ranking, _BEST, 0, wanted)
        else:
            effort = _FOR_MANY_TERMS if len(terms) > 1 else _FOR_ONE_TERM
            hits = await best(db, caller, scope, matches, terms, wanted, effort)
            ranking.in_exact_order = False
        if any(record_of(key)[0] == MESSAGE for _, key in hits):
            hits = await _in_conversation(db, caller, hits, terms)
            ranking.in_exact_order = False
    ranking.hits, ranking.more = hits[:limit], len(hits) > limit
    return ranking


async def count_matches(
    db: Connection, caller: Caller, scope: Scope, terms: Sequence[str]
) -> Matches:
    rows = await db.rows(
        f"""
        WITH {SHELVES}, stocked AS MATERIALIZED (
            SELECT shelf, member, size FROM shelves s, LATERAL (
                SELECT sum(documents)::int AS size FROM shelf_sizes
                WHERE project_id = %(project)s AND owner = member AND shelf = s.shelf
            ) sized
            WHERE size > 0
        )
        SELECT shelf, size, ARRAY(
            SELECT coalesce(
                -- A rough estimate will do only where any such count means "rare".
                (SELECT documents FROM term_estimates
                 WHERE project_id = %(project)s AND owner = member AND shelf = s.shelf
                   AND term = wanted COLLATE "C"
                   AND documents >= CASE WHEN size > 5000 THEN 64 ELSE 480 END),
                (SELECT count(*) FROM (
                    SELECT FROM postings
                    WHERE project_id = %(project)s AND owner = member AND shelf = s.shelf
                      AND term = wanted COLLATE "C" LIMIT 2000) counted))
            FROM json_array_elements_text(%(terms)s::json) wanted
        ) AS counts
        FROM stocked s
        """,
        **scope.parameters(caller, Snapshot.of(caller)),
        terms=compact_json(terms[:_TERMS_LOOKED_UP]),
    )
    counts = {
        (row["shelf"], term): count
        for row in rows
        for term, count in zip(terms, row["counts"], strict=False)
        if count
    }
    matching: Counter[str] = Counter()
    for (_, term), count in counts.items():
        matching[term] += count
    total = sum(row["size"] for row in rows)
    return Matches(counts, {term: rarity(count, total) for term, count in matching.items()})


def _strongest(factors: Mapping[str, int], tokens: int) -> dict[str, int]:
    """The terms that count for most, as many as fit in `tokens` of a cursor, and at least one."""
    kept = sorted(factors.items(), key=lambda pair: -pair[1])[:_TERMS_RANKED]
    while len(kept) > 1 and cost("~".join(f"{term}~{factor}" for term, factor in kept)) > tokens:
        kept.pop()
    return dict(kept)


async def best(
    db: Connection,
    caller: Caller,
    scope: Scope,
    matches: Matches,
    terms: Mapping[str, int],
    limit: int,
    effort: Effort,
) -> list[tuple[int, int]]:
    """The top scores and their keys, found from the heaviest postings of each term."""
    if not terms:
        return []
    rows = await db.rows(
        f"""
        WITH {SHELVES}, {_TERMS}, promising AS (
            SELECT record, max(member) AS member, max(at) AS at, sum(factor * weight) AS so_far
            FROM json_to_recordset(%(lists)s::json)
                AS l (shelf smallint, term text, factor int, depth int)
            JOIN shelves USING (shelf), LATERAL (
                SELECT record, weight FROM postings
                WHERE project_id = %(project)s AND owner = member AND shelf = l.shelf
                  AND term = l.term COLLATE "C"
                ORDER BY weight DESC, record DESC LIMIT depth
            ) heaviest
            GROUP BY record ORDER BY so_far DESC, record DESC LIMIT %(considered)s
        )
        SELECT record, {_SCORE} AS score FROM (
            SELECT p.record, weights FROM promising p, LATERAL (
                SELECT weights FROM documents
                WHERE project_id = %(project)s AND owner = member AND record = p.record
                  AND position <= at AND {IN_REPOSITORY}
                OFFSET 0
            ) document
            ORDER BY so_far DESC, p.record DESC LIMIT %(rescored)s
        ) candidates
        ORDER BY score DESC, record DESC LIMIT %(limit)s
        """,
        **scope.parameters(caller, Snapshot.of(caller)),
        terms=compact_json(terms),
        lists=compact_json(_depths(matches, terms, limit, effort.postings)),
        rescored=max(effort.rescored, limit),
        considered=None if scope.repository else max(effort.rescored, limit) + _SPARE,
        limit=limit,
    )
    return _hits(rows)


async def _exact(
    db: Connection, caller: Caller, scope: Scope, ranking: Ranking, score: int, key: int, limit: int
) -> list[tuple[int, int]]:
    """The scores that follow (score, key), with the index as it stood at the ranking's snapshot."""
    if not ranking.terms:
        return []
    scored: LiteralString
    if scope.task is not None:
        scored = f"""
            SELECT record, {_SCORE} FROM shelves s, LATERAL (
                SELECT * FROM shelf_at(%(project)s, member, s.shelf, at)
                WHERE task = %(task)s OFFSET 0
            ) of_task
        """
    else:
        scored = f"""
            SELECT record, sum(factor * weight) FROM shelves s, terms t, LATERAL (
                SELECT record, weight FROM postings
                WHERE project_id = %(project)s AND owner = member AND shelf = s.shelf
                  AND term = t.term
                OFFSET 0
            ) matching
            GROUP BY record
            HAVING record NOT IN (
                SELECT record FROM shelves s, LATERAL (
                    SELECT record FROM documents
                    WHERE project_id = %(project)s AND owner = member AND shelf = s.shelf
                      AND position > at
                    OFFSET 0
                ) changed_since
            )
            UNION ALL
            SELECT record, {_SCORE} FROM shelves s, LATERAL (
                SELECT record, weights FROM replaced_documents
                WHERE project_id = %(project)s AND owner = member AND shelf = s.shelf
                  AND replaced > at AND position <= at
                OFFSET 0
            ) as_they_were
        """
    rows = await db.rows(
        f"""
        WITH {SHELVES}, {_TERMS}, scored (record, score) AS MATERIALIZED ({scored})
        SELECT record, score FROM scored
        WHERE (score, record) < (%(score)s::bigint, %(key)s::bigint)
          AND record <> ALL (%(skip)s::bigint[])
        ORDER BY score DESC, record DESC LIMIT %(limit)s
        """,
        **scope.parameters(caller, ranking.snapshot),
        terms=compact_json(ranking.terms),
        score=str(score),
        key=str(key),
        skip=array(ranking.skip),
        limit=limit,
    )
    return _hits(rows)


async def _in_conversation(
    db: Connection, caller: Caller, hits: list[tuple[int, int]], terms: Mapping[str, int]
) -> list[tuple[int, int]]:
    """The hits ranked again, with the messages among them joined by their neighbours."""
    others = [hit for hit in hits if record_of(hit[1])[0] != MESSAGE]
    messages = {key for _, key in hits} - {key for _, key in others}
    nearby = {key + step for key in messages for step in range(-REACH, REACH + 1)}
    found = await db.one(
        f"""
        WITH {_TERMS}
        SELECT json_object_agg(record, (
            SELECT json_object_agg(term, whole -> term) FROM terms WHERE whole ? term
        )) AS weights
        FROM unnest(%(nearby)s::bigint[]) n, LATERAL (
            SELECT record, weights || '{{}}' AS whole FROM documents
            WHERE project_id = %(project)s AND owner = %(member)s AND record = n
              AND position <= %(at)s
            OFFSET 0
        ) document
        """,
        project=caller.project_id,
        member=caller.member,
        at=caller.last_synced,
        nearby=array(nearby),
        terms=compact_json(terms),
    )
    weights = {int(key): own or {} for key, own in (found["weights"] or {}).items()}
    scored = [(score, key) for key, score in scores_in_context(weights, terms).items()]
    return sorted(others + scored, reverse=True)


def _depths(matches: Matches, terms: Mapping[str, int], limit: int, left: int) -> list[Row]:
    """How far to read each term's postings on each shelf: furthest for terms that count most."""
    postings = _postings(matches, terms)
    matching: Counter[str] = Counter()
    for (_, term), count in postings.items():
        matching[term] += count
    claims = {term: factor**2 for term, factor in terms.items()}
    unserved, parts = sum(claims.values()), {}
    # What a rare term cannot use goes to the others.
    for term in sorted(terms, key=lambda term: matching[term] / claims[term]):
        read = min(2 * matching[term], left * claims[term] // unserved)  # counts may be estimates
        parts[term] = read / matching[term]
        left, unserved = left - min(read, matching[term]), unserved - claims[term]
    # Enough to fill the page even if one term on one shelf is all there is.
    least = limit + _SPARE if len(terms) == 1 else max(_SPARE, 2 * limit // len(terms))
    return [
        {"shelf": shelf, "term": term, "factor": terms[term], "depth": least + int(n * parts[term])}
        for (shelf, term), n in postings.items()
    ]


def _postings(matches: Matches, terms: Mapping[str, int]) -> Counter[tuple[int, str]]:
    return Counter({where: count for where, count in matches.counts.items() if where[1] in terms})


def _hits(rows: list[Row]) -> list[tuple[int, int]]:
    return [(row["score"], row["record"]) for row in rows]
