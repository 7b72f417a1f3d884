"""`journal recover`: checking the journal, and telling what was repaired."""

from typing import Any

from heyaira.journal import spool
from heyaira.journal.access import with_database
from heyaira.journal.database import Database, change_setting, setting, transaction
from heyaira.journal.place import Journal
from heyaira.journal.repair import damage
from heyaira.journal.rows import stored_json


@with_database
def recover(db: Database, journal: Journal) -> dict[str, Any]:
    """Import the spool and check the whole database. Reports each repair since the last call."""
    damage.check(db)
    spool.import_waiting(db, journal)
    with transaction(db):
        events = db.execute(
            """SELECT seq, kind, details FROM events
               WHERE kind != 'message.recorded' AND session = '' AND seq > ? ORDER BY seq""",
            (setting(db, "reported_up_to", 0),),
        ).fetchall()
        if events:
            change_setting(db, "reported_up_to", events[-1][0])
    files = [stored_json(details) for _, kind, details in events if kind == "spool.imported"]
    aside = [stored_json(details) for _, kind, details in events if kind == "database.replaced"]
    return {
        **{count: sum(file[count] for file in files) for count in ("stored", "duplicate", "bad")},
        "files": files,
        "set_aside": aside,
        "still_waiting": [str(path) for path in spool.waiting_files(journal)],
    }
