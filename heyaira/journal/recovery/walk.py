"""The order in which `expand` goes through the journal when there is no query.

A position is where the walk has got to, not a count, so writes cause no gap and no repeat.
"""

from collections.abc import Iterator
from typing import NamedTuple

from heyaira.continuity.budget.pages import Item
from heyaira.journal import checkpoints
from heyaira.journal.database import Database
from heyaira.journal.recovery.items import Event, checkpoint_item, event_item, find_item
from heyaira.journal.rows import select
from heyaira.journal.storage import StoredRun

CHECKPOINT, MESSAGES, EVENTS, OTHER_MESSAGES, OTHER_EVENTS = range(5)

_QUERIES = {
    MESSAGES: """
        SELECT m.id, b.seq, b.at FROM branch_messages b JOIN messages m USING (seq)
        WHERE b.branch = :branch AND (b.at, b.seq) < (:at, :seq) ORDER BY b.at DESC, b.seq DESC""",
    EVENTS: """
        SELECT * FROM events WHERE kind != 'message.recorded' AND session = :session
            AND seq < :seq ORDER BY seq DESC""",
    OTHER_MESSAGES: """
        SELECT id, seq, '' FROM messages m WHERE seq < :seq AND NOT EXISTS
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
    db: Database, run: StoredRun | None, start: Position, whole_journal: bool
) -> Iterator[tuple[Item, Position]]:
    """The thread's checkpoint, messages, then events and artifacts; then all else. Newest first."""
    if run and start.stage == CHECKPOINT:
        yield checkpoint_item(checkpoints.current(db, run)), Position(MESSAGES)
    thread = {"session": run and run.session, "branch": run and run.branch}
    for stage in range(max(start.stage, MESSAGES), (OTHER_EVENTS if whole_journal else EVENTS) + 1):
        after = start if stage == start.stage else Position(stage)
        bounds = {"seq": after.seq or 2**62, "at": after.at or "~"}
        if stage in (EVENTS, OTHER_EVENTS):
            for event in select(db, Event, _QUERIES[stage], thread | bounds):
                yield event_item(db, event), Position(stage, event.seq)
        else:
            for name, *place in db.execute(_QUERIES[stage], thread | bounds):
                yield find_item(db, name), Position(stage, *place)
