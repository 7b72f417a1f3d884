"""Finding the threads that may have left work, without reading the others."""

from collections.abc import Iterator
from itertools import islice

from heyaira.continuity import limits
from heyaira.continuity.checkpoints.quotes import last_prompt, open_requests
from heyaira.continuity.checkpoints.turns import is_answer
from heyaira.continuity.records import Checkpoint
from heyaira.continuity.text import seconds_ago
from heyaira.journal.database import Database
from heyaira.journal.history import closing_message
from heyaira.journal.rows import column, stored_json

# The conditions are spelled as their indexes are.
_CURRENT = """SELECT record FROM checkpoints c WHERE json_valid(record)
              AND seq = (SELECT max(seq) FROM checkpoints WHERE session = c.session)"""
_AT = "json_extract(record, '$.at')"
_DIED = f"{_CURRENT} AND json_array_length(record, '$.summary.next_steps') > 0"


def unfinished_sessions(db: Database) -> list[str]:
    """Those whose work no thread here has taken up: the recent ones, and a few older ones."""
    since = seconds_ago(limits.UNFINISHED_DAYS * 86400)
    recent = _checkpoints(db, f"{_DIED} AND {_AT} > ? ORDER BY {_AT} DESC", since)
    older = _checkpoints(
        db, f"{_DIED} AND {_AT} <= ? ORDER BY {_AT} DESC LIMIT {limits.OLDER_SEARCHED}", since
    )
    return [
        *islice(_left(db, recent), limits.RECENT_UNFINISHED),
        *islice(_never_summed_up(db, since), limits.RECENT_UNFINISHED),
        *islice(_left(db, older), limits.OLDER_UNFINISHED),
    ]


def successors(db: Database, session: str) -> list[Checkpoint]:
    query = f"{_CURRENT} AND json_extract(record, '$.continues.session') = ?"
    return list(_checkpoints(db, query, session))


def _never_summed_up(db: Database, since: str) -> Iterator[str]:
    """Summing up takes time, so not those that plainly end in an answer."""
    query = """SELECT session, branch FROM runs WHERE last_message_at > ? AND finished_at IS NULL
               AND NOT EXISTS (SELECT 1 FROM checkpoints WHERE session = runs.session)
               ORDER BY last_message_at DESC"""
    for session, branch in db.execute(query, (since,)).fetchall():
        if not ((last := closing_message(db, branch)) and is_answer(last)):
            yield session


def _left(db: Database, died: Iterator[Checkpoint]) -> Iterator[str]:
    for one in died:
        taken = [later["continues"]["last_prompt"] for later in successors(db, one["session"])]
        if open_requests(one) and not one.get("dismissed") and last_prompt(one) not in taken:
            yield one["session"]


def _checkpoints(db: Database, query: str, value: str) -> Iterator[Checkpoint]:
    return map(stored_json, column(db, query, (value,)))
