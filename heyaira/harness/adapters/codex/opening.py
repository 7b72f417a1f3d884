"""What the first line of a rollout says of its thread."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from heyaira.harness.adapters.files import Json, json_object, open_transcript

# Each file's positions begin so far after those of the rows that it keeps of earlier files.
_ROOM_FOR_A_FILE = 2**32


class Opening(NamedTuple):
    session: str = ""
    of_subagent: bool = False
    omits_commands: bool = False
    origin: int = 0
    # A thread that was taken back to an earlier turn goes on in a new file, which names the old.
    base: str = ""
    base_offset: int = 0


def opening_of(path: Path | str) -> Opening:
    with suppress(OSError, LookupError, TypeError, AttributeError, ValueError):
        with open_transcript(Path(path)) as file:
            meta = (json_object(file.readline()) or {})["payload"]
        base = {} if meta.get("forked_from_id") else meta.get("history_base") or {}
        return Opening(
            session=str(meta["id"]),
            of_subagent=is_subagent(meta),
            omits_commands="cli_version" in meta and meta.get("history_mode") != "paginated",
            origin=int(base.get("end_ordinal_exclusive", 0)) * _ROOM_FOR_A_FILE,
            base=str(base.get("thread_id", "")),
            base_offset=int(base.get("end_byte_offset", 0)),
        )
    return Opening()


def is_subagent(meta: Json) -> bool:
    """Whether an agent, and not the user, gives the thread its prompts."""
    source = meta.get("source")
    return isinstance(source, dict) and not source.keys().isdisjoint(["subagent", "internal"])
