"""Whether a thread's harness is still at work."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from heyaira.continuity.records import Running
from heyaira.harness.thread_files import State, Thread
from heyaira.journal.place import Journal

if TYPE_CHECKING:
    from heyaira.journal.checkpoints import Watched

_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh", "tcsh", "nu", "env")
# With no process to watch, a turn counts as running for this many seconds after its last hook.
_UNWATCHED = 120
_THREADS = 40


def note_owner(thread: Thread, hook_pid: int | None) -> None:
    """A hook's harness is the first process above it that is no shell. With no hook, it is this."""
    import psutil  # slow, and of no use while no thread is at work

    with suppress(psutil.Error):
        owner = psutil.Process(hook_pid)
        if hook_pid:
            owner = next((one for one in owner.parents() if one.name() not in _SHELLS), owner)
        thread.set_owner(owner.pid, owner.create_time())


def is_alive(owner: tuple[int, float] | None) -> bool | None:
    if owner is None:
        return None
    import psutil

    try:
        process = psutil.Process(owner[0])
        # The start time tells a reused id apart. It moves a little when the clock is set.
        return abs(process.create_time() - owner[1]) < 5 and process.status() != "zombie"
    except psutil.Error:
        return False


def session_above(journal: Journal) -> str | None:
    """The thread of the harness that started this process, if only one can be meant."""
    import psutil  # slow to import

    above = {one.pid for one in psutil.Process().parents()}
    states = [
        state
        for thread in Thread.all(journal)[:_THREADS]
        if (owner := thread.owner()) and owner[0] in above and is_alive(owner)
        if (state := thread.state())
    ]
    meant = [state for state in states if state["working"]] or states
    return meant[0]["session"] if len(meant) == 1 else None


def as_running(thread: Thread) -> Running:
    pid, started = thread.owner() or (0, 0)
    return Running(pid=pid, started=int(started))


def watched_sessions(journal: Journal) -> "dict[str, Watched]":
    """What hooks have told of the latest threads, which their workers may not have saved yet."""
    from heyaira.journal.checkpoints import Watched  # more than a prompt needs

    return {
        state["session"]: Watched(
            as_running(thread) if _is_working(thread, state) else None, thread.offers()
        )
        for thread in Thread.all(journal)[:_THREADS]
        if (state := thread.state())
    }


def _is_working(thread: Thread, state: State) -> bool:
    if not state["working"]:
        return False
    alive = is_alive(thread.owner())
    return abs(time.time() - state["worked_at"]) < _UNWATCHED if alive is None else alive
