"""What the search index holds for each record.

A *document* is a record's terms with their weights. It lies on one *shelf*, by its kind and state,
so that a filter never has to discard what a search has read. Its *position* is the number of the
event that made it, which lets a cursor see the index as it stood. Its *owner* is 0 for the shared
record, or the number of the member to whom it is private.
"""

from enum import IntEnum
from typing import NotRequired, TypedDict

from heyaira.continuity.ids import ENTRY, RECEIPT, TASK
from heyaira.continuity.search.ranking import weights
from heyaira.continuity.text import compact_json
from heyaira.store.database import Connection, Row

SHARED = 0
CHECKPOINT, MESSAGE = "checkpoint", "message"


class Shelf(IntEnum):
    """In the order that `context_expand` walks them."""

    OPEN_TASKS = 1
    CONSTRAINTS = 2
    DECISIONS = 3
    CHECKPOINTS = 4
    NOTES = 5
    RECEIPTS = 6
    DONE_TASKS = 7
    MESSAGES = 8
    SUPERSEDED_CONSTRAINTS = 9
    SUPERSEDED_DECISIONS = 10
    SUPERSEDED_NOTES = 11


PRIVATE_SHELVES = (Shelf.CHECKPOINTS, Shelf.MESSAGES)
CURRENT = {"constraint": Shelf.CONSTRAINTS, "decision": Shelf.DECISIONS, "note": Shelf.NOTES}
SUPERSEDED = {
    "constraint": Shelf.SUPERSEDED_CONSTRAINTS,
    "decision": Shelf.SUPERSEDED_DECISIONS,
    "note": Shelf.SUPERSEDED_NOTES,
}

# A record's key in the index is its number within a block for its kind. An entry's is its number.
_KINDS = (ENTRY, TASK, RECEIPT, CHECKPOINT, MESSAGE)
_BLOCK = 10**9
# Enough for 5,000 ordinary paths. Megabytes of them would hold the project's lock for seconds.
_PATH_CHARACTERS = 400_000


INDEX_DOCUMENTS = """
    SELECT count(index_document(d)::text)
    FROM jsonb_populate_recordset(NULL::documents, %(documents)s) d
"""


class Document(TypedDict):
    project_id: int
    owner: int
    record: int
    shelf: Shelf
    task: int | None
    repository: str | None
    weights: dict[str, int] | None
    position: NotRequired[int]


def key_of(kind: str, number: int) -> int:
    return _KINDS.index(kind) * _BLOCK + number


def record_of(key: int) -> tuple[str, int]:
    """The kind and number that a key stands for."""
    block = min(key // _BLOCK, len(_KINDS) - 1)  # the last block has no end
    return _KINDS[block], key - block * _BLOCK


async def index_documents(db: Connection, documents: list[Document]) -> None:
    await db.run(INDEX_DOCUMENTS, documents=compact_json(documents))


def entry_document(entry: Row, *, superseded: bool = False) -> Document:
    shelf = (SUPERSEDED if superseded else CURRENT)[entry["type"]]
    body = _joined(entry, "body", "rationale", "source")
    return _document(ENTRY, entry, shelf, entry["task"], weights(entry["title"], body))


def task_document(task: Row) -> Document:
    shelf = Shelf.DONE_TASKS if task["status"] == "done" else Shelf.OPEN_TASKS
    return _document(TASK, task, shelf, task["number"], task_weights(task))


def task_weights(task: Row) -> dict[str, int]:
    # Weighed apart, a new handoff leaves the postings of the title and description as they are.
    found = weights(
        "", _joined(task, "next_step", "blockers", "completed_work", "branch", "commit")
    )
    for term, weight in weights(task["title"], task["description"]).items():
        found[term] = max(weight, found.get(term, 0))
    return found


def receipt_document(receipt: Row) -> Document:
    body = _joined(
        receipt,
        *("completed_work", "next_step", "blockers", "test_summary"),
        *("session_ref", "branch", "start_commit", "result_commit"),
    )
    paths = "\n".join(receipt["changed_paths"])[:_PATH_CHARACTERS]
    text = f"{body}\n{TASK}-{receipt['task']}\n{paths}"
    return _document(RECEIPT, receipt, Shelf.RECEIPTS, receipt["task"], weights("", text))


def private_document(
    project_id: int, member: int, kind: str, row: Row, found: dict[str, int] | None
) -> Document:
    """For a message or a checkpoint. With no weights, it takes the record out of the index."""
    return {
        "project_id": project_id,
        "owner": member,
        "record": key_of(kind, row["number"]),
        "shelf": Shelf.MESSAGES if kind == MESSAGE else Shelf.CHECKPOINTS,
        "task": row.get("task"),
        "repository": row.get("repository"),
        "weights": found,
    }


def _document(
    kind: str, row: Row, shelf: Shelf, task: int | None, found: dict[str, int]
) -> Document:
    own_id = f"{kind}-{row['number']}".lower()
    return {
        "project_id": row["project_id"],
        "owner": SHARED,
        "record": key_of(kind, row["number"]),
        "shelf": shelf,
        "task": task,
        "repository": row["repository"],
        "weights": found | {own_id: 255},
    }


def _joined(row: Row, *names: str) -> str:
    return "\n".join(row[name] for name in names if row[name])
