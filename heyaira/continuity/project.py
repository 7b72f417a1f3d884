"""A project's shared records, as the server stores them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from heyaira.continuity import ids

TaskStatus = Literal["todo", "in_progress", "blocked", "done"]
EntryType = Literal["note", "decision", "constraint"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Task:
    number: int
    version: int
    status: TaskStatus
    title: str
    description: str = ""
    completed_work: str = ""
    next_step: str = ""
    blockers: str = ""
    repository: str | None = None
    receipt: int | None = None  # the last one that changed it
    branch: str | None = None
    commit: str | None = None
    created_at: datetime
    updated_at: datetime
    updated_by: str

    @property
    def id(self) -> str:
        return f"{ids.TASK}-{self.number}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Receipt:
    number: int
    task: int
    state: Literal["open", "overtaken", "finished"]
    author: str
    harness: str
    session_ref: str
    thread_id: str | None = None
    model: str | None = None
    repository: str | None = None
    branch: str | None = None
    start_commit: str | None = None
    result_commit: str | None = None
    changed_paths: list[str]
    test_summary: str = ""
    completed_work: str = ""
    next_step: str = ""
    blockers: str = ""
    started_at: datetime
    finished_at: datetime | None = None

    @property
    def id(self) -> str:
        return f"{ids.RECEIPT}-{self.number}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    number: int
    type: EntryType
    title: str
    body: str
    rationale: str = ""
    source: str
    author: str
    task: int | None = None
    repository: str | None = None
    supersedes: int | None = None
    superseded_by: int | None = None
    created_at: datetime

    @property
    def id(self) -> str:
        return f"{ids.ENTRY}-{self.number}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    number: int
    at: datetime
    actor: str | None  # None for the operator
    action: str
    target: str
    version: int | None  # the one that a task reached
    changes: dict[str, Any]  # the new values, by field
