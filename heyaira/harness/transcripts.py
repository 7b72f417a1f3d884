"""The visible messages of a Codex rollout or a Claude Code transcript, which may still grow."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.text import storable
from heyaira.harness import claude_transcript, codex_rollout
from heyaira.harness.turns import SETTLED, Row, Transcript, Turns, answer_id, prompt_id

__all__ = ["SETTLED", "Transcript", "answer_id", "prompt_id", "read_transcript"]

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
                return _replay(harness, chain(opening, rows))
        if len(opening) == _OPENING_LINES:
            break
    return None


def _replay(harness: str, rows: Iterable[Row | None]) -> Transcript:
    turns = Turns(harness)
    transcript = turns.transcript
    for row in rows:
        try:
            if not _READERS[harness].read_row(row, turns):
                transcript.unknown += 1
        except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
            transcript.broken += 1
    return transcript
