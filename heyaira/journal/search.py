"""Ranking the journal against a query.

The index is a file of its own, brought up to date by the search that needs it: an append pays
nothing for it and never waits for it. It numbers each record by the event that recorded it.
"""

import hashlib
import json
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from heyaira import __version__
from heyaira.continuity.cursors import foreign_cursor
from heyaira.continuity.ranking import rarity, weights
from heyaira.continuity.text import compact_json
from heyaira.journal.database import Database, connect_privately, transaction
from heyaira.journal.items import event_item
from heyaira.journal.place import Journal

_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    -- `entries` packs 64-bit numbers: an event's number times 256, plus the term's weight there.
    CREATE TABLE IF NOT EXISTS postings (term TEXT, up_to INTEGER, entries BLOB);
    CREATE INDEX IF NOT EXISTS postings_by_term ON postings (term);
    CREATE TABLE IF NOT EXISTS progress (version TEXT, up_to INTEGER);
    -- A cursor names its query in a few characters, however long that is.
    CREATE TABLE IF NOT EXISTS queries (name TEXT PRIMARY KEY, terms TEXT);
"""
_EVERY_RECORD = ""  # the term that all records have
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
                index.execute("DELETE FROM postings")
            up_to = min(last, done + _EVENTS_AT_ONCE)
            index.executemany(
                "INSERT INTO postings VALUES (?, ?, ?)",
                ((term, up_to, entries) for term, entries in _postings(db, done, up_to)),
            )
            index.execute("DELETE FROM progress")
            index.execute("INSERT INTO progress VALUES (?, ?)", (__version__, up_to))


def rank(
    index: Database, db: Database, terms: Sequence[str], up_to: int, within: set[int] | None
) -> list[int]:
    """Event numbers, best first. Later events play no part, so that the order stays as it was."""
    total = len(_entries(index, _EVERY_RECORD, up_to))
    scores: Counter[int] = Counter()
    for term in terms:
        entries = _entries(index, term, up_to)
        worth = rarity(len(entries), total)
        for entry in entries:
            scores[entry >> 8] += worth * (entry & 255)
    found = scores.keys() if within is None else within.intersection(scores)
    return sorted(sorted(found, reverse=True), key=scores.__getitem__, reverse=True)


def _entries(index: Database, term: str, up_to: int) -> Sequence[int]:
    entries = array("Q")
    for row in index.execute("SELECT entries FROM postings WHERE term = ? ORDER BY rowid", (term,)):
        entries.frombytes(row[0])
    while entries and entries[-1] >> 8 > up_to:
        entries.pop()
    return entries


def _postings(db: Database, after: int, up_to: int) -> Iterator[tuple[str, bytes]]:
    postings: defaultdict[str, array[int]] = defaultdict(lambda: array("Q"))
    # Routine events and checkpoints made of quotations would only crowd out the messages.
    events = db.execute(
        """SELECT e.*, m.text FROM events e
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
        text = event_item(db, event).text if event["text"] is None else event["text"]
        number = event["seq"] << 8
        postings[_EVERY_RECORD].append(number)
        for term, weight in weights("", text).items():
            postings[term].append(number | weight)
    return ((term, entries.tobytes()) for term, entries in sorted(postings.items()))
