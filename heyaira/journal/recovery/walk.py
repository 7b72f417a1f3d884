"""The order in which `expand` goes through the journal when there is no query.

A position is where the walk has got to, not a count, so writes cause no gap and no repeat.
"""

from collections.abc import Iterator
from typing import NamedTuple

from heyaira.continuity.budget.pages import Item
from heyaira.journal import checkpoints
from heyaira.journal.database import Database
from heyaira.journal.order import END, last_change
from heyaira.journal.recovery.items import Event, checkpoint_item, event_item, find_item
from heyaira.journal.rows import select
from heyaira.journal.storage import StoredRun

CHECKPOINT, MESSAGES, EVENTS, STEPS, OTHER_MESSAGES, OTHER_EVENTS, OTHER_STEPS = range(7)

# A record that has moved since the first page keeps the place that it had then.
_OF_THREAD = """
    SELECT id, arrival, iif(moved_by > :as_of, moved_from, position) AS place
    FROM history JOIN {} ON id = history.record
    WHERE branch = :branch AND arrival <= :as_of AND (place, arrival) < (:position, :seq)
    ORDER BY place DESC, arrival DESC"""
_OF_OTHERS = """
    SELECT id, seq, 0 FROM {} WHERE seq < :seq AND NOT EXISTS
        (SELECT 1 FROM history WHERE branch = :branch AND history.record = id
             AND (arrival <= :as_of OR session = :session))
    ORDER BY seq DESC"""
_EVENTS = """
    SELECT * FROM events WHERE kind != 'message.recorded' AND kind != 'step.recorded'
        AND session {} :session AND seq < :seq ORDER BY seq DESC"""
_QUERIES = {
    MESSAGES: _OF_THREAD.format("messages"),
    EVENTS: _EVENTS.format("="),
    STEPS: _OF_THREAD.format("steps"),
    OTHER_MESSAGES: _OF_OTHERS.format("messages"),
    OTHER_EVENTS: _EVENTS.format("IS NOT"),
    OTHER_STEPS: _OF_OTHERS.format("steps"),
}


class Position(NamedTuple):
    """In `stage`, just after the record with this number and position; None is its start."""

    stage: int
    as_of: int | None = None  # the last change to any history, at the first page
    seq: int | None = None
    position: int | None = None


def walk(
    db: Database, run: StoredRun | None, start: Position, whole_journal: bool
) -> Iterator[tuple[Item, Position]]:
    """The thread's checkpoint, messages, events and steps; then all else. Newest first."""
    as_of = start.as_of or last_change(db)
    if run and start.stage == CHECKPOINT:
        yield checkpoint_item(checkpoints.current(db, run)), Position(MESSAGES, as_of)
    thread = {"session": run and run.session, "branch": run and run.branch, "as_of": as_of}
    for stage in range(max(start.stage, MESSAGES), (OTHER_STEPS if whole_journal else STEPS) + 1):
        is_begun = stage == start.stage and start.seq is not None
        after = start if is_begun else Position(stage, as_of, END, END)
        values = thread | {"seq": after.seq, "position": after.position}
        if stage in (EVENTS, OTHER_EVENTS):
            for event in select(db, Event, _QUERIES[stage], values):
                yield event_item(db, event), Position(stage, as_of, event.seq)
        else:
            for name, *place in db.execute(_QUERIES[stage], values):
                yield find_item(db, name), Position(stage, as_of, *place)
