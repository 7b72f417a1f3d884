"""Messages of a turn, under ids that a hook and every reading of a transcript agree on.

A hook knows a turn's id and a text, but not the text's place in the turn: a user may send several
prompts into one turn, and an agent's last text so far may prove to be its answer or mere progress.
So an id comes from the turn and the words, and only words repeated in one turn are numbered.
"""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from heyaira.continuity.limits import MESSAGE_BYTES
from heyaira.continuity.records import Message, Role, Status, message_id
from heyaira.continuity.text import storable, timestamp

# Revisions, by how much is known of a message's part in its turn.
GUESSED = 1  # the last text so far, taken for the answer
UNFINISHED = 2  # the last progress of a turn that has shown no end
SETTLED = 3  # nothing later changes it; a hook stores its prompt and answer at this revision


def hook_message(harness: str, session: str, turn: str, role: Role, text: str) -> Message:
    """A prompt or an answer, not yet redacted. `turn` is the hook's `turn_id` or `prompt_id`."""
    return Message(
        kind="message",
        id=_id(harness, turn, role, text),
        session=session,
        agent=harness,
        role=role,
        status="complete",
        revision=SETTLED,
        text=text,
        at=timestamp(),
    )


def _id(harness: str, turn: str, role: Role, text: str, repeat: int = 0) -> str:
    # Harnesses trim a text and join its parts in one way for hooks and another for transcripts.
    words = "".join(storable(text[:MESSAGE_BYTES]).split())  # a longer text is refused anyway
    return message_id(harness, f"{turn}\n{words}", role, repeat)


@dataclass
class Transcript:
    harness: str
    session: str = ""
    cwd: str = ""  # where the thread began
    began: str = ""
    messages: list[Message] = field(default_factory=list)
    endings: dict[str, Status] = field(default_factory=dict)  # of the turns that show one
    folders: dict[str, str] = field(default_factory=dict)  # by message, where a turn names its own
    broken: int = 0  # lines that are not JSON, or not in the shape that their type promises
    unknown: int = 0  # lines of a type that this reader has not met


class Turns:
    """Builds a transcript from what a harness's reader meets, in the file's order."""

    def __init__(self, harness: str) -> None:
        self.transcript = Transcript(harness)
        self.turn = ""
        self.folder = ""
        self._said: Counter[str] = Counter()
        self._rows: set[str] = set()
        self._last: Message | None = None  # the assistant's, while its part may still change

    def has_met(self, row_id: str | None) -> bool:
        """Whether a row with this id came earlier in the file."""
        met = row_id in self._rows
        if row_id:
            self._rows.add(row_id)
        return met

    def introduce(self, session: str, cwd: str | None, at: str | None) -> None:
        """The first row to name the thread, its folder or its time is believed."""
        transcript = self.transcript
        transcript.session = transcript.session or string(session)
        transcript.cwd = transcript.cwd or string(cwd or "")
        transcript.began = transcript.began or string(at or "")

    def begin(self, turn: str) -> None:
        if turn != self.turn:
            self.turn = turn
            self._last = None

    def prompt(self, text: str, at: str) -> None:
        if text.strip():
            self._add("user", text, at)

    def reply(self, text: str, at: str, *, final: bool | None) -> None:
        """`final` is None where the harness does not say whether the text ends the turn."""
        if not text.strip():
            return
        message = self._add("assistant", text, at)
        self._revise("complete", SETTLED, progress=True)
        if final:
            self._last = None
            return
        self._last = message
        message["revision"] = GUESSED
        if final is False:
            self.work()

    def work(self) -> None:
        """The agent goes on, so what it last said was no answer."""
        self._revise("partial", UNFINISHED, progress=True)

    def end(self, status: Status) -> None:
        self.transcript.endings[self.turn] = status
        if self._last:
            was_progress = self._last.get("progress", False)
            self._revise(status, SETTLED, progress=was_progress or status != "complete")
        self._last = None

    def _revise(self, status: Status, revision: int, *, progress: bool) -> None:
        if self._last:
            self._last["status"] = status
            self._last["revision"] = revision
            if progress:
                self._last["progress"] = True

    def _add(self, role: Role, text: str, at: str) -> Message:
        at = timestamp(datetime.fromisoformat(at))
        harness = self.transcript.harness
        first = _id(harness, self.turn, role, text)
        repeat = self._said[first]
        self._said[first] += 1
        message: Message = {
            "kind": "message",
            "id": _id(harness, self.turn, role, text, repeat) if repeat else first,
            "session": self.transcript.session,
            "agent": harness,
            "role": role,
            "status": "complete",
            "revision": SETTLED,
            "text": storable(text),
            "at": at,
        }
        self.transcript.messages.append(message)
        if self.folder:
            self.transcript.folders[message["id"]] = self.folder
        return message


def string(value: object) -> str:
    """A field that must be text, or else its line is broken."""
    if not isinstance(value, str):
        raise TypeError("expected a string")
    return storable(value)
