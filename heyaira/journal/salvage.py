"""Setting a corrupt database aside, and building its successor from all that can still be read."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from heyaira.home import sync_folder
from heyaira.journal import spool
from heyaira.journal.access import with_database
from heyaira.journal.backups import backup_files, draft_path, remove_drafts
from heyaira.journal.database import (
    PATIENCE_SECONDS,
    Database,
    change_setting,
    check_integrity,
    connect,
    files_of,
    is_corruption,
    locked,
    remove_database,
    setting,
    transaction,
)
from heyaira.journal.forget import apply_orders, saved_orders
from heyaira.journal.place import Journal, unique_stamp
from heyaira.journal.storage import add_event, store

# Not `marks` and `leases`, which must not outlive the rest, nor what _REPAIRS makes again.
_TABLES = (
    "settings",
    "forgets",
    "branches",
    "runs",
    "messages",
    "events",
    "checkpoints",
    "native_states",
    "artifacts",
)
_REPAIRS = """
    -- A message whose run was lost has lost its destination too. It is given one that no server
    -- has, unless the rest of its session tells, so that it cannot go to the wrong project.
    INSERT INTO runs (id, session, agent, branch, work_tree, destination, held, started_at)
    SELECT run, session, agent, session, '',
        coalesce((SELECT min(destination) FROM runs r WHERE r.session = m.session
                  HAVING min(destination) = max(destination)), 'unknown'),
        TRUE, min(at)
    FROM messages m WHERE run NOT IN (SELECT id FROM runs) GROUP BY run;
    UPDATE runs SET last_message_at = (SELECT max(at) FROM messages WHERE run = runs.id);
    INSERT OR IGNORE INTO branches SELECT branch, NULL, min(started_at) FROM runs GROUP BY branch;
    DELETE FROM branch_messages
    WHERE seq NOT IN (SELECT seq FROM messages) OR branch NOT IN (SELECT name FROM branches);
    INSERT OR IGNORE INTO branch_messages
    SELECT r.branch, m.at, m.seq FROM messages m JOIN runs r ON r.id = m.run;
    INSERT OR IGNORE INTO events (seq, kind, session, record, at, details)
    SELECT event, 'message.recorded', session, id, at, '{}' FROM messages;
    DELETE FROM checkpoints WHERE run NOT IN (SELECT id FROM runs) OR NOT json_valid(record);
    INSERT OR IGNORE INTO checkpoint_sources
    SELECT c.id, source.value FROM checkpoints c, json_tree(c.record, '$.summary') source
    WHERE source.path LIKE '%.sources';
    -- Without its mark the journal could not tell what a server has lost, so all is offered again.
    UPDATE messages SET sent = 0;
    UPDATE checkpoints SET sent = 0;
    UPDATE forgets SET sent = 0;
"""


@with_database
def recover(db: Database, journal: Journal) -> dict[str, Any]:
    """Import the spool and check the whole database. Reports each repair since the last call."""
    check_integrity(db)
    spool.import_waiting(db, journal)
    with transaction(db):
        events = db.execute(
            """SELECT * FROM events WHERE kind != 'message.recorded' AND session = '' AND seq > ?
               ORDER BY seq""",
            (setting(db, "reported_up_to", 0),),
        ).fetchall()
        if events:
            change_setting(db, "reported_up_to", events[-1]["seq"])

    def details(kind: str) -> list[dict[str, Any]]:
        return [json.loads(event["details"]) for event in events if event["kind"] == kind]

    files = details("spool.imported")
    return {
        **{count: sum(file[count] for file in files) for count in ("stored", "duplicate", "bad")},
        "files": files,
        "set_aside": details("database.replaced"),
        "still_waiting": [str(path) for path in spool.waiting_files(journal)],
    }


def replace_if_corrupt(journal: Journal) -> None:
    with locked(journal.folder, PATIENCE_SECONDS):
        remove_database(journal.index)  # it may be what is damaged, and it is only a cache
        if _is_sound(journal.database):
            return
        remove_drafts(journal)
        draft = draft_path(journal)
        aside = journal.make_folder("corrupt", unique_stamp())
        with closing(connect(draft)) as db:
            _rebuild(db, journal)
            saved = db.execute("SELECT count(*) FROM messages").fetchone()[0]
            add_event(db, "database.replaced", path=str(aside), messages_saved=saved)
        *logs, damaged = files_of(journal.database)
        for log in filter(Path.exists, logs):
            log.rename(aside / log.name)
        # A link and then a rename: at no moment is the journal without a database.
        (aside / damaged.name).hardlink_to(damaged)
        sync_folder(aside)
        draft.replace(damaged)
        sync_folder(journal.folder)
    journal.notes.append(
        f"The journal's database was corrupt. It is kept in {aside}; "
        f"{saved:,} messages were saved from it, its backups and imported spool files."
    )


def _read_only(path: Path) -> Database:
    return sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)


def _is_sound(path: Path) -> bool:
    try:
        with closing(_read_only(path)) as db:
            check_integrity(db)
    except sqlite3.DatabaseError as error:
        if not is_corruption(error):
            raise
        return False
    return True


def _rebuild(db: Database, journal: Journal) -> None:
    """Row numbers are never used twice, so rows from a database and its backups fit together."""
    db.execute("PRAGMA foreign_keys = OFF")
    with transaction(db):
        for source in [journal.database, *backup_files(journal)]:
            with suppress(sqlite3.Error), closing(_read_only(source)) as old:
                _copy_rows(old, db)
            if source != journal.database and _is_sound(source):
                break
    db.executescript(f"BEGIN; {_REPAIRS} COMMIT;")
    db.execute("PRAGMA foreign_keys = ON")
    with transaction(db):
        apply_orders(db, saved_orders(journal))
        for path in spool.processed_files(journal):
            for entry in spool.read_entries(path.read_bytes())[0]:
                store(db, entry)


def _copy_rows(old: Database, db: Database) -> None:
    old.text_factory = lambda raw: raw.decode(errors="replace")
    old.execute("PRAGMA writable_schema = ON")  # lets SQLite read a file that was cut short

    def copy(table: str, row: Any) -> None:
        db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({','.join('?' * len(row))})", row)

    for table in _TABLES:
        for row in _readable_rows(old, table):
            copy(table, row)
    with suppress(sqlite3.DatabaseError):
        for row in old.execute("SELECT * FROM branch_messages"):
            copy("branch_messages", row)


def _readable_rows(old: Database, table: str) -> Iterator[tuple[Any, ...]]:
    """Steps over damaged pages: a row at a time at first, and then in ever longer strides."""
    # One row a query, since the driver reads ahead and would lose the last good row to an error.
    query = f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1"
    after, failures = 0, 0
    while after < 2**40:
        try:
            row = old.execute(query, (after,)).fetchone()
        except sqlite3.DatabaseError:
            failures += 1
            after += 1 + failures**2 // 1_000_000 * (after // 1000 + 1)
            continue
        if row is None:
            return
        after, failures = max(after + 1, row[0]), 0
        yield row[1:]
