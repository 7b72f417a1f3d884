"""Ranking the journal against a query."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from heyaira.continuity.budget.cursors import foreign_cursor
from heyaira.continuity.search.conversation import REACH, scores_in_context
from heyaira.continuity.search.ranking import rarity
from heyaira.continuity.text import compact_json
from heyaira.journal.database import Database
from heyaira.journal.rows import column, stored_json

# The best by their own words are scored again with their neighbours; the rest follow as they are.
_RESCORED = 200
# Of the records that were current at the search's first page, those that are in its scope.
_IN_SCOPE = """r.event <= :up_to AND coalesce(r.replaced_by > :up_to, TRUE) AND (:session IS NULL
    OR r.id IN (SELECT value FROM json_each(:ids)) OR r.id IS NULL AND r.session = :session)"""


class Search(NamedTuple):
    """Scores drift as the journal grows, so a search remembers the order that it has given."""

    terms: list[str]
    events: list[int]


def keep(index: Database, search: Search) -> str:
    """The name by which a cursor finds it again."""
    name = hashlib.sha256(compact_json(search).encode()).hexdigest()[:10]
    index.execute(
        "INSERT OR IGNORE INTO searches VALUES (?, ?, ?)", (name, *map(compact_json, search))
    )
    return name


def kept(index: Database, name: str) -> Search:
    for row in index.execute("SELECT terms, events FROM searches WHERE name = ?", (name,)):
        return Search(*map(stored_json, row))
    raise foreign_cursor()


def rank(
    index: Database,
    terms: Sequence[str],
    most: int,
    up_to: int,
    session: str | None,
    ids: list[str],
) -> list[int]:
    """The best events, the newer of two that tie. With a `session`: its own, and those of `ids`."""
    phrases = {term: f'"{term}"' for term in terms}
    scope = {"up_to": up_to, "session": session, "ids": compact_json(ids)}
    ranking = column(
        index,
        f"""SELECT r.event FROM terms(:query) t CROSS JOIN records r ON r.event = t.rowid
            WHERE {_IN_SCOPE} ORDER BY bm25(terms), r.event DESC LIMIT :most""",
        scope | {"query": " OR ".join(phrases.values()) or '""', "most": max(most, _RESCORED)},
    )
    near = index.execute(
        f"""SELECT r.event, r.turn FROM json_each(:best) CROSS JOIN records b ON b.event = value
            CROSS JOIN records r ON r.turn BETWEEN b.turn - {REACH} AND b.turn + {REACH}
            WHERE {_IN_SCOPE}""",
        scope | {"best": compact_json(ranking[:_RESCORED])},
    )
    event_at = {turn: event for event, turn in near}
    (total,) = column(index, "SELECT count(*) FROM records")
    count = "SELECT count(*) FROM terms(?)"
    rarities = {term: rarity(column(index, count, (phrases[term],))[0], total) for term in terms}
    own = {turn: _weights(index, event, terms) for turn, event in event_at.items()}
    scores = scores_in_context(own, rarities)
    best = sorted(scores, key=lambda turn: (scores[turn], event_at[turn]), reverse=True)
    return [event_at[turn] for turn in best] + ranking[_RESCORED:]


def _weights(index: Database, event: int, terms: Sequence[str]) -> dict[str, int]:
    weights = stored_json(column(index, "SELECT weights FROM weights WHERE event = ?", (event,))[0])
    return {term: weights[term] for term in terms if term in weights}
