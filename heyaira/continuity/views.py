"""What `heyaira log`, `why` and `verify` get from the server. Long texts are cut."""

from typing import TYPE_CHECKING, Literal, NotRequired, TypedDict

from heyaira.continuity.statuses import EntryType, TaskStatus

if TYPE_CHECKING:
    from heyaira.continuity.project import Repository

VIEW_PATHS = LOG_PATH, WHY_PATH, RECEIPTS_PATH = "/views/log", "/views/why", "/views/receipts"
MOST_DEEDS = 10_000
MOST_PATHS = 200


class Named(TypedDict):
    id: str
    title: str
    type: NotRequired[EntryType]


class Deed(Named):
    """Something that a member did to a task or to memory."""

    at: str
    actor: str
    action: Literal["created", "updated", "started", "handed_off", "filed", "added"]
    status: NotRequired[TaskStatus]  # the task's new one, if it changed
    changed: NotRequired[list[str]]  # its other fields that did
    blockers: NotRequired[str]
    completed_work: NotRequired[str]
    next_step: NotRequired[str]
    receipt_id: NotRequired[str]
    harness: NotRequired[str]
    branch: NotRequired[str]
    commit: NotRequired[str]
    body: NotRequired[str]  # if it says more than the title
    rationale: NotRequired[str]
    supersedes: NotRequired[Named]


class Log(TypedDict):
    project: str
    deeds: list[Deed]  # the oldest first
    more_available: bool  # there are earlier ones in the period


class BearingEntry(Named):
    at: str
    author: str
    body: NotRequired[str]
    rationale: NotRequired[str]
    task_id: NotRequired[str]
    task_status: NotRequired[TaskStatus]
    names_it: bool  # else it is of a task that changed the path


class BearingReceipt(TypedDict):
    id: str
    at: str
    author: str
    harness: str
    task: Named
    task_status: TaskStatus
    completed_work: str
    commit: NotRequired[str]
    paths: list[str]  # the first few that it changed, of those asked about


class Bearing(TypedDict):
    """Each list has the newest first, and rules before all."""

    project: str
    memory: list[BearingEntry]
    receipts: list[BearingReceipt]
    more_available: bool


class Claim(TypedDict):
    """What a receipt says of Git."""

    number: int
    task: int
    repository: str | None  # its own, or else its task's
    start_commit: str | None
    result_commit: str | None
    changed_paths: list[str]


class Claims(TypedDict):
    repositories: "list[Repository]"
    claims: list[Claim]
    more_available: bool


def withdrawal_title(entry_id: str) -> str:
    """It does not repeat the entry, which must leave the briefing."""
    return f"{entry_id} is withdrawn"
