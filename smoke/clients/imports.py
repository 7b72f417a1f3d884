"""`heyaira journal import` on five real transcripts, whose messages were counted beforehand."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from smoke.clients.desk import Office

# User messages, assistant messages, broken lines, and messages that an earlier file has too.
_EXPECTED = {
    "codex-long": (54, 317, 1, 0),
    "codex-parent": (16, 175, 0, 0),
    "codex-subagent-fork": (0, 0, 0, 0),
    "claude-1": (19, 90, 0, 0),
    "claude-2": (8, 58, 0, 0),
}


def checks(data: Path) -> dict[str, Callable[[Office], str]]:
    return {"five real transcripts import with the right counts": partial(_import, data.absolute())}


def _import(data: Path, office: Office) -> str:
    desk = office.desk()
    files = [str(data / "transcripts" / f"{name}.jsonl") for name in _EXPECTED]
    first, again = (json.loads(desk.heyaira("journal", "import", "--json", *files)) for _ in "12")
    (database,) = desk.data.rglob("journal.db")
    found = {}
    with closing(sqlite3.connect(database)) as db:
        for name, report in zip(_EXPECTED, first, strict=True):
            roles = db.execute(
                """SELECT total(role = 'user'), total(role = 'assistant')
                   FROM history JOIN messages ON id = record WHERE branch = ?""",
                (report["session"],),
            ).fetchone()
            shared = report["messages"] - report["stored"]
            found[name] = (*map(int, roles), report["broken"], shared)
    line = "{}: {} user, {} assistant, {} broken, {} shared"
    text = "\n".join(line.format(name, *counts) for name, counts in found.items())
    assert found == _EXPECTED, text
    assert not any(report["stored"] for report in again), "A second import stored more."
    return text
