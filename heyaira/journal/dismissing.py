"""Taking unfinished work out of the briefing, until its thread is asked something new."""

from heyaira.continuity.checkpoints.quotes import last_prompt
from heyaira.continuity.records import Checkpoint
from heyaira.journal import checkpoints
from heyaira.journal.access import with_database
from heyaira.journal.database import Database
from heyaira.journal.history import visible_run
from heyaira.journal.place import Journal


@with_database
def dismiss(db: Database, journal: Journal, checkpoint: Checkpoint) -> bool:
    """Whether the thread is this journal's, so that a sync tells the other clones."""
    db.execute("INSERT OR IGNORE INTO dismissals VALUES (?)", (last_prompt(checkpoint),))
    if run := visible_run(db, checkpoint["session"]):
        checkpoints.save(db, journal, run)
    return run is not None
