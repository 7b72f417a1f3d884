"""The one record format that travels through SQLite, the spool and sync."""

import hashlib
from typing import Literal, NotRequired, TypedDict

FORMAT = 1

Role = Literal["user", "assistant"]
Status = Literal["complete", "partial", "failed", "pending"]


class Message(TypedDict):
    kind: Literal["message"]
    id: str
    session: str
    agent: str  # the harness: codex, claude, or any name
    role: Role
    status: Status
    revision: int  # a higher one replaces a lower one
    text: str
    at: str
    run: NotRequired[str]
    progress: NotRequired[bool]  # said while working, as opposed to the answer that ends a turn


class Quote(TypedDict):
    """A dated, attributed quotation, and the messages that it comes from."""

    text: str
    by: Role
    at: str
    sources: list[str]
    label: NotRequired[str]  # how to read it, such as "proposed" or "unanswered"


class Summary(TypedDict):
    """Each list is in order of importance to a successor."""

    goals: list[Quote]
    constraints: list[Quote]
    decisions: list[Quote]
    blockers: list[Quote]
    next_steps: list[Quote]
    progress: list[Quote]  # the last answer, or what an unfinished turn had reported


class GitState(TypedDict):
    work_tree: str
    repository: str | None  # the remote, as host/owner/name
    branch: str | None
    commit: str | None
    pushed: bool
    dirty_paths: list[str]  # the first of them
    dirty_total: int


class Checkpoint(TypedDict):
    kind: Literal["checkpoint"]
    id: str
    session: str
    agent: str
    machine: str
    at: str
    summary: Summary
    git: NotRequired[GitState]
    run: NotRequired[str]
    receipt: NotRequired[str]  # what this thread's work_start returned, such as R-3
    shared: NotRequired[bool]  # other members of the project may read it


def message_id(harness: str, native_id: str, role: Role, ordinal: int = 0) -> str:
    """The same for a hook's copy and a transcript's copy; different for words said twice."""
    identity = "\n".join((harness, native_id, role, str(ordinal)))
    return "m" + hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]
