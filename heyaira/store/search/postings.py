"""Reading the index: how rare terms are, and which documents score highest for them.

The postings stand a few dozen writes behind the documents, and a cursor may stand behind both. So a
query takes from the postings only the records that have not changed since, and scores the others
from their own weights.

A MATERIALIZED list is computed once, where the planner would repeat it for each row that uses it.
Terms are COLLATE "C" as their column is, or its index would not serve. Numbers that vary in size
are passed as text, since psycopg prepares a statement anew for each width of integer.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from heyaira.continuity.search.ranking import rarity
from heyaira.continuity.search.words import Word, factors
from heyaira.continuity.text import compact_json
from heyaira.store.callers import Caller
from heyaira.store.database import FENCE, Connection, Row, array
from heyaira.store.search.scope import CATEGORIES, IN_REPOSITORY, Scope, Snapshot

ABOVE_ALL = (2**62, 0)
# However little a term counts, this many of its postings are read in each category.
_LEAST_DEPTH = 8

_WORDS = """
    words AS MATERIALIZED (
        SELECT term COLLATE "C" AS term, factor, nullif(forms, '{}') AS forms, form_factor
        FROM json_to_recordset(%(words)s::json)
            AS (term text, factor int, forms text[], form_factor int)
    )
"""
_POSTED = """
    coalesce((SELECT up_to FROM posted WHERE project_id = %(project)s AND owner = member), 0)
"""
# `changed` has the records whose postings must not be used; `unposted` is what stands for them.
CHANGED = f"""
    changed AS MATERIALIZED (
        SELECT d.*, at FROM categories s, LATERAL (
            SELECT record, position, repository, weights FROM documents
            WHERE project_id = %(project)s AND owner = member AND shelf = s.shelf
              AND position > least(at, {_POSTED})
            UNION ALL
            -- A record that has moved to another category may still have postings in this one.
            SELECT record, CASE WHEN replaced > at THEN position END, repository, weights
            FROM replaced_documents
            WHERE project_id = %(project)s AND owner = member AND shelf = s.shelf
              AND replaced > least(at, {_POSTED})
            {FENCE}
        ) d
    ), unposted AS (
        SELECT record, weights FROM changed WHERE position <= at AND {IN_REPOSITORY}
    )
"""
UNSEEN = "record NOT IN (SELECT record FROM changed UNION ALL SELECT unnest(%(skip)s::bigint[]))"
_POSTINGS = f"""
    SELECT record, weight FROM postings
    WHERE project_id = %(project)s AND owner = member AND shelf = list.shelf AND term = list.term
      AND {UNSEEN}
"""
# `weights || '{}'`, here and below, reads large weights from storage once, not once a term.
_SCORE = f"""
    (SELECT sum(greatest(factor * (whole -> term)::int, CASE WHEN whole ?| forms THEN
                form_factor * (SELECT max((whole -> form)::int) FROM unnest(forms) form) END))
     FROM (SELECT weights || '{{}}' AS whole {FENCE}) fetched, words)
