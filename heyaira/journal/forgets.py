"""Orders to forget: keeping them, and deleting what they name from a database."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from heyaira.home import write_private
from heyaira.journal.database import Database
from heyaira.journal.place import Journal
from heyaira.journal.rows import select

# The `forgets` table again, so that it outlives a database that is destroyed.
_COPY = "forgets.json"


class Order(NamedTuple):
    id: str
    scope: str
    destination: str
    at: str


def kept_orders(db: Database) -> list[Order]:
    return list(select(db, Order, "SELECT id, scope, destination, at FROM forgets"))


def save_orders(db: Database, journal: Journal) -> None:
    write_private(journal.folder / _COPY, json.dumps([each._asdict() for each in kept_orders(db)]))


def saved_orders(journal: Journal) -> list[Order]:
    try:
        saved = json.loads((journal.folder / _COPY).read_bytes())
    except (FileNotFoundError, ValueError):
        return []
    return [Order._make(order[field] for field in Order._fields) for order in saved]


def apply_orders(db: Database, orders: Iterable[Order]) -> int:
    """Keep the orders, and delete all that any kept order names. Counts the messages."""
    db.executemany(
        """INSERT INTO forgets (id, scope, destination, at) VALUES (?, ?, ?, ?)
           ON CONFLICT DO UPDATE SET at = excluded.at, sent = 0 WHERE excluded.at > at""",
        orders,
    )

    named = "(SELECT id FROM forgets WHERE scope = 'message')"
    doomed = f"id IN {named} OR {_in_forgotten_session('messages.at')}"
    # A supplied summary or a native state may hold a message's words without naming it.
    touched = f"session IN (SELECT session FROM messages WHERE {doomed})"
    written_at = "json_extract(record, '$.at')"
    (count,) = db.execute(f"SELECT count(*) FROM messages WHERE {doomed}").fetchone()
    for statement in (
        f"""checkpoints WHERE {touched} OR {_in_forgotten_session(written_at)}
            OR id IN (SELECT checkpoint FROM checkpoint_sources WHERE message IN {named})""",
        f"native_states WHERE {touched} OR {_in_forgotten_session('native_states.at')}",
        f"artifacts WHERE {_in_forgotten_session('artifacts.at')}",
        f"events WHERE record IN {named} OR {_in_forgotten_session('events.at')}",
        f"messages WHERE {doomed}",
        f"""runs WHERE {_in_forgotten_session("started_at")}
            AND id NOT IN (SELECT run FROM messages UNION SELECT run FROM checkpoints)""",
        """branches WHERE name IN (SELECT id FROM forgets WHERE scope = 'session')
           AND name NOT IN (SELECT branch FROM runs)""",
    ):
        db.execute(f"DELETE FROM {statement}")
    return int(count)


def _in_forgotten_session(at: str) -> str:
    return f"""EXISTS (SELECT 1 FROM forgets f
                       WHERE f.id = session AND f.scope = 'session' AND f.at >= {at})"""
