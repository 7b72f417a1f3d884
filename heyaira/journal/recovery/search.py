"""Ranking the journal against a query."""

import hashlib
from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

from heyaira.continuity.budget.cursors import foreign_cursor
from heyaira.continuity.search.conversation import REACH, scores_in_context
from heyaira.continuity.search.forms import Lookup, lookups
from heyaira.continuity.search.words import (
    COMMON,
    FORGIVEN,
    MOST_FORMS,
    Word,
    lone_word,
    new_forms,
    weigh_words,
)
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


def words_of(index: Database, asked: Sequence[str]) -> list[Word]:
    """The query's words, with the other forms of them that the journal has."""
    index.execute("CREATE VIRTUAL TABLE temp.vocabulary USING fts5vocab (main, terms, row)")
    counts = {term: _count(index, term) for term in asked}
    forms = {
        each.term: _forms(index, each)
        for each in lookups(asked)[:FORGIVEN]
        if len(asked) == 1 or counts[each.term] < COMMON
    }
    if len(asked) == 1:
        return [lone_word(asked[0], forms.get(asked[0], ()))]
    forms = new_forms(asked, forms)
    counts |= {form: _count(index, form) for form in chain(*forms.values())}
    return weigh_words(asked, forms, counts, column(index, "SELECT count(*) FROM records")[0])


def rank(
    index: Database,
    words: Sequence[Word],
    most: int,
    up_to: int,
    session: str | None,
    ids: list[str],
) -> list[int]:
    """The best events, the newer of two that tie. With a `session`: its own, and those of `ids`."""
    scope = {"up_to": up_to, "session": session, "ids": compact_json(ids)}

    def matching(terms: Sequence[str]) -> list[int]:
        query = " OR ".join(f'"{term}"' for term in terms) or '""'
        return column(
            index,
            f"""SELECT r.event FROM terms(:query) t CROSS JOIN records r ON r.event = t.rowid
                WHERE {_IN_SCOPE} ORDER BY bm25(terms), r.event DESC LIMIT :most""",
            scope | {"query": query, "most": max(most, _RESCORED)},
        )

    # FTS5 would count a form as much as the word, so the two are ranked apart.
    exact = matching([word.term for word in words])
    by_form = matching([form for word in words for form in word.forms])
    if len(words) == 1:
        candidates = (exact + by_form)[:_RESCORED]
    else:
        candidates = exact[:_RESCORED] + by_form[:_RESCORED]
    near = index.execute(
        f"""SELECT r.event, r.turn FROM json_each(:best) CROSS JOIN records b ON b.event = value
            CROSS JOIN records r ON r.turn BETWEEN b.turn - {REACH} AND b.turn + {REACH}
            WHERE {_IN_SCOPE}""",
        scope | {"best": compact_json(candidates)},
    )
    event_at = {turn: event for event, turn in near}
    own = {turn: _weights(index, event) for turn, event in event_at.items()}
    scores = scores_in_context(own, words)
    best = sorted(scores, key=lambda turn: (scores[turn], event_at[turn]), reverse=True)
    return list(dict.fromkeys([*(event_at[turn] for turn in best), *exact, *by_form]))


def _count(index: Database, term: str) -> int:
    return int(column(index, "SELECT count(*) FROM terms(?)", (f'"{term}"',))[0])


def _forms(index: Database, wanted: Lookup) -> list[str]:
    """The nearest that add a record to those of the word itself, as `auth_token` does not."""
    found = set(wanted.others)
    if wanted.prefix:
        between = "SELECT term FROM vocabulary WHERE term >= ? AND term <= ?"
        found.update(column(index, between, (wanted.prefix, wanted.prefix + "\U0010ffff")))
    adding = (
        form
        for form in wanted.forms_among(found)
        if column(index, "SELECT 1 FROM terms(?) LIMIT 1", (f'"{form}" NOT "{wanted.term}"',))
    )
    return list(islice(adding, MOST_FORMS))


def _weights(index: Database, event: int) -> dict[str, int]:
    (weights,) = column(index, "SELECT weights FROM weights WHERE event = ?", (event,))
    found: dict[str, int] = stored_json(weights)
    return found
