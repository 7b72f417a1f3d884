"""What happens in a thread, whichever harness wrote it down."""

from dataclasses import dataclass, field
from typing import Any

Row = dict[str, Any]


@dataclass(frozen=True)
class Prompt:
    text: str


@dataclass(frozen=True)
class Reply:
    text: str


@dataclass(frozen=True, eq=False)
class Call:
    tool: str
    arguments: Row
    command: str = ""
    edits: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Result:
    """`succeeded` is None if the call was refused, interrupted or left running."""

    call: Call
    output: str
    succeeded: bool | None


@dataclass(frozen=True)
class Plan:
    """The agent's list of things to do has changed."""

    open_items: list[str]


@dataclass(frozen=True)
class Answer:
    """What the user chose or typed in a dialog."""

    text: str


Event = Prompt | Reply | Call | Result | Plan | Answer
