"""Each record of the journal as an item of a page."""

import json
import sqlite3

from heyaira.continuity.budget.pages import Item
from heyaira.continuity.checkpoints.cards import checkpoint_text, checkpoint_totals
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import Checkpoint
from heyaira.journal import checkpoints
from heyaira.journal.database import Database
from heyaira.journal.storage import latest_run


def message_item(row: sqlite3.Row) -> Item:
    details = {"role": row["role"], "session": row["session"]}
    if row["status"] != "complete":
        details["status"] = row["status"]
    return Item(row["id"], "message", row["text"], row["at"], details)


def checkpoint_item(checkpoint: Checkpoint) -> Item:
    covers = [name for name, total in checkpoint_totals(checkpoint).items() for _ in range(total)]
    text = checkpoint_text(checkpoint)
    return Item(checkpoint["id"], "checkpoint", text, checkpoint["at"], covers=covers)


def event_item(db: Database, event: sqlite3.Row) -> Item:
    """The message, checkpoint or artifact that the event made, or else the event itself."""
    if event["kind"] in ("message.recorded", "checkpoint.written", "artifact.added") and (
        item := _record_item(db, event["record"])
    ):
        return item
    facts = [f"{name}: {value}" for name, value in json.loads(event["details"]).items() if value]
    details = {"session": event["session"]} if event["session"] else {}
    return Item(
        f"e{event['seq']}", "event", "; ".join([event["kind"], *facts]), event["at"], details
    )


def find_item(db: Database, item_id: str) -> Item:
    if item := _record_item(db, item_id):
        return item
    if event := db.execute("SELECT * FROM events WHERE 'e' || seq = ?", (item_id,)).fetchone():
        return event_item(db, event)
    # A checkpoint that was never saved goes by its run's id; one that was replaced, by its event.
    known = db.execute(
        """SELECT session FROM runs WHERE id = :id UNION ALL
           SELECT session FROM events WHERE kind = 'checkpoint.written' AND record = :id""",
        {"id": item_id},
    ).fetchone()
    if known and (run := latest_run(db, known["session"])):
        return checkpoint_item(checkpoints.current(db, run))
    raise HeyAiraError("not_found", f"This journal has no record {item_id}.")


def _record_item(db: Database, record_id: str) -> Item | None:
    key = (record_id,)
    if row := db.execute("SELECT * FROM messages WHERE id = ?", key).fetchone():
        return message_item(row)
    if row := db.execute("SELECT * FROM checkpoints WHERE id = ?", key).fetchone():
        return checkpoint_item(checkpoints.as_checkpoint(row))
    if row := db.execute("SELECT * FROM artifacts WHERE id = ?", key).fetchone():
        metadata = "" if row["metadata"] == "{}" else f"\n{row['metadata']}"
        text = f"{row['path']}\n{row['size']:,} bytes, sha256 {row['sha256']}{metadata}"
        return Item(row["id"], "artifact", text, row["at"], {"session": row["session"]})
    return None
