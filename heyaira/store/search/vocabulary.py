"""Which other forms of a query's words the index has."""

from collections.abc import Sequence

from heyaira.continuity.search.forms import lookups
from heyaira.continuity.search.words import COMMON, FORGIVEN
from heyaira.continuity.text import compact_json
from heyaira.store.callers import Caller
from heyaira.store.database import FENCE, Connection
from heyaira.store.search.postings import CHANGED
from heyaira.store.search.scope import CATEGORIES, Scope, Snapshot

# How many terms that begin alike are read, in each category.
_ALIKE = 400
_IN_CATEGORY = "project_id = %(project)s AND owner = member AND shelf = s.shelf"


async def find_forms(
    db: Connection, caller: Caller, scope: Scope, snapshot: Snapshot, asked: Sequence[str]
) -> dict[str, list[str]]:
    """The nearest first. Among several words, a common one is taken only as it was asked."""
    wanted = lookups(asked)[:FORGIVEN]
    if not wanted:
        return {}
    found = await db.one(
        f"""
        WITH RECURSIVE {CATEGORIES}, {CHANGED}, wanted AS MATERIALIZED (
            SELECT word, prefix COLLATE "C" AS prefix, others
            FROM json_to_recordset(%(wanted)s::json) AS (word text, prefix text, others text[])
            WHERE %(alone)s OR {COMMON} > (
                SELECT coalesce(sum((
                    SELECT documents FROM term_estimates
                    WHERE {_IN_CATEGORY} AND term = word COLLATE "C")), 0)
                FROM categories s)
        ), alike (shelf, member, prefix, found, step) AS (
            -- From each term to the next, in one step of the index however many records have it.
            SELECT shelf, member, prefix, (
                SELECT min(term) FROM postings WHERE {_IN_CATEGORY} AND term >= prefix), 1
            FROM categories s, (SELECT DISTINCT prefix FROM wanted WHERE prefix IS NOT NULL) p
            UNION ALL
            SELECT shelf, member, prefix, (
                SELECT min(term) FROM postings WHERE {_IN_CATEGORY} AND term > found), step + 1
            FROM alike s WHERE found ^@ prefix AND step < {_ALIKE}
        ), others AS MATERIALIZED (
            SELECT DISTINCT unnest(others) COLLATE "C" AS other FROM wanted
        )
        SELECT (SELECT json_agg(word) FROM wanted) AS words, (
            SELECT json_agg(found) FROM (
                SELECT found FROM alike WHERE found ^@ prefix
                UNION
                SELECT other FROM others, categories s, LATERAL (
                    SELECT FROM postings WHERE {_IN_CATEGORY} AND term = other LIMIT 1) held
                UNION
                SELECT term FROM (
                    SELECT jsonb_object_keys(weights) COLLATE "C" AS term FROM unposted
                    WHERE EXISTS (SELECT FROM wanted) {FENCE}
                ) waiting
                WHERE term ^@ ANY (ARRAY(SELECT prefix FROM wanted))
                   OR term IN (SELECT other FROM others)
            ) stored
        ) AS terms
        """,
        **scope.parameters(caller, snapshot),
        wanted=compact_json(
            [{"word": each.term, "prefix": each.prefix, "others": each.others} for each in wanted]
        ),
        alone=len(asked) == 1,
    )
    words, stored = found["words"] or (), found["terms"] or ()
    return {each.term: each.forms_among(stored) for each in wanted if each.term in words}
