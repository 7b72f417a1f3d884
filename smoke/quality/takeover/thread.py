"""A transcript file, as lines and as the events of each line."""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from smoke.quality.takeover.claude_rows import ClaudeRows
from smoke.quality.takeover.codex_rows import CodexRows
from smoke.quality.takeover.events import Event, Row

_TIMESTAMP = re.compile(r'(?<="timestamp":")\d{4}-[^"]+')


@dataclass(frozen=True)
class Thread:
    lines: list[str]
    events_by_line: list[list[Event]]
    folder: str

    @classmethod
    def read(cls, lines: list[str]) -> Self:
        rows = [_row(line) for line in lines]
        reader = CodexRows() if rows[0].get("type") == "session_meta" else ClaudeRows()
        folder = next(filter(None, (row.get("payload", row).get("cwd") for row in rows)))
        return cls(lines, [list(reader.events(row)) for row in rows], folder)

    def events(self, first_line: int = 0) -> list[Event]:
        return [event for events in self.events_by_line[first_line:] for event in events]

    def cut(self, length: int, folder: str, end: datetime) -> Self:
        """Its first lines, as if they had been written in `folder` and had stopped at `end`."""
        text = "\n".join(self.lines[:length])
        shift = end - max(map(datetime.fromisoformat, _TIMESTAMP.findall(text)))

        def shifted(time: re.Match[str]) -> str:
            moved = datetime.fromisoformat(time[0]) + shift
            return moved.isoformat(timespec="milliseconds").replace("+00:00", "Z")

        text = _TIMESTAMP.sub(shifted, text)
        text = re.sub(re.escape(self.folder) + r"(?![\w-])", lambda _: folder, text)
        return self.read(text.split("\n"))


def _row(line: str) -> Row:
    try:
        return json.loads(line)
    except json.JSONDecodeError:  # real transcripts have torn lines
        return {}
