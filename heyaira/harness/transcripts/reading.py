"""The visible messages of a harness's transcript, which may still grow."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import Message
from heyaira.continuity.text import storable
from heyaira.harness.adapters import HARNESSES, adapter
from heyaira.harness.adapters.protocol import json_object
from heyaira.harness.adapters.turns import Transcript, Turns

# A transcript shows whose it is at once, so a large file of another kind is refused quickly.
_OPENING_LINES = 1_000
_UUID_LENGTH = 36


def read_transcript(path: Path, most_lines: int | None = None) -> Transcript:
    try:
        with path.open("rb") as file:
            lines, opening = islice(file, most_lines), []
            for line in islice(lines, _OPENING_LINES):
                opening.append(line)
                if harness := _whose(line):
                    transcript = _replay(Turns(harness), chain(opening, lines))
                    break
            else:
                raise _no_transcript(path)
    except OSError as error:
        raise HeyAiraError("invalid_input", f"Cannot read {path}: {error.strerror}.") from None
    # A file's name ends with its session, should the line that gives it be broken.
    transcript.session = transcript.session or storable(path.stem[-_UUID_LENGTH:])
    for message in transcript.messages:
        message["session"] = transcript.session
    return transcript


class Follower:
    """Reads a growing transcript, each line once."""

    def __init__(self, harness: str, session: str, path: Path) -> None:
        self.path = path
        self._harness, self._session = harness, session
        self._start_over()

    @property
    def transcript(self) -> Transcript:
        return self._turns.transcript

    def news(self) -> list[Message]:
        """The messages that are new or revised since the last call."""
        try:
            with self.path.open("rb") as file:
                if os.fstat(file.fileno()).st_size < self._offset:
                    self._start_over()
                file.seek(self._offset)
                _replay(self._turns, self._whole_lines(file))
        except FileNotFoundError:
            return []  # a harness may make the file only after the first prompt
        news = [m for m in self.transcript.messages if self._given.get(m["id"]) != m["revision"]]
        self._given |= {message["id"]: message["revision"] for message in news}
        return [{**message, "session": self._session} for message in news]

    def _start_over(self) -> None:
        self._turns = Turns(self._harness)
        self._offset = 0
        self._given: dict[str, int] = {}

    def _whole_lines(self, file: Iterable[bytes]) -> Iterator[bytes]:
        for line in file:
            if not line.endswith(b"\n") and not json_object(line):
                return  # the harness is still writing it
            self._offset += len(line)
            yield line


def _whose(line: bytes) -> str | None:
    row = json_object(line) or {}
    return next((name for name in HARNESSES if adapter(name).transcripts().recognizes(row)), None)


def _no_transcript(path: Path) -> HeyAiraError:
    homes = " or ".join(f"{each.title} (under {each.home})" for each in map(adapter, HARNESSES))
    return HeyAiraError("invalid_input", f"{path} is no UTF-8 .jsonl transcript of {homes}.")


def _replay(turns: Turns, lines: Iterable[bytes]) -> Transcript:
    transcript = turns.transcript
    reader = adapter(transcript.harness).transcripts()
    for line in lines:
        try:
            if not line.isspace() and not reader.read_row(json_object(line) or {}, turns):
                transcript.unknown += 1
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
            transcript.broken += 1
    return transcript
