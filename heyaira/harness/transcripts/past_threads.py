"""Finding the transcripts of the threads that ran in a repository."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from heyaira.continuity.errors import HeyAiraError
from heyaira.harness.adapters import adapter
from heyaira.harness.setup.places import trees_of
from heyaira.harness.transcripts.reading import read_transcript
from heyaira.journal.place import Journal

# A transcript names its folder at once, or within a few lines of bookkeeping.
_OPENING_LINES = 50


def past_transcripts(journal: Journal, harnesses: Sequence[str]) -> list[Path]:
    """Oldest first, so that a message belongs to the thread that said it and not to a fork."""
    found = []
    for harness in map(adapter, harnesses):
        for path in harness.transcripts().candidates(harness.home, trees_of(journal)):
            with suppress(HeyAiraError, OSError, ValueError):
                opening = read_transcript(path, _OPENING_LINES)
                if Path(opening.cwd).is_absolute() and Journal(opening.cwd).name == journal.name:
                    # A fork repeats its parent's rows, times included, in a younger file.
                    status = path.stat()
                    made = getattr(status, "st_birthtime", status.st_mtime)
                    found.append((opening.began, made, path))
    return [path for *_, path in sorted(found)]
