"""What must not slow a call: a large neighbour, a long history, a sync. And sync's own rate."""

import asyncio
import json
import secrets
import time
from collections.abc import Mapping
from typing import Any

from heyaira.continuity.records import BATCH_RECORDS, FORMAT
from heyaira.continuity.text import timestamp
from smoke.bench.report import Report
from smoke.bench.stage import Stage, staged
from smoke.bench.timing import Case, Timings, interleave, since, tool_case
from smoke.bench.tools import SIZES, tool_cases
from smoke.bench.wire import HttpCaller
from smoke.rig.servers import throwaway_server

VERSIONS = 10_000
# The same bound that holds from 100,000 entries to a million.
_NOT_SLOWED = 1.5


async def large_neighbour(stage: Stage, report: Report) -> None:
    await stage.store(SIZES[-1])
    with throwaway_server() as server, staged(server, stage.texts, stage.calls) as alone:
        groups = [await tool_cases(each, await each.new_store(1000)) for each in (alone, stage)]
        await interleave([case for group in groups for case in group.values()], stage.calls)
    _compare(report, "1,000 entries, alone and beside large projects", *groups)


async def long_history(stage: Stage, report: Report) -> None:
    caller = stage.caller(await stage.new_store(1000))

    async def cases(versions: int) -> dict[str, Case]:
        task = (await caller.call("task_create", **stage.new_task()))["task"]

        def named(**more: Any) -> dict[str, Any]:
            return {"task_id": task["id"], **more}

        def next_version() -> dict[str, Any]:
            return named(expected_version=task["version"], next_step=stage.texts.body(200))

        update = tool_case(
            caller, (), "task_update", next_version, lambda r: task.update(r["task"])
        )
        for _ in range(versions):
            await update.step()
        return {
            "task_update": update,
            "task_get": tool_case(caller, (), "task_get", named),
            "task_get, history": tool_case(caller, (), "task_get", lambda: named(history=True)),
            "context_probe": tool_case(caller, (), "context_probe", named),
        }

    groups = [await cases(100), await cases(VERSIONS)]
    await interleave([case for group in groups for case in group.values()], stage.calls)
    _compare(report, f"A task with 100 and with {VERSIONS:,} versions", *groups)


async def sync(stage: Stage, report: Report) -> None:
    store = await stage.new_store(1000)
    uploader, add = stage.caller(store), (await tool_cases(stage, store))["memory_add"]
    batches = [_batch(stage) for _ in range(40)]
    began = time.perf_counter()
    for batch in batches[:20]:
        await _upload(uploader, batch)
    rate = 20 * BATCH_RECORDS / since(began) * 1000

    quiet, during = Timings(), Timings()
    for batch in batches[20:]:
        quiet.times += [await add.step() for _ in range(20)]
        uploading = asyncio.create_task(_upload(uploader, batch))
        while not uploading.done():
            during.times.append(await add.step())
        await uploading
    _compare(
        report, "A write, without and during a sync", {"memory_add": quiet}, {"memory_add": during}
    )
    print(f"\nSync: {rate:,.0f} messages of 500 characters a second.")
    report.target("sync, messages a second", rate, 1000, at_least=True)


def _batch(stage: Stage) -> bytes:
    said = {
        "kind": "message",
        "agent": "bench",
        "status": "complete",
        "revision": 1,
        "role": "user",
    }
    said |= {"session": secrets.token_hex(8), "at": timestamp()}
    records = [
        said | {"id": secrets.token_hex(8), "text": stage.texts.body()}
        for _ in range(BATCH_RECORDS)
    ]
    return json.dumps({"format": FORMAT, "records": records}).encode()


async def _upload(caller: HttpCaller, batch: bytes) -> None:
    reply = await caller.post("/journal/records", batch)
    if reply.count(b'"stored"') != BATCH_RECORDS:
        raise RuntimeError(f"A batch was not stored: {reply[:300]!r}")


def _compare(
    report: Report, title: str, first: Mapping[str, Timings], second: Mapping[str, Timings]
) -> None:
    report.heading(title)
    ratios = {name: second[name].p50 / case.p50 for name, case in first.items()}
    rows = [
        (name, case.p50, case.p95, second[name].p50, second[name].p95, ratios[name])
        for name, case in first.items()
    ]
    report.table(["", "p50 ms", "p95 ms", "then p50", "then p95", "ratio"], rows)
    report.target(f"{title}: worst ratio", max(ratios.values()), _NOT_SLOWED)
