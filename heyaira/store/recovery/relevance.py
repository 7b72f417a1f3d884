"""Which memory entries a probe considers, and in which order."""

from collections import Counter
from collections.abc import Mapping
from itertools import chain, zip_longest

import msgspec

from heyaira.continuity.project import Entry, Task
from heyaira.continuity.search.terms import terms
from heyaira.continuity.search.words import Word
from heyaira.store import memory
from heyaira.store.callers import Caller
from heyaira.store.database import FENCE, Connection, array
from heyaira.store.search import postings
from heyaira.store.search.index import CURRENT, Category
from heyaira.store.search.scope import IN_REPOSITORY, Scope

# What a task is about and what is to be done next are ranked apart, so that neither drowns the
# other. Each field has its weight, and how many of its terms are looked up.
_SUBJECTS = (
    {"title": (3, 14), "description": (1, 8)},
    {"next_step": (3, 14), "blockers": (2, 4)},
)
_FIELD_CHARACTERS = 1500
_TERMS_RANKED = 8
_EFFORT = postings.Effort(postings=400, rescored=24)
_HITS = 8
# A score below this part of the best one is a chance word in common.
_LEAST_SCORE = 0.3
# In tokens, which bounds how many a budget can hold.
_SMALLEST_ENTRY = 60
# In bytes: what an entry counts for at most, when entries beyond the budget are left unread.
_LARGEST_SHOWN = 250
# Entries that are merely recent are placed from here on.
_RECENT = 1000


async def entries(
    db: Connection,
    caller: Caller,
    task: Task | None,
    repository: str | None,
    sizes: Mapping[Category, int],
    budget: int,
) -> tuple[list[Entry], frozenset[int]]:
    """Current entries: those linked to the task or related to it, by turns, then the newest.

    With them come the numbers of those that bear on the task.
    """
    limit = budget // _SMALLEST_ENTRY
    rules = sizes[Category.CONSTRAINTS] + sizes[Category.DECISIONS]
    related = await _related(db, caller, task, repository) if task and rules > 1 else []
    rows, _, _ = await db.first_rows(
        f"""
        WITH wanted (record, place) AS (
            SELECT * FROM unnest(%(related)s::bigint[]) WITH ORDINALITY
            UNION ALL
            SELECT found.*
            FROM unnest(%(categories)s::smallint[], %(limits)s::int[]) AS s (kind, most), LATERAL (
                (SELECT record, row_number() OVER (ORDER BY position DESC) - 1 FROM documents
                 WHERE project_id = %(project)s AND task = %(task)s AND shelf = kind
                   AND {IN_REPOSITORY}
                 ORDER BY position DESC LIMIT %(limit)s)
                UNION ALL
                (SELECT record, row_number() OVER (ORDER BY position DESC) + {_RECENT}
                 FROM documents
                 WHERE project_id = %(project)s AND owner = 0 AND shelf = kind AND {IN_REPOSITORY}
                 ORDER BY position DESC LIMIT most)
            ) found
        ), found AS (
            SELECT entry.*, place, sum(least(size, {_LARGEST_SHOWN})) OVER (
                PARTITION BY type ORDER BY place, number DESC) AS so_far
            FROM (SELECT record, min(place) AS place FROM wanted GROUP BY record) w, LATERAL (
                SELECT number, type, title, body, rationale, source, author, task, created_at,
                       octet_length(title) + octet_length(body) + octet_length(rationale) AS size
                FROM entries WHERE project_id = %(project)s AND number = record {FENCE}
            ) entry
        )
        SELECT number, type, title, source, author, task, created_at,
               {shortened("body")} AS body, {shortened("rationale")} AS rationale,
               place < {_RECENT} AS bears_on_task
        FROM found WHERE so_far <= %(budget)s::int * 3 + {_LARGEST_SHOWN}
        ORDER BY place, number DESC
        """,
        memory.TEXTS,
        project=caller.project_id,
        related=array(related),
        categories=array(map(int, CURRENT.values())),
        # Each kind can have only what the kinds before it leave, beyond a share of its own.
        limits=array(
            [limit, max(limit // 3, limit - sizes[Category.CONSTRAINTS]), max(0, limit - rules)]
        ),
        task=task and task.number,
        repository=repository,
        limit=limit,
        budget=budget,
        length=longest_text(budget),
    )
    bearing = frozenset(row["number"] for row in rows if row["bears_on_task"])
    return msgspec.convert(rows, list[Entry]), bearing


def longest_text(budget: int) -> int:
    """A text of this many characters is cut in any case, so no more need be fetched."""
    return budget * 5


def shortened(column: str, length: str = "%(length)s::int") -> str:
    """SQL for the start of a text. `left` walks through every character, even of a short one."""
    cut = f"left({column}, {length})"
    return f"CASE WHEN octet_length({column}) > {length} THEN {cut} ELSE {column} END"


async def _related(db: Connection, caller: Caller, task: Task, repository: str | None) -> list[int]:
    """The decisions and constraints about the same things as the task, best first."""
    subjects = [_weighted_terms(task, fields) for fields in _SUBJECTS]
    subjects[0][task.id.lower()] = 3
    scope = Scope((Category.CONSTRAINTS, Category.DECISIONS), repository=repository)
    matches = await postings.count_matches(db, caller, scope, list(dict.fromkeys(chain(*subjects))))
    rankings = []
    for subject in subjects:
        factors = Counter({term: subject[term] * rare for term, rare in matches.rarities.items()})
        strongest = [Word(*each) for each in (+factors).most_common(_TERMS_RANKED)]
        rankings.append(
            await postings.score_best(db, caller, scope, matches, strongest, _HITS, _EFFORT)
        )
    hits = [hit for turn in zip_longest(*sorted(rankings, reverse=True)) for hit in turn if hit]
    return [key for score, key in hits if score >= hits[0][0] * _LEAST_SCORE]


def _weighted_terms(task: Task, fields: Mapping[str, tuple[int, int]]) -> Counter[str]:
    weighted: Counter[str] = Counter()
    for name, (weight, most) in fields.items():
        commonest = Counter(terms(getattr(task, name)[:_FIELD_CHARACTERS])).most_common(most)
        weighted.update({term: weight for term, _ in commonest})
    return weighted
