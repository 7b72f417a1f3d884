"""What a thread did: one record for each tool call. Steps stay on this machine."""

from typing import Literal, NotRequired, TypedDict

# `look` reads or searches, `use` is any other tool, and `stop` is a turn's bad end.
Action = Literal["edit", "run", "plan", "look", "use", "stop"]
# `begun` has no result yet. `refused` never happened: the user or a rule said no.
Result = Literal["begun", "done", "failed", "refused", "interrupted"]


class PlanItem(TypedDict):
    key: str  # the harness's id for it, else its text
    text: str  # empty where a step changes only the status
    status: Literal["pending", "in_progress", "completed", "dropped", "unchanged"]


class Check(TypedDict):
    """A run of tests, a linter, a type checker or a build. All of this may be synced."""

    program: str  # such as `pytest` or `make lint`, without arguments
    passed: bool | None  # None if neither its status nor its output tells
    failing: list[str]  # the names of the tests that failed


class Commit(TypedDict):
    id: str  # empty if Git did not print it
    subject: str


class Findings(TypedDict, total=False):
    """What a command and its output show."""

    check: Check
    lines: list[str]  # a few, and only from a check, a failed call or a commit
    commits: list[Commit]
    pushed: bool


class Step(Findings):
    kind: Literal["step"]
    id: str  # the same for a hook's copy and a transcript's
    session: str
    agent: str
    at: str
    revision: int  # a higher one replaces a lower one
    action: Action
    result: Result
    subject: str  # the command; else the tool and what it was pointed at; for `stop`, the reason
    purpose: NotRequired[str]  # the agent's own description of the call
    exit_status: NotRequired[int]
    paths: NotRequired[list[str]]  # edited; relative to the work tree if they lie in it
    plan: NotRequired[list[PlanItem]]
    replaces_plan: NotRequired[bool]  # `plan` is the whole plan, not a change to some items
    position: NotRequired[int]  # as a message's
    run: NotRequired[str]  # the journal's, which tells where the step belongs


class Rewind(TypedDict):
    """The user took back part of a thread. What it names stays stored, and no longer counts."""

    kind: Literal["rewind"]
    id: str
    session: str
    at: str
    undone: list[str]  # the ids of messages and steps


def is_routine(step: Step) -> bool:
    """Whether it changed and proved nothing, and so matters only among a thread's last steps."""
    found = any(step.get(key) for key in ("check", "commits", "pushed", "paths", "plan"))
    is_failed_command = step["action"] == "run" and step["result"] == "failed"
    return step["action"] in ("run", "look", "use") and not found and not is_failed_command
