"""The search index: SQLite's FTS5, fed with our own terms.

It is a file of its own, brought up to date by the search that needs it: an append pays
nothing for it and never waits for it. It numbers each record by the event that recorded it.
"""

import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager

from heyaira import __version__
from heyaira.continuity.search.conversation import message_weights
from heyaira.continuity.search.terms import terms
from heyaira.continuity.text import compact_json
from heyaira.journal.database import (
    Database,
    connect_privately,
    locked,
    remove_database,
    transaction,
)
from heyaira.journal.place import Journal
from heyaira.journal.recovery.items import Event, event_item
from heyaira.journal.rows import column, select

_SCHEMA = """
    -- Text arrives as terms already, so FTS5 only has to split it at the spaces.
    CREATE VIRTUAL TABLE terms USING fts5 (text, content='', tokenize="ascii tokenchars '-.+#_'");
    -- A session's messages have consecutive turns, which revisions keep. All else stands alone.
    CREATE TABLE records (event INTEGER PRIMARY KEY, id, session, turn, replaced_by);
    CREATE INDEX records_by_id ON records (id);
    CREATE INDEX records_by_turn ON records (turn);
    CREATE INDEX records_by_session ON records (session, turn);
    -- The best hits are scored again as on the server, since that finds more than FTS5's BM25.
    CREATE TABLE weights (event INTEGER PRIMARY KEY, weights TEXT);
    CREATE TABLE searches (name TEXT PRIMARY KEY, terms TEXT, events TEXT);
"""
# Another release may split text in another way.
_LAYOUT = zlib.crc32(f"{__version__} {_SCHEMA}".encode()) >> 1
_PATIENCE_SECONDS = 120

# Routine events and checkpoints made of quotations would only crowd out the messages.
_NEW_EVENTS = """
    SELECT * FROM events e WHERE seq > ? AND CASE kind
        WHEN 'message.recorded' THEN (SELECT event = e.seq FROM messages WHERE id = record)
        WHEN 'step.recorded' THEN (SELECT event = e.seq FROM steps WHERE id = e.record)
        WHEN 'run.started' THEN FALSE
        WHEN 'run.finished' THEN details NOT LIKE '%"complete"%'
        WHEN 'checkpoint.written' THEN (SELECT supplied FROM checkpoints WHERE id = e.record)
        ELSE TRUE END
    ORDER BY seq"""
_REPLACE = "UPDATE records SET replaced_by = :seq WHERE id = :id AND replaced_by IS NULL"
_ADD_MESSAGE = """
    INSERT INTO records (event, id, session, turn) VALUES (:seq, :id, :session, coalesce(
        (SELECT turn FROM records WHERE id = :id),
        (SELECT max(turn) + 1 FROM records WHERE session = :session AND turn > 0),
        :seq * 1000000000))"""
_ADD_OTHER = "INSERT INTO records VALUES (:seq, :id, :session, -:seq * 1000000000, NULL)"


@contextmanager
def opened_index(db: Database, journal: Journal) -> Iterator[tuple[Database, int]]:
    """The index, and the number of the last event in it."""
    with locked(journal.folder / "index.lock", _PATIENCE_SECONDS):
        with closing(connect_privately(journal.index)) as index:
            is_usable = column(index, "PRAGMA user_version") == [_LAYOUT]
        if not is_usable:
            remove_database(journal.index)
        with closing(connect_privately(journal.index)) as index:
            if not is_usable:
                index.executescript(f"{_SCHEMA} PRAGMA user_version = {_LAYOUT}")
            with transaction(index):
                yield index, _catch_up(index, db)


def _catch_up(index: Database, db: Database) -> int:
    last: int = column(index, "SELECT coalesce(max(event), 0) FROM records")[0]
    for event in select(db, Event, _NEW_EVENTS, (last,)):
        last, values = event.seq, event._asdict()
        values["id"] = event.record if event.kind.endswith(".recorded") else None
        index.execute(_REPLACE, values)
        index.execute(_ADD_MESSAGE if event.kind == "message.recorded" else _ADD_OTHER, values)
        text = event_item(db, event).text
        words, weights = " ".join(terms(text)), compact_json(message_weights(text))
        index.execute("INSERT INTO terms (rowid, text) VALUES (?, ?)", (event.seq, words))
        index.execute("INSERT INTO weights VALUES (?, ?)", (event.seq, weights))
    return last
