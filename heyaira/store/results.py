"""What the tools answer, as JSON. tools/calls.py adds the keys that all results share."""

from datetime import datetime
from typing import Any, NotRequired, TypedDict

from heyaira.continuity import ids
from heyaira.continuity.project import Entry, Receipt, Repository, Task
from heyaira.continuity.text import timestamp
from heyaira.store.database import field_names, values_of

# A typed record's fields as JSON, less the empty ones. Any text in it may then be cut to fit.
View = dict[str, Any]

# The fields that hold another record's number: their key in a result, and that record's letter.
_LINKS = {
    "task": ("task_id", ids.TASK),
    "receipt": ("receipt_id", ids.RECEIPT),
    "supersedes": ("supersedes", ids.ENTRY),
    "superseded_by": ("superseded_by", ids.ENTRY),
}


class Page(TypedDict):
    more_available: bool
    next_cursor: str | None


class EntryAdded(TypedDict):
    id: str
    created_at: str


class EntryResult(TypedDict):
    entry: View


class EntryPage(Page):
    entries: list[View]


class TaskResult(TypedDict):
    task: View


class TaskPage(Page):
    tasks: list[View]
    total: int


class TaskHistory(Page, TaskResult):
    receipts: list[View]
    repositories: list[View]
    history: NotRequired[list[View]]


class WorkResult(TaskResult):
    receipt: View
    warnings: NotRequired[list[str]]


class MemberResult(TypedDict):
    member: View


class RepositoryResult(TypedDict):
    repository: Repository | View


def view(record: Task | Receipt | Entry, *names: str) -> View:
    """The record's id, and the fields that are named or else all of them."""
    shown: View = {"id": record.id}
    for name in names or field_names(type(record)):
        if name == "number" or not (value := getattr(record, name)):
            continue
        if name in _LINKS:
            key, letter = _LINKS[name]
            shown[key] = ids.format_id(letter, value)
        else:
            shown[name] = _shown(value)
    return shown


def as_json(record: object) -> View:
    """Every field of a dataclass, the empty ones too, as an operator's command lists them."""
    return {name: _shown(value) for name, value in values_of(record).items()}


def page_end(next_cursor: str | None) -> Page:
    return {"more_available": next_cursor is not None, "next_cursor": next_cursor}


def _shown(value: object) -> object:
    return timestamp(value) if isinstance(value, datetime) else value