"""


class Hit(NamedTuple):
    score: int
    key: int


class Effort(NamedTuple):
    """How many postings `score_best` reads, and how many of their documents it scores in full."""

    postings: int
    rescored: int


class Matches(NamedTuple):
    """How many documents in each category hold each term, and so how rare the terms are."""

    counts: dict[tuple[int, str], int]
    by_term: Counter[str]
    total: int

    @property
    def rarities(self) -> dict[str, int]:
        return {term: rarity(count, self.total) for term, count in self.by_term.items()}

    def of(self, terms: Mapping[str, int]) -> Counter[tuple[int, str]]:
        return Counter({where: count for where, count in self.counts.items() if where[1] in terms})


async def count_matches(
    db: Connection, caller: Caller, scope: Scope, terms: Sequence[str]
) -> Matches:
    rows = await db.rows(
        f"""
        WITH {CATEGORIES}, filled AS MATERIALIZED (
            SELECT shelf, member, size, {_POSTED} AS posted FROM categories s, LATERAL (
                SELECT sum(documents)::int AS size FROM shelf_sizes
                WHERE project_id = %(project)s AND owner = member AND shelf = s.shelf
            ) sized
            WHERE size > 0
        ), terms AS MATERIALIZED (
            SELECT value COLLATE "C" AS term FROM json_array_elements_text(%(terms)s::json)
        )
        SELECT shelf, size, ARRAY(
            SELECT coalesce(
                -- A rough estimate will do only where any such count means "rare".
                (SELECT documents FROM term_estimates
                 WHERE project_id = %(project)s AND owner = member AND shelf = s.shelf
                   AND term = t.term AND documents >= (
                       SELECT CASE WHEN sum(size) > 5000 THEN 64 ELSE 240 END FROM filled)),
                (SELECT count(*) FROM (
                    SELECT FROM postings
                    WHERE project_id = %(project)s AND owner = member AND shelf = s.shelf
                      AND term = t.term LIMIT 2000) counted))
            FROM terms t
        ) AS counts, (
            SELECT json_agg(json_build_array(term, sign)) FROM (
                SELECT weights || '{{}}' AS whole, 1 AS sign FROM documents
                WHERE project_id = %(project)s AND owner = member AND shelf = s.shelf
                  AND position > posted
                UNION ALL
                SELECT weights || '{{}}', -1 FROM replaced_since(%(project)s, member, posted)
                WHERE shelf = s.shelf
                {FENCE}
            ) waiting, LATERAL (SELECT term FROM terms WHERE whole ? term {FENCE}) held
        ) AS corrections
        FROM filled s
        """,
        **scope.parameters(caller, Snapshot.of(caller)),
        terms=compact_json(terms),
    )
    counts, matching = {}, Counter[str]()
    for row in rows:
        in_category = dict(zip(terms, row["counts"], strict=True))
        for term, sign in row["corrections"] or ():
            in_category[term] += sign
        for term, count in in_category.items():
            if count > 0:
                counts[row["shelf"], term] = count
                matching[term] += count
    return Matches(counts, matching, sum(row["size"] for row in rows))


async def score_all(
    db: Connection,
    caller: Caller,
    scope: Scope,
    snapshot: Snapshot,
    words: Sequence[Word],
    limit: int,
    after: Hit | None = None,
    skip: Sequence[int] = (),
) -> list[Hit]:
    """The hits that follow `after`, in their exact order at the snapshot."""
    if not words:
        return []
    if scope.task is not None:
        scored = f"""
            scored (record, score) AS MATERIALIZED (
                SELECT record, {_SCORE} FROM categories s, LATERAL (
                    SELECT * FROM shelf_at(%(project)s, member, s.shelf, at)
                    WHERE task = %(task)s {FENCE}
                ) of_task
            )
        """
    else:
        scored = f"""
            {CHANGED}, terms (word, term, factor) AS (
                SELECT term, term, factor FROM words
                UNION ALL SELECT term, unnest(forms) COLLATE "C", form_factor FROM words
            ), scored (record, score) AS MATERIALIZED (
                SELECT record, sum(credit) FROM (
                    SELECT record, max(factor * weight) AS credit
                    FROM (SELECT * FROM categories, terms) list, LATERAL ({_POSTINGS} {FENCE}) p
                    GROUP BY record, word
                ) by_word GROUP BY record
                UNION ALL
                SELECT record, {_SCORE} FROM unposted
            )
        """
    score, key = after or ABOVE_ALL
    return await db.records(
        Hit,
        f"""
        WITH {CATEGORIES}, {_WORDS}, {scored}
        SELECT score, record AS key FROM scored
        WHERE (score, record) < (%(score)s::bigint, %(key)s::bigint)
          AND record <> ALL (%(skip)s::bigint[])
        ORDER BY score DESC, record DESC LIMIT %(limit)s
        """,
        **scope.parameters(caller, snapshot),
        words=_as_json(words),
        score=str(score),
        key=str(key),
        skip=array(skip),
        limit=limit,
    )


async def score_best(
    db: Connection,
    caller: Caller,
    scope: Scope,
    matches: Matches,
    words: Sequence[Word],
    limit: int,
    effort: Effort,
    snapshot: Snapshot | None = None,
    skip: Sequence[int] = (),
) -> list[Hit]:
    """Nearly the top hits, at a cost that does not grow with the store."""
    if not words:
        return []
    rescored = max(effort.rescored, limit)
    return await db.records(
        Hit,
        f"""
        WITH {CATEGORIES}, {_WORDS}, {CHANGED}, list AS (
            SELECT shelf, member, term COLLATE "C" AS term, factor, depth
            FROM json_to_recordset(%(lists)s::json)
                AS (shelf smallint, term text, factor int, depth int)
            JOIN categories USING (shelf)
        ), promising AS (
            SELECT record, member, sum(factor * weight) AS so_far
            FROM list, LATERAL ({_POSTINGS} ORDER BY weight DESC, record DESC LIMIT depth) p
            GROUP BY record, member ORDER BY so_far DESC, record DESC LIMIT %(considered)s
        ), scored AS MATERIALIZED (
            SELECT record, {_SCORE} AS score FROM (
                (SELECT p.record, weights FROM promising p, LATERAL (
                     SELECT weights FROM documents
                     WHERE project_id = %(project)s AND owner = member AND record = p.record
                       AND {IN_REPOSITORY}
                     {FENCE}
                 ) document
                 ORDER BY so_far DESC, p.record DESC LIMIT %(rescored)s)
                UNION ALL
                SELECT * FROM unposted WHERE record <> ALL (%(skip)s::bigint[])
            ) candidates
        )
        SELECT score, record AS key FROM scored WHERE score > 0
        ORDER BY score DESC, record DESC LIMIT %(limit)s
        """,
        **scope.parameters(caller, snapshot or Snapshot.of(caller)),
        words=_as_json(words),
        lists=compact_json(_depths(matches, factors(words), limit, effort.postings)),
        skip=array(skip),
        rescored=rescored,
        considered=None if scope.repository else rescored,
        limit=limit,
    )


def _as_json(words: Sequence[Word]) -> str:
    return compact_json([word._asdict() for word in words])


def _depths(matches: Matches, terms: Mapping[str, int], limit: int, left: int) -> list[Row]:
    """How far to read each term's postings in each category: furthest for terms that count most."""
    postings = matches.of(terms)
    matching = matches.by_term
    claims = {term: factor**2 for term, factor in terms.items() if matching[term]}
    unserved, parts = sum(claims.values()), {}
    # What a rare term cannot use goes to the others.
    for term in sorted(claims, key=lambda term: matching[term] / claims[term]):
        read = min(2 * matching[term], left * claims[term] // unserved)  # counts may be estimates
        parts[term] = read / matching[term]
        left, unserved = left - min(read, matching[term]), unserved - claims[term]
    least = max(_LEAST_DEPTH, 2 * limit // len(terms))
    return [
        {"shelf": c, "term": term, "factor": terms[term], "depth": least + int(n * parts[term])}
        for (c, term), n in postings.items()
    ]
