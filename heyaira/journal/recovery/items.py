"""Each record of the journal as an item of a page."""

from typing import NamedTuple

from heyaira.continuity.budget.pages import Item
from heyaira.continuity.checkpoints.whole import checkpoint_text, checkpoint_totals
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import Checkpoint, Message, shown_text
from heyaira.continuity.steps import Step
from heyaira.continuity.text import compact_json
from heyaira.journal.checkpoints import StoredCheckpoint, as_checkpoint, current
from heyaira.journal.database import Database
from heyaira.journal.extras import artifacts
from heyaira.journal.history import as_message, as_step
from heyaira.journal.rows import column, first, stored_json
from heyaira.journal.storage import latest_run


class Event(NamedTuple):
    seq: int
    hash: bytes | None
    kind: str
    session: str
    record: str
    at: str
    details: str


def message_item(message: Message) -> Item:
    details = {"role": message["role"], "session": message["session"]}
    if message["status"] != "complete":
        details["status"] = message["status"]
    return Item(message["id"], "message", shown_text(message), message["at"], details)


def step_item(step: Step) -> Item:
    lines = [step["subject"], step.get("purpose", ""), *step.get("paths", [])]
    lines += [f"[{item['status']}] {item['text'] or item['key']}" for item in step.get("plan", [])]
    lines += [f"commit {commit['id']} {commit['subject']}" for commit in step.get("commits", [])]
    if check := step.get("check"):
        verdict = {True: "passed", False: "failed", None: "no verdict"}[check["passed"]]
        lines += [f"{check['program']}: {verdict}", *check["failing"]]
    text = "\n".join(filter(None, [*lines, *step.get("lines", [])]))
    shown = ("action", "result", "exit_status", "session")
    details = {key: value for key, value in step.items() if key in shown}
    return Item(step["id"], "step", text, step["at"], details)


def checkpoint_item(checkpoint: Checkpoint) -> Item:
    covers = [name for name, total in checkpoint_totals(checkpoint).items() for _ in range(total)]
    text = checkpoint_text(checkpoint)
    return Item(checkpoint["id"], "checkpoint", text, checkpoint["at"], covers=covers)


def event_item(db: Database, event: Event) -> Item:
    """The message, step, checkpoint or artifact that the event made, or else the event itself."""
    made_one = event.kind.endswith(".recorded") or event.kind in (
        "checkpoint.written",
        "artifact.added",
    )
    if made_one and (item := _record_item(db, event.record)):
        return item
    facts = [f"{name}: {value}" for name, value in stored_json(event.details).items() if value]
    details = {"session": event.session} if event.session else {}
    return Item(f"e{event.seq}", "event", "; ".join([event.kind, *facts]), event.at, details)


def find_item(db: Database, item_id: str) -> Item:
    if item := _record_item(db, item_id):
        return item
    if event := first(db, Event, "SELECT * FROM events WHERE 'e' || seq = ?", (item_id,)):
        return event_item(db, event)
    # A checkpoint that was never saved goes by its run's id; one that was replaced, by its event.
    query = """SELECT session FROM runs WHERE id = :id UNION ALL
               SELECT session FROM events WHERE kind = 'checkpoint.written' AND record = :id"""
    for session in column(db, query, {"id": item_id}):
        if run := latest_run(db, session):
            return checkpoint_item(current(db, run))
    raise HeyAiraError("not_found", f"This journal has no record {item_id}.")


def _record_item(db: Database, record_id: str) -> Item | None:
    key = (record_id,)
    if message := first(db, as_message, "SELECT * FROM messages WHERE id = ?", key):
        return _marked_if_rewound(db, message_item(message), message["run"])
    if step := first(db, as_step, "SELECT record FROM steps WHERE id = ?", key):
        return _marked_if_rewound(db, step_item(step), step["run"])
    if row := first(db, StoredCheckpoint, "SELECT * FROM checkpoints WHERE id = ?", key):
        return checkpoint_item(as_checkpoint(row))
    for file in artifacts(db, "id = ?", record_id):
        text = "{path}\n{size:,} bytes, sha256 {sha256}".format(**file)
        text += f"\n{compact_json(file['metadata'])}" if file["metadata"] else ""
        return Item(record_id, "artifact", text, file["at"], {"session": file["session"]})
    return None


def _marked_if_rewound(db: Database, item: Item, run: str) -> Item:
    query = """SELECT 1 FROM history JOIN runs USING (branch)
               WHERE record = ? AND id = ? AND is_rewound"""
    if column(db, query, (item.id, run)):
        item.details["status"] = "rewound"
    return item
