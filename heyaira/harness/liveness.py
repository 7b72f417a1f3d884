"""Whether a thread's harness is still at work."""

import time
from contextlib import suppress

import psutil

from heyaira.harness.thread_files import Thread
from heyaira.journal.place import Journal

_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh", "tcsh", "nu", "env")
# With no process to watch, a turn counts as running for this many seconds after its last hook.
_UNWATCHED = 120
_THREADS = 40


def note_owner(thread: Thread, *, is_hook: bool = True) -> None:
    """A hook's harness is the first process above it that is no shell."""
    owner = psutil.Process()
    with suppress(psutil.Error):
        if is_hook:
            owner = next((one for one in owner.parents() if one.name() not in _SHELLS), owner)
        thread.set_owner(owner.pid, owner.create_time())


def is_alive(owner: tuple[int, float] | None) -> bool | None:
    if owner is None:
        return None
    try:
        process = psutil.Process(owner[0])
        # The start time tells a reused id apart. It moves a little when the clock is set.
        return abs(process.create_time() - owner[1]) < 5 and process.status() != "zombie"
    except psutil.Error:
        return False


def working_sessions(journal: Journal) -> set[str]:
    working = set()
    for thread in Thread.all(journal)[:_THREADS]:
        if (state := thread.state()) and state["working"]:
            alive = is_alive(thread.owner())
            if alive or (alive is None and abs(time.time() - state["worked_at"]) < _UNWATCHED):
                working.add(state["session"])
    return working
