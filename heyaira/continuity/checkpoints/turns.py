"""A thread as turns: from a request to the answer that ends it, in any language."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from heyaira.continuity.records import GUESSED, Message
from heyaira.continuity.steps import Step

Happening = Message | Step


@dataclass
class Turn:
    """An interruption or a failure ends no turn: what the user says next belongs to it."""

    previous: Message | None = None  # the answer before it
    happenings: list[Happening] = field(default_factory=list)

    @cached_property
    def messages(self) -> list[Message]:
        return [one for one in self.happenings if one["kind"] == "message"]

    @cached_property
    def steps(self) -> list[Step]:
        return [one for one in self.happenings if one["kind"] == "step"]

    @cached_property
    def prompts(self) -> list[Message]:
        return [message for message in self.messages if message["role"] == "user"]

    @cached_property
    def requests(self) -> list[Message]:
        """The prompts, less any that was stopped and sent again, perhaps with more words."""
        retyped = {
            one["id"]
            for one, after in pairwise(self.prompts)
            if len(one["text"]) > 30 and after["text"].startswith(one["text"][:-5])
        }
        return [one for one in self.prompts if one["id"] not in retyped or "replies_to" in one]

    @property
    def answer(self) -> Message | None:
        last = self.happenings[-1] if self.happenings else None
        return last if last and last["kind"] == "message" and is_answer(last) else None


def split_turns(happenings: Sequence[Happening]) -> list[Turn]:
    """At least one turn. `happenings` are one thread's, oldest first."""
    turns = [Turn()]
    for one in happenings:
        if one["kind"] == "message":
            if not one["text"] or one["text"].isspace():
                continue
            if one["role"] == "user" and turns[-1].answer:
                turns.append(Turn(previous=turns[-1].answer))
        turns[-1].happenings.append(one)
    return turns


def is_answer(message: Message) -> bool:
    return (
        message["role"] == "assistant"
        and message["status"] == "complete"
        and not message.get("progress")
        # Words that lead up to something were followed by a call that was never recorded.
        and not (message["revision"] == GUESSED and message["text"].rstrip().endswith((":", "：")))
    )
