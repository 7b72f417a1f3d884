"""Many clients at once, and what a worker needs: memory, and time to start."""

import asyncio
import itertools
import secrets
import time
from collections.abc import Awaitable, Callable, Sequence
from statistics import median

from smoke.bench.report import Report
from smoke.bench.stage import Stage, Store
from smoke.bench.timing import megabytes, since
from smoke.bench.tools import tool_cases
from smoke.rig.servers import Server

CLIENTS = 64
PROJECTS = 16
_SECONDS = 2
_ROUNDS = 3
# Four reads to one write.
_MIXES = {
    "gets": ["memory_get", "task_get", "memory_get", "task_get", "memory_add"],
    "gets, search and probe": [
        *("memory_get", "task_get", "memory_search, word", "context_probe", "memory_add")
    ],
}

Step = Callable[[], Awaitable[float]]


async def many_clients(stage: Stage, report: Report) -> None:
    stores = [await stage.new_store(1000) for _ in range(PROJECTS)]
    loads = {}
    for name, mix in _MIXES.items():
        loads[f"{name}, {PROJECTS} projects"] = await _clients(stage, stores, mix)
        loads[f"{name}, one project"] = await _clients(stage, stores[:1], mix)
    rates: dict[str, list[float]] = {name: [] for name in loads}
    for _ in range(_ROUNDS):
        for name, clients in loads.items():
            rates[name].append(await _calls_a_second(clients))
    report.heading(f"{CLIENTS} clients on one worker (any error ends the run)")
    report.table(["", "calls a second"], [(name, round(median(rates[name]))) for name in rates])


async def worker(stage: Stage, report: Report) -> None:
    settings = {"HEYAIRA_DATABASE_URL": stage.database_url, "HEYAIRA_SECRET": secrets.token_hex(16)}
    starts = []
    for _ in range(3):
        began = time.perf_counter()
        with Server(stage.server.home, **settings):
            starts.append(since(began) / 1000)
    used = megabytes(stage.server.process.pid)
    report.heading("A worker")
    print(f"Ready in {median(starts):.2f} s. After all of the above it holds {used:.0f} MB.")
    report.target("a worker's start, seconds", median(starts), 3)
    report.target("a worker's memory, MB", used, 150)


async def _clients(stage: Stage, stores: Sequence[Store], mix: list[str]) -> list[list[Step]]:
    clients = []
    for number in range(CLIENTS):
        cases = await tool_cases(stage, stores[number % len(stores)])
        turn = number % len(mix)  # so that the clients do not all write at once
        clients.append([cases[name].step for name in mix[turn:] + mix[:turn]])
    return clients


async def _calls_a_second(clients: list[list[Step]]) -> float:
    began, calls = time.perf_counter(), 0

    async def client(steps: list[Step]) -> None:
        nonlocal calls
        for step in itertools.cycle(steps):
            if since(began) > _SECONDS * 1000:
                return
            await step()
            calls += 1

    await asyncio.gather(*map(client, clients))
    return calls / since(began) * 1000
