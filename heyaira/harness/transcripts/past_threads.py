"""Finding the transcripts of the threads that ran in a repository."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from heyaira.harness.setup.config_files import value_at
from heyaira.harness.setup.places import harness_home, trees_of
from heyaira.journal.place import Journal

# A transcript names its folder at once, or within a few lines of bookkeeping.
_OPENING_LINES = 50
# Claude Code names a project's folder after its path, and shortens a name longer than this.
_LONGEST_NAME = 200


def past_transcripts(journal: Journal, harnesses: Sequence[str]) -> list[Path]:
    """Oldest first, so that a message belongs to the thread that said it and not to a fork."""

    @cache
    def is_here(folder: str) -> bool:
        try:
            return Path(folder).is_absolute() and Journal(folder).name == journal.name
        except (OSError, ValueError):
            return False

    found = []
    for harness in harnesses:
        for path in _candidates(journal, harness):
            folder, began = _opening(path)
            if is_here(folder):
                # A fork repeats its parent's rows, times included, in a younger file.
                status = path.stat()
                found.append((began, getattr(status, "st_birthtime", status.st_mtime), path))
    return [path for *_, path in sorted(found)]


def _candidates(journal: Journal, harness: str) -> Iterator[Path]:
    home = harness_home(harness)
    if harness == "codex":
        for name in ("sessions", "archived_sessions"):
            yield from (home / name).rglob("rollout-*.jsonl")
        return
    names = tuple(_plain(str(tree)[:_LONGEST_NAME]) for tree in trees_of(journal))
    for folder in home.glob("projects/*"):
        if _plain(folder.name).startswith(names):
            yield from folder.glob("*.jsonl")


def _plain(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", path)


def _opening(path: Path) -> tuple[str, str]:
    """The folder that the thread began in, and when. Empty for a file that does not say."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for line in islice(file, _OPENING_LINES):
                try:
                    row = json.loads(line)
                except (ValueError, RecursionError):
                    continue
                if folder := value_at(row, ["cwd"]) or value_at(row, ["payload", "cwd"]):
                    return str(folder), str(row.get("timestamp", ""))
    except OSError:
        pass
    return "", ""
