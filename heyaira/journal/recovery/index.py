"""The search index.

It is a file of its own, brought up to date by the search that needs it: an append pays
nothing for it and never waits for it. It numbers each record by the event that recorded it.
"""

import hashlib
import json
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from heyaira import __version__
from heyaira.continuity.budget.cursors import foreign_cursor
from heyaira.continuity.search.conversation import BLOCK, REACH, message_weights
from heyaira.continuity.text import compact_json
from heyaira.journal.database import Database, connect_privately, transaction
from heyaira.journal.place import Journal
from heyaira.journal.recovery.items import Event, event_item

_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    -- `entries` packs 64-bit numbers: an event's number times 256, plus the term's weight there.
    CREATE TABLE IF NOT EXISTS postings (term TEXT, entries BLOB);
    CREATE INDEX IF NOT EXISTS postings_by_term ON postings (term);
    -- A session's messages have consecutive turns, which their revisions keep.
    CREATE TABLE IF NOT EXISTS turns (message INTEGER PRIMARY KEY, turn INTEGER UNIQUE);
    CREATE TABLE IF NOT EXISTS sessions (session TEXT PRIMARY KEY, last_turn INTEGER);
    CREATE TABLE IF NOT EXISTS progress (version TEXT, up_to INTEGER);
    -- A cursor names its query in a few characters, however long that is.
    CREATE TABLE IF NOT EXISTS queries (name TEXT PRIMARY KEY, terms TEXT);
"""
# Under names that no term has, three lists in step: each record's event, turn and message.
_EVENTS, _TURNS, _MESSAGES = " events", " turns", " messages"
_EVENTS_AT_ONCE = 25_000
_PATIENCE_SECONDS = 120


@contextmanager
def opened_index(journal: Journal) -> Iterator[Database]:
    with closing(connect_privately(journal.index, _PATIENCE_SECONDS)) as index:
        index.executescript(_SCHEMA)
        yield index


def name_query(index: Database, terms: Sequence[str]) -> str:
    text = compact_json(terms)
    name = hashlib.sha256(text.encode()).hexdigest()[:10]
    index.execute("INSERT OR IGNORE INTO queries VALUES (?, ?)", (name, text))
    return name


def named_query(index: Database, name: str) -> list[str]:
    row = index.execute("SELECT terms FROM queries WHERE name = ?", (name,)).fetchone()
    if row is None:
        raise foreign_cursor()
    return list(json.loads(row["terms"]))


def catch_up(index: Database, db: Database) -> int:
    """Index what is new. Returns the number of the last event."""
    last: int = db.execute("SELECT coalesce(max(seq), 0) FROM events").fetchone()[0]
    while True:
        with transaction(index):
            progress = index.execute("SELECT * FROM progress").fetchone()
            # Another release may split text in another way.
            done = progress["up_to"] if progress and progress["version"] == __version__ else 0
            if done >= last:
                return last
            if not done:
                for table in ("postings", "turns", "sessions"):
                    index.execute(f"DELETE FROM {table}")
            up_to = min(last, done + _EVENTS_AT_ONCE)
            index.executemany(
                "INSERT INTO postings VALUES (?, ?)", _postings(index, db, done, up_to)
            )
            index.execute("DELETE FROM progress")
            index.execute("INSERT INTO progress VALUES (?, ?)", (__version__, up_to))


def records(index: Database, up_to: int) -> list[tuple[int, int, int]]:
    """Each record's event, turn and message's number; the last two are 0 for other records."""
    lists = (_numbers(index, name) for name in (_EVENTS, _TURNS, _MESSAGES))
    return [record for record in zip(*lists, strict=False) if record[0] <= up_to]


def weights_of(index: Database, term: str, up_to: int) -> dict[int, int]:
    """The term's weight in each record that has it, by event."""
    return {entry >> 8: entry & 255 for entry in _numbers(index, term) if entry >> 8 <= up_to}


def _numbers(index: Database, term: str) -> Sequence[int]:
    numbers = array("Q")
    for row in index.execute("SELECT entries FROM postings WHERE term = ? ORDER BY rowid", (term,)):
        numbers.frombytes(row[0])
    return numbers


def _postings(index: Database, db: Database, after: int, up_to: int) -> list[tuple[str, bytes]]:
    postings: defaultdict[str, array[int]] = defaultdict(lambda: array("Q"))
    # Routine events and checkpoints made of quotations would only crowd out the messages.
    events = db.execute(
        """SELECT e.*, m.seq AS message, m.text FROM events e
               LEFT JOIN messages m ON m.id = e.record AND m.event = e.seq
           WHERE e.seq > ? AND e.seq <= ? AND CASE e.kind
               WHEN 'message.recorded' THEN m.id IS NOT NULL
               WHEN 'run.started' THEN FALSE
               WHEN 'run.finished' THEN e.details NOT LIKE '%"complete"%'
               WHEN 'checkpoint.written' THEN (SELECT supplied FROM checkpoints WHERE id = e.record)
               ELSE TRUE END
           ORDER BY e.seq""",
        (after, up_to),
    )
    for event in events:
        message = event["message"] or 0
        postings[_EVENTS].append(event["seq"])
        postings[_TURNS].append(message and _turn(index, event["session"], message))
        postings[_MESSAGES].append(message)
        number = event["seq"] << 8
        text = event["text"] if message else event_item(db, Event(*event[:7])).text
        for term, weight in message_weights(text).items():
            postings[term].append(number | weight)
    return [(term, entries.tobytes()) for term, entries in sorted(postings.items())]


def _turn(index: Database, session: str, message: int) -> int:
    if known := index.execute("SELECT turn FROM turns WHERE message = ?", (message,)).fetchone():
        return int(known[0])
    last = index.execute("SELECT last_turn FROM sessions WHERE session = ?", (session,)).fetchone()
    turn: int = last[0] + 1 if last else 0
    if not last or turn % BLOCK >= BLOCK - REACH:
        highest = index.execute("SELECT coalesce(max(turn), 0) FROM turns").fetchone()[0]
        turn = (highest // BLOCK + 1) * BLOCK + REACH
    index.execute("INSERT INTO turns VALUES (?, ?)", (message, turn))
    index.execute("INSERT OR REPLACE INTO sessions VALUES (?, ?)", (session, turn))
    return turn
