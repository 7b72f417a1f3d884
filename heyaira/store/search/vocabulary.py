"""Which other forms of a query's words the index has."""

from collections.abc import Sequence

from heyaira.continuity.search.forms import lookups
from heyaira.continuity.search.words import COMMON, FORGIVEN
from heyaira.continuity.text import compact_json
from heyaira.store.callers import Caller
from heyaira.store.database import FENCE, Connection
from heyaira.store.search.postings import CHANGED
from heyaira.store.search.scope import CATEGORIES, Scope, Snapshot

# How many terms that begin alike are read in each category, and how many records of a lone word.
_ALIKE, _HOLDERS_ALONE = 400, 1000
_IN_CATEGORY = "project_id = %(project)s AND owner = member AND shelf = s.shelf"
# Records that have the word itself are passed over, or names such as `auth_token` and `auth.py`,
# which add no record to those of `auth`, would crowd out `authentication`.
_NEXT_TERM = f"SELECT min(term) FROM postings WHERE {_IN_CATEGORY} AND record <> ALL (holders)"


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
            SELECT * FROM (
                SELECT word, prefix COLLATE "C" AS prefix, others, ARRAY(
                    SELECT record FROM categories s, LATERAL (
                        SELECT record FROM postings
                        WHERE {_IN_CATEGORY} AND term = word COLLATE "C" {FENCE}) held
                    LIMIT CASE WHEN %(alone)s THEN {_HOLDERS_ALONE} ELSE {COMMON} END) AS holders
                FROM json_to_recordset(%(wanted)s::json) AS (word text, prefix text, others text[])
                {FENCE}
            ) asked
            WHERE %(alone)s OR cardinality(holders) < {COMMON}
        ), alike (shelf, member, prefix, holders, found, step) AS (
            -- From each term to the next, in one step of the index however many records have it.
            SELECT shelf, member, prefix, holders, ({_NEXT_TERM} AND term >= prefix), 1
            FROM categories s, wanted WHERE prefix IS NOT NULL
            UNION ALL
            SELECT shelf, member, prefix, holders, ({_NEXT_TERM} AND term > found), step + 1
            FROM alike s WHERE found ^@ prefix AND step < {_ALIKE}
        )
        SELECT (SELECT json_agg(word) FROM wanted) AS words, (
            SELECT json_agg(found) FROM (
                SELECT found FROM alike WHERE found ^@ prefix
                UNION ALL
                SELECT other FROM wanted, unnest(others) other, categories s, LATERAL (
                    SELECT FROM postings
                    WHERE {_IN_CATEGORY} AND term = other COLLATE "C" LIMIT 1) held
                UNION ALL
                SELECT term FROM (
                    SELECT prefixes, jsonb_object_keys(whole) COLLATE "C" AS term FROM (
                        SELECT whole,
                               ARRAY(SELECT prefix FROM wanted WHERE NOT whole ? word) AS prefixes
                        FROM (SELECT weights || '{{}}' AS whole FROM unposted {FENCE}) fetched
                        WHERE EXISTS (SELECT FROM wanted) {FENCE}
                    ) waiting
                ) listed
                WHERE term ^@ ANY (prefixes)
                   OR term IN (SELECT unnest(others) COLLATE "C" FROM wanted)
            ) stored
        ) AS terms
        """,
        **scope.parameters(caller, snapshot),
        wanted=compact_json(
            [{"word": each.term, "prefix": each.prefix, "others": each.others} for each in wanted]
        ),
        alone=len(asked) == 1,
    )
    words, stored = found["words"] or (), set(found["terms"] or ())
    return {each.term: each.forms_among(stored) for each in wanted if each.term in words}
