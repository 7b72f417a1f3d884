"""All that is known when a thread asks what to do: from the server, the journal and Git."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from heyaira.continuity.briefing.trail import Trail
from heyaira.continuity.checkpoints.quotes import open_requests
from heyaira.continuity.project import Entry, Receipt, Repository, Task
from heyaira.continuity.records import Checkpoint, GitState, Match

# Why a task is taken to be the asker's business, best reason first.
TaskRule = Literal["task_id", "session", "branch", "latest_in_progress", "latest_open"]


@dataclass(frozen=True, kw_only=True)
class Thread:
    checkpoint: Checkpoint
    at: datetime  # when it was last heard of
    match: Match
    author: str | None = None
    task: int | None = None

    @property
    def session(self) -> str:
        return self.checkpoint["session"]

    @property
    def state(self) -> Literal["unfinished", "finished"]:
        return "unfinished" if open_requests(self.checkpoint) else "finished"


@dataclass(frozen=True, kw_only=True)
class LocalThread(Thread):
    """One that this machine's journal has."""

    work_tree: str
    trail: Trail = field(default_factory=Trail)


@dataclass(frozen=True, kw_only=True)
class Project:
    """What the server holds that may bear on the asker, with long texts already shortened."""

    name: str
    subject: str  # who is asking
    now: datetime  # by the server's clock
    tasks: list[Task] = field(default_factory=list)  # the task in hand is the first
    chosen_by: TaskRule | None = None
    receipt: Receipt | None = None  # the last one of the task in hand
    entries: list[Entry] = field(default_factory=list)  # those that bear on that task come first
    bearing_on_task: frozenset[int] = frozenset()
    threads: list[Thread] = field(default_factory=list)
    repositories: list[Repository] = field(default_factory=list)
    is_foreign: bool = False  # the asker's repository is none of those
    counts: dict[str, int] = field(default_factory=dict)  # of each kind of record
    totals: dict[str, int] = field(default_factory=dict)  # of each category of `coverage`


@dataclass(frozen=True, kw_only=True)
class Situation:
    now: datetime
    session: str | None = None  # the asker's
    project: Project | None = None
    absence: str | None = None  # why the server did not answer
    threads: list[LocalThread] = field(default_factory=list)
    git: GitState | None = None  # the asker's work tree, now
    work_tree: str = ""
    machine: str = ""
