"""The events that `heyaira hook codex|claude` is registered for, and how it has been faring."""

from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from heyaira.continuity.redaction import redact
from heyaira.continuity.text import storable, timestamp
from heyaira.home import write_private
from heyaira.journal.place import Journal

# Harnesses name a tool after the server's entry in their configuration, which must be `heyaira`.
TOOL_PREFIX = "mcp__heyaira__"


class Event(NamedTuple):
    name: str
    timeout: int = 10  # seconds: a backstop, since a hook keeps to a deadline of its own
    matcher: str | None = None  # None: every occurrence


_OF_BOTH = (
    Event("SessionStart"),
    Event("UserPromptSubmit"),
    Event("PostToolUse"),
    Event("Stop"),
    Event("PreCompact"),
)
EVENTS = {
    # Codex allows the last two no more than this.
    "codex": (*_OF_BOTH, Event("Interrupt", 1), Event("SessionEnd", 1)),
    "claude": (
        *_OF_BOTH,
        Event("PreToolUse", matcher=f"{TOOL_PREFIX}context_probe|{TOOL_PREFIX}work_start"),
        Event("StopFailure"),
        Event("SessionEnd"),
    ),
}


class Health(NamedTuple):
    last_run: str | None  # a timestamp; None if the hook never ran here while connected
    error: str | None  # the last failure, unless the same work has succeeded since
    error_at: str | None


def hook_health(journal: Journal, harness: str) -> Health:
    """For this repository and its work trees."""
    folder = journal.folder / "hooks"
    last_run = _modified(folder / f"{harness}.ran")
    failures = [(at, path) for path in folder.glob(f"{harness}.*.error") if (at := _modified(path))]
    for at, path in sorted(failures, reverse=True):
        try:
            return Health(last_run, path.read_text(encoding="utf-8"), at)
        except FileNotFoundError:
            continue
    return Health(last_run, None, None)


def note_run(journal: Journal, harness: str) -> None:
    (journal.make_folder("hooks") / f"{harness}.ran").touch(0o600)


def note_capture_is_off(journal: Journal) -> None:
    (journal.make_folder("hooks") / "capture-was-off").touch(0o600)


def capture_was_off(journal: Journal) -> bool:
    """Whether anything was ever said here in the trust that it would not be stored."""
    return (journal.folder / "hooks" / "capture-was-off").exists()


def note_outcome(journal: Journal, harness: str, work: str, error: str | None) -> None:
    """`work` is an event's name, or a step of the background worker."""
    path = journal.folder / "hooks" / f"{harness}.{work}.error"
    if error is None:
        path.unlink(missing_ok=True)
    else:
        journal.make_folder("hooks")
        write_private(path, f"{work}: {redact(storable(error))[0]}")


def _modified(path: Path) -> str | None:
    try:
        return timestamp(datetime.fromtimestamp(path.stat().st_mtime, UTC))
    except OSError:
        return None
