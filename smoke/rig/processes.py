"""Finding, killing and freezing the processes that a check has started."""

import signal
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


def postmaster(home: Path) -> psutil.Process:
    """The main process of a data folder's embedded PostgreSQL."""
    return psutil.Process(int((home / "database/data/postmaster.pid").read_text().split()[0]))


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def wait_for(condition: Callable[[], object], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {seconds} seconds.")
        time.sleep(0.02)


def have_ended(processes: Iterable[psutil.Process]) -> bool:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def kill(processes: Sequence[psutil.Process]) -> None:
    _send(signal.SIGKILL, processes)
    wait_for(lambda: have_ended(processes))


@contextmanager
def frozen(process: psutil.Process) -> Iterator[None]:
    """The process and its children keep their sockets open, and answer nothing."""
    process.suspend()  # first, so that it starts no child that would be missed
    stopped = family(process)
    _send(signal.SIGSTOP, stopped)
    try:
        yield
    finally:
        _send(signal.SIGCONT, stopped)


def _send(number: signal.Signals, processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
