"""The visible messages of a Codex rollout or a Claude Code transcript, which may still grow."""

import json
import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import Message
from heyaira.continuity.text import storable
from heyaira.harness.adapters import claude as claude_transcript
from heyaira.harness.adapters import codex as codex_rollout
from heyaira.harness.transcripts.turns import Row, Transcript, Turns

_READERS = {"codex": codex_rollout, "claude": claude_transcript}
# A transcript shows whose it is at once, so a large file of another kind is refused quickly.
_OPENING_LINES = 1_000
_UUID_LENGTH = 36


def read_transcript(path: Path) -> Transcript:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            transcript = _read(_rows(file))
    except OSError as error:
        raise HeyAiraError("invalid_input", f"Cannot read {path}: {error.strerror}.") from None
    if transcript is None:
        raise HeyAiraError(
            "invalid_input",
            f"{path} is neither a Codex rollout nor a Claude Code transcript. Those are UTF-8 "
            ".jsonl files, found under ~/.codex/sessions and ~/.claude/projects.",
        )
    # Both harnesses end a file's name with its session, should the line that gives it be broken.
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
                _replay(self._turns, _rows(self._whole_lines(file)))
        except FileNotFoundError:
            return []  # Claude Code makes the file only after the first prompt
        news = [m for m in self.transcript.messages if self._given.get(m["id"]) != m["revision"]]
        self._given |= {message["id"]: message["revision"] for message in news}
        return [{**message, "session": self._session} for message in news]

    def _start_over(self) -> None:
        self._turns = Turns(self._harness)
        self._offset = 0
        self._given: dict[str, int] = {}

    def _whole_lines(self, file: Iterable[bytes]) -> Iterator[str]:
        for line in file:
            text = line.decode("utf-8-sig", errors="replace")
            if not line.endswith(b"\n") and not any(_rows([text])):
                return  # the harness is still writing it
            self._offset += len(line)
            yield text


def _rows(lines: Iterable[str]) -> Iterator[Row | None]:
    """None stands for a line that is no JSON object."""
    for line in lines:
        if not line.isspace():
            try:
                row = json.loads(line)
            except (ValueError, RecursionError):
                row = None
            yield row if isinstance(row, dict) else None


def _read(rows: Iterator[Row | None]) -> Transcript | None:
    opening: list[Row | None] = []
    for row in rows:
        opening.append(row)
        for harness, reader in _READERS.items():
            if row and reader.recognizes(row):
                return _replay(Turns(harness), chain(opening, rows))
        if len(opening) == _OPENING_LINES:
            break
    return None


def _replay(turns: Turns, rows: Iterable[Row | None]) -> Transcript:
    transcript = turns.transcript
    for row in rows:
        try:
            if not _READERS[transcript.harness].read_row(row, turns):
                transcript.unknown += 1
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
            transcript.broken += 1
    return transcript
