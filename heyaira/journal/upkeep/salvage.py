"""Setting a corrupt database aside, and building its successor from all that can still be read."""

import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from heyaira.home import sync_folder
from heyaira.journal import spool
from heyaira.journal.access import with_database
from heyaira.journal.database import (
    PATIENCE_SECONDS,
    Database,
    change_setting,
    connect,
    files_of,
    locked,
    remove_database,
    setting,
    transaction,
)
from heyaira.journal.place import Journal, unique_stamp
from heyaira.journal.storage import add_event, store
from heyaira.journal.upkeep import damage
from heyaira.journal.upkeep.backups import backup_files, draft_path, remove_drafts
from heyaira.journal.upkeep.forget import apply_orders, saved_orders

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
    DELETE FROM checkpoints WHERE run NOT IN (SELECT id FROM runs);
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
    damage.check(db)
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
        if damage.is_sound(journal.database):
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


def _rebuild(db: Database, journal: Journal) -> None:
    """Row numbers are never used twice, so rows from a database and its backups fit together."""
    empty = db.serialize()

    def copy(table: str, row: damage.Row) -> None:
        with suppress(sqlite3.OperationalError, sqlite3.IntegrityError):  # a row out of shape
            values = ",".join("?" * len(row))
            db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({values})", list(row.values()))

    db.execute("PRAGMA foreign_keys = OFF")
    with transaction(db):
        blemished = []  # used only where no backup has the row whole
        for source in [journal.database, *backup_files(journal)]:
            for table, row, whole in damage.readable_rows(source, empty):
                if whole:
                    copy(table, row)
                else:
                    blemished.append((table, row))
            if source != journal.database and damage.is_sound(source):
                break
        for table, row in blemished:
            copy(table, row)
    db.executescript(f"BEGIN; {_REPAIRS} COMMIT;")
    db.execute("PRAGMA foreign_keys = ON")
    with transaction(db):
        apply_orders(db, saved_orders(journal))
        for path in spool.processed_files(journal):
            for entry in spool.read_entries(path.read_bytes())[0]:
                store(db, entry)
