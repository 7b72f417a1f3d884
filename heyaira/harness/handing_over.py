"""How `heyaira continue` tells the thread that it is about to start which work is meant.

By a file, since a prompt is a command's argument, which every user of the machine can read.
"""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from heyaira.harness.liveness import is_alive
from heyaira.harness.server_part import Asker
from heyaira.home import write_private
from heyaira.journal.identity.names import file_name
from heyaira.journal.place import Journal

_KEPT_SECONDS = 1800  # a harness may first ask for a login, or for trust


def leave_word(journal: Journal, harness: str, asker: Asker) -> None:
    """For the harness that this process is about to become."""
    journal.make_folder("hooks")
    owner = [os.getpid(), psutil.Process().create_time()]
    write_private(_path(journal, harness), json.dumps([asker.task, asker.thread, owner]))


def asker_of(journal: Journal, harness: str, session: str, hook_pid: int | None) -> Asker:
    """The word is for the first thread alone, and for none if the harness did not start.

    It is kept for that thread's hook, which asks again if the resident dies.
    """
    with suppress(OSError, ValueError):
        path = _path(journal, harness)
        is_recent = time.time() - path.stat().st_mtime < _KEPT_SECONDS
        task, thread, (pid, started), *taken_by = json.loads(path.read_bytes())
        path.unlink()
        if is_recent and is_alive((pid, started)) and taken_by in ([], [session, hook_pid]):
            with suppress(OSError):
                write_private(path, json.dumps([task, thread, (pid, started), session, hook_pid]))
            return Asker(session, task, thread)
    return Asker(session)


def _path(journal: Journal, harness: str) -> Path:
    return journal.folder / "hooks" / file_name(f"{harness}-next", str(journal.work_tree))
