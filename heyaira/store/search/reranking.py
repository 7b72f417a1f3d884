"""What the top of a ranking gets beyond its scores: named records, openings and neighbours."""

import re
from collections.abc import Sequence

from heyaira.continuity import ids
from heyaira.continuity.search.conversation import REACH, scores_in_context
from heyaira.continuity.search.words import OPENING_CHARACTERS, Word, factors, opening_credit
from heyaira.continuity.text import compact_json
from heyaira.store.callers import Caller
from heyaira.store.database import FENCE, Connection, array
from heyaira.store.search.index import CURRENT, MESSAGE, SHARED, SUPERSEDED, key_of, record_of
from heyaira.store.search.postings import Hit
from heyaira.store.search.scope import Scope

# How many hits are ranked again by their first words, and how many messages with their neighbours.
OPENINGS_READ, MESSAGES_RERANKED = 10, 60
_MOST_NAMED = 10  # a cursor holds those that are not yet shown
_ID = re.compile("([mtr])-0*([0-9]{1,9})")


async def named_records(
    db: Connection, caller: Caller, scope: Scope, asked: Sequence[str]
) -> list[int]:
    """The keys of those whose ids are among the terms. Its id finds even a superseded entry."""
    keys = [key_of(id[1].upper(), int(id[2])) for id in map(_ID.fullmatch, asked) if id]
    if not keys:
        return []
    superseded = [SUPERSEDED[kind] for kind, each in CURRENT.items() if each in scope.categories]
    return await db.values(
        f"""
        SELECT DISTINCT record FROM unnest(%(keys)s::bigint[]) n, LATERAL (
            SELECT record, shelf, task FROM documents
            WHERE project_id = %(project)s AND owner = {SHARED} AND record = n {FENCE}
        ) named
        WHERE shelf = ANY (%(categories)s::smallint[]) AND {scope.of_task()} ORDER BY record
        """,
        project=caller.project_id,
        keys=array(keys[:_MOST_NAMED]),
        categories=array(map(int, [*scope.categories, *superseded])),
        task=scope.task,
    )


async def by_openings(
    db: Connection, caller: Caller, hits: list[Hit], words: Sequence[Word]
) -> list[Hit]:
    """The best entries and tasks change places among themselves, by how they begin."""
    places = {
        hit.key: place
        for place, hit in enumerate(hits[:OPENINGS_READ])
        if record_of(hit.key)[0] in (ids.ENTRY, ids.TASK)
    }
    if len(places) < 2:
        return hits
    found = await db.one(
        f"""
        SELECT json_agg(json_build_array(n, title, opening)) AS openings
        FROM unnest(%(keys)s::bigint[]) n, LATERAL (
            SELECT title, substr(body, 1, {OPENING_CHARACTERS}) AS opening FROM entries
            WHERE project_id = %(project)s AND number = n
            UNION ALL
            SELECT title, substr(description, 1, {OPENING_CHARACTERS}) FROM tasks
            WHERE project_id = %(project)s AND number = n - {key_of(ids.TASK, 0)}
            {FENCE}
        ) record
        """,
        project=caller.project_id,
        keys=array(places),
    )
    gained = {key: opening_credit(words, *texts) for key, *texts in found["openings"] or ()}
    best = sorted(places, key=lambda key: -hits[places[key]].score - gained.get(key, 0))
    reordered = list(hits)
    for place, key in zip(places.values(), best, strict=True):
        reordered[place] = hits[places[key]]
    return reordered


async def in_context(
    db: Connection, caller: Caller, hits: list[Hit], words: Sequence[Word]
) -> list[Hit]:
    """The hits ranked again, with the messages among them joined by their neighbours."""
    others = [hit for hit in hits if record_of(hit.key)[0] != MESSAGE]
    messages = {key for _, key in hits} - {key for _, key in others}
    found = await db.one(
        f"""
        WITH terms AS MATERIALIZED (SELECT json_array_elements_text(%(terms)s::json) AS term)
        SELECT json_object_agg(record, (
            SELECT json_object_agg(term, whole -> term) FROM terms WHERE whole ? term
        )) AS weights
        FROM unnest(%(keys)s::bigint[]) n, LATERAL (
            SELECT record, weights || '{{}}' AS whole FROM documents
            WHERE project_id = %(project)s AND owner = %(member)s AND record = n
              AND position <= %(at)s
            {FENCE}
        ) document
        """,
        project=caller.project_id,
        member=caller.member,
        at=caller.last_synced,
        keys=array({key + step for key in messages for step in range(-REACH, REACH + 1)}),
        terms=compact_json(list(factors(words))),
    )
    weights = {int(key): own or {} for key, own in (found["weights"] or {}).items()}
    scored = [Hit(score, key) for key, score in scores_in_context(weights, words).items()]
    return sorted(others + scored, reverse=True)
