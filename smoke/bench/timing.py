"""Interleaved timing: every case takes short turns, so that the machine's mood weighs on all."""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median, quantiles
from typing import Any, Protocol

import psutil

from smoke.bench.wire import result_of

_WARM_UP = 12


class Caller(Protocol):
    async def send(self, tool: str, arguments: dict[str, Any]) -> bytes: ...


@dataclass
class Timings:
    """In milliseconds."""

    times: list[float] = field(default_factory=list)
    cpu: float = 0

    @property
    def p50(self) -> float:
        return median(self.times)

    @property
    def p95(self) -> float:
        return quantiles(self.times, n=20)[-1]

    @property
    def cpu_per_call(self) -> float:
        return self.cpu / len(self.times)


@dataclass(kw_only=True)
class Case(Timings):
    step: Callable[[], Awaitable[float]]  # makes one call, and gives the time that counts
    roots: Sequence[int] = ()  # the processes that serve it, whose children count as well


def tool_case(
    caller: Caller,
    roots: Sequence[int],
    tool: str,
    arguments: Callable[[], dict[str, Any]] = dict,
    then: Callable[[dict[str, Any]], object] = bool,
) -> Case:
    async def step() -> float:
        given = arguments()
        began = time.perf_counter()
        reply = await caller.send(tool, given)
        took = since(began)
        then(result_of(reply))
        return took

    return Case(step=step, roots=roots)


def since(began: float) -> float:
    return (time.perf_counter() - began) * 1000


async def interleave(cases: Sequence[Case], calls: int, turn: int = 10) -> None:
    for case in cases:
        for _ in range(min(calls, _WARM_UP)):
            await case.step()
    for _ in range(-(-calls // turn)):
        threads = {roots: _threads(roots) for roots in {tuple(case.roots) for case in cases}}
        for case in cases:
            before = _cpu(threads[tuple(case.roots)])
            case.times += [await case.step() for _ in range(turn)]
            after = _cpu(threads[tuple(case.roots)])
            case.cpu += sum(after[path] - before[path] for path in after.keys() & before.keys())


def megabytes(pid: int) -> float:
    return psutil.Process(pid).memory_info().rss / 2**20


def _threads(roots: Sequence[int]) -> list[Path]:
    parents = [psutil.Process(pid) for pid in roots]
    family = parents + [child for each in parents for child in each.children(recursive=True)]
    return [path for each in family for path in Path(f"/proc/{each.pid}").glob("task/*/schedstat")]


def _cpu(threads: list[Path]) -> dict[Path, float]:
    """Milliseconds on a core so far. The scheduler's own count is far finer than clock ticks."""
    used = {}
    for path in threads:
        with suppress(OSError):
            used[path] = int(path.read_text().split()[0]) / 1e6
    return used
