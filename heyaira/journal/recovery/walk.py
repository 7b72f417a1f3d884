"""The order in which `expand` goes through the journal when there is no query.

A position is where the walk has got to, not a count, so writes cause no gap and no repeat.
"""

import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from heyaira.continuity.budget.pages import Item
from heyaira.journal import checkpoints
from heyaira.journal.database import Database
from heyaira.journal.recovery.items import checkpoint_item, event_item, message_item

CHECKPOINT, MESSAGES, EVENTS, OTHER_MESSAGES, OTHER_EVENTS = range(5)

_QUERIES = {
    MESSAGES: """
        SELECT m.* FROM branch_messages b JOIN messages m USING (seq)
        WHERE b.branch = :branch AND (b.at, b.seq) < (:at, :seq) ORDER BY b.at DESC, b.seq DESC""",
    EVENTS: """
        SELECT * FROM events WHERE kind != 'message.recorded' AND session = :session
            AND seq < :seq ORDER BY seq DESC""",
    OTHER_MESSAGES: """
        SELECT * FROM messages m WHERE seq < :seq AND NOT EXISTS
            (SELECT 1 FROM branch_messages WHERE branch = :branch AND at = m.at AND seq = m.seq)
        ORDER BY seq DESC""",
    OTHER_EVENTS: """
        SELECT * FROM events WHERE kind != 'message.recorded' AND session IS NOT :session
            AND seq < :seq ORDER BY seq DESC""",
}


class Position(NamedTuple):
    """In `stage`, just after the record with this number and time; 0 and "" are its start."""

    stage: int
    seq: int = 0
    at: str = ""


def walk(
    db: Database, run: sqlite3.Row | None, start: Position, whole_journal: bool
) -> Iterator[tuple[Item, Position]]:
    """The thread's checkpoint, messages, then events and artifacts; then all else. Newest first."""
    if run and start.stage == CHECKPOINT:
        yield checkpoint_item(checkpoints.current(db, run)), Position(MESSAGES)
    thread = {key: run[key] if run else None for key in ("session", "branch")}
    for stage in range(max(start.stage, MESSAGES), (OTHER_EVENTS if whole_journal else EVENTS) + 1):
        after = start if stage == start.stage else Position(stage)
        bounds = {"seq": after.seq or 2**62, "at": after.at or "~"}
        for row in db.execute(_QUERIES[stage], thread | bounds):
            item = event_item(db, row) if stage in (EVENTS, OTHER_EVENTS) else message_item(row)
            yield item, Position(stage, row["seq"], row["at"] if stage == MESSAGES else "")
