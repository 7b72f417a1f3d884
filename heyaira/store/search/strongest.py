"""Records by their strongest term alone: an order that the index can resume at any place.

For one word it is the exact order. For several it is that of a long search's last pages.
"""

from collections.abc import Mapping, Sequence

from heyaira.continuity.search.ranking import MAX_WEIGHT
from heyaira.continuity.text import compact_json
from heyaira.store.callers import Caller
from heyaira.store.database import FENCE, Connection, Row, array
from heyaira.store.search.postings import ABOVE_ALL, CHANGED, UNSEEN, Hit
from heyaira.store.search.scope import CATEGORIES, Scope, Snapshot

# A term's postings that follow a place in the order.
_FOLLOWING = f"""
    SELECT record, weight FROM postings
    WHERE project_id = %(project)s AND owner = member AND shelf = list.shelf AND term = list.term
      AND {UNSEEN} AND (weight, record) < (
          least((%(score)s::bigint + factor - 1) / factor, {MAX_WEIGHT + 1})::smallint,
          CASE WHEN mod(%(score)s::bigint, factor) = 0 THEN %(key)s::bigint ELSE 0 END)
    ORDER BY weight DESC, record DESC LIMIT %(depth)s
"""
_FOLLOWS = """
    (score, record) < (%(score)s::bigint, %(key)s::bigint) AND record <> ALL (%(skip)s::bigint[])
"""
# The commonest search has a statement of its own, which is a good deal cheaper to start.
_OF_ONE_TERM = f"""
    WITH {CATEGORIES}, {CHANGED}
    SELECT factor * weight AS score, record AS key FROM (
        SELECT *, %(term)s::text COLLATE "C" AS term, %(factor)s::int AS factor FROM categories
    ) list, LATERAL ({_FOLLOWING}) p
    UNION ALL
    SELECT score, record FROM unposted,
        LATERAL (SELECT %(factor)s::int * (weights -> %(term)s::text)::int AS score) scored
    WHERE {_FOLLOWS}
    ORDER BY score DESC, key DESC LIMIT %(depth)s
"""
_BEST = f"""
    (SELECT max(factor * (whole -> term)::int)
     FROM (SELECT weights || '{{}}' AS whole {FENCE}) fetched, terms)
"""
# A record is in the list of each term that it has, and counts only in that of its strongest.
_OF_TERMS = f"""
    WITH {CATEGORIES}, {CHANGED}, terms (term, factor) AS MATERIALIZED (
        SELECT key COLLATE "C", value::int FROM jsonb_each(%(terms)s::jsonb)
    ), next_postings AS (
        SELECT factor * weight AS score, record, member
        FROM (SELECT * FROM categories, terms) list, LATERAL ({_FOLLOWING}) p
        UNION
        SELECT score, record, NULL FROM (SELECT {_BEST} AS score, record FROM unposted {FENCE}) u
        WHERE {_FOLLOWS}
        ORDER BY score DESC, record DESC LIMIT %(depth)s
    )
    SELECT json_agg(json_build_array(score, record, member IS NULL OR score = (
        SELECT {_BEST} FROM documents
        WHERE project_id = %(project)s AND owner = member AND record = next_postings.record
    )) ORDER BY score DESC, record DESC) FROM next_postings
"""


async def by_strongest_term(
    db: Connection,
    caller: Caller,
    scope: Scope,
    snapshot: Snapshot,
    factors: Mapping[str, int],
    limit: int,
    after: Hit | None,
    skip: Sequence[int],
) -> list[Hit]:
    """The hits that follow `after`, as the index stood at the snapshot."""
    score, key = after or ABOVE_ALL
    given = scope.parameters(caller, snapshot) | {"skip": array(skip)}

    def following(depth: int) -> Row:
        return given | {"score": str(score), "key": str(key), "depth": str(depth)}

    if len(factors) == 1:
        ((term, factor),) = factors.items()
        return await db.records(Hit, _OF_ONE_TERM, **following(limit), term=term, factor=factor)
    hits: list[Hit] = []
    depth = 3 * limit
    while True:
        found = await db.value(list, _OF_TERMS, **following(depth), terms=compact_json(factors))
        postings = found or []
        hits += [Hit(score, key) for score, key, is_best in postings if is_best]
        if len(hits) >= limit or len(postings) < depth:
            return hits[:limit]
        (score, key, _), depth = postings[-1], 4 * depth
