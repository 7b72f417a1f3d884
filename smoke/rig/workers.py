"""Waiting for what hooks leave to the background."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import psutil

T = TypeVar("T")


def eventually(look: Callable[[], T], what: str = "It", seconds: float = 30) -> T:
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, f"{what} did not happen in {seconds} seconds."
        time.sleep(0.05)
    return seen


def workers(data_folder: Path, kind: str = "worker") -> list[psutil.Process]:
    """Those that hooks with this data folder have started."""
    # One that is new goes on under another id, and a single look could miss both.
    return _look_for(kind, data_folder) or _look_for(kind, data_folder)


def residents(data_folder: Path) -> list[psutil.Process]:
    return workers(data_folder, "resident")


def _look_for(kind: str, data_folder: Path) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        try:
            *words, path = (process := psutil.Process(pid)).cmdline()
        except (psutil.Error, ValueError):
            continue
        if f"heyaira.harness.hooks.{kind}" in words and path.startswith(f"{data_folder}{os.sep}"):
            found.append(process)
    return found


def wait_for_workers(data_folder: Path, seconds: float = 60) -> None:
    eventually(lambda: not workers(data_folder), "The workers' end", seconds)


def kill_workers(data_folder: Path, kind: str = "worker") -> None:
    def none_was_left() -> bool:
        for worker in (found := workers(data_folder, kind)):
            with suppress(psutil.NoSuchProcess):
                worker.kill()
        return not found

    eventually(none_was_left, f"The {kind}s' end")


def kill_residents(data_folder: Path) -> None:
    kill_workers(data_folder, "resident")
