"""Every tool, as the store and its records grow."""

from collections import deque
from typing import Any

from smoke.bench import chart
from smoke.bench.report import Report
from smoke.bench.stage import OPEN_TASKS, Stage, Store
from smoke.bench.texts import LARGE, SMALL
from smoke.bench.timing import Case, interleave, tool_case
from smoke.bench.wire import HANDSHAKE, MODERN

SIZES = (1_000, 10_000, 100_000)


async def tool_cases(
    stage: Stage, store: Store, revision: str = MODERN, length: int = SMALL
) -> dict[str, Case]:
    """The tasks that the writing cases pass along end as done, so the open ones stay as many."""
    caller, texts = stage.caller(store, revision), stage.texts
    listed = (await caller.call("task_list", limit=100))["tasks"][-OPEN_TASKS:]
    added: list[str] = []
    created, updated, started = deque[Any](), deque[Any](), deque[Any]()

    def case(tool: str, arguments: Any = dict, then: Any = bool) -> Case:
        return tool_case(caller, stage.roots, tool, arguments, then)

    def any_task() -> dict[str, Any]:
        return {"task_id": texts.chance.choice(listed)["id"]}

    def any_entry() -> dict[str, Any]:
        if length == SMALL:
            return {"memory_id": f"M-{texts.chance.randint(1, store.entries)}"}
        return {"memory_id": texts.chance.choice(added)}

    def progress() -> dict[str, Any]:
        task = created.popleft()["task"]
        step = texts.body(length * 2 // 5)
        return {"task_id": task["id"], "expected_version": task["version"], "next_step": step}

    return {
        "memory_add": case(
            "memory_add",
            lambda: texts.entry(length) | {"source": "bench"},
            lambda result: added.append(result["id"]),
        ),
        "task_create": case("task_create", lambda: stage.new_task(length), created.append),
        "task_update": case("task_update", progress, updated.append),
        "work_start": case(
            "work_start", lambda: stage.starting(updated.popleft()["task"]), started.append
        ),
        "work_finish": case(
            "work_finish", lambda: stage.finishing(started.popleft(), length) | {"status": "done"}
        ),
        "memory_get": case("memory_get", any_entry),
        "task_get": case("task_get", any_task),
        "task_list": case("task_list"),
        "memory_search, word": case("memory_search", lambda: {"query": texts.word()}),
        "memory_search, sentence": case("memory_search", lambda: {"query": texts.sentence()}),
        "context_probe": case("context_probe", any_task),
        "context_expand, word": case("context_expand", lambda: {"query": texts.word()}),
        "context_expand, sentence": case("context_expand", lambda: {"query": texts.sentence()}),
    }


async def every_tool(stage: Stage, report: Report) -> None:
    # The older revision adds the same to each call, whatever the store's size.
    measured = [(SIZES[0], HANDSHAKE), *((size, MODERN) for size in SIZES)]
    groups = {
        (size, revision): await tool_cases(stage, await stage.store(size), revision)
        for size, revision in measured
    }
    everything = [case for group in groups.values() for case in group.values()]
    # Among so many cases each starts its turn with cold caches, so a turn must outlast that.
    await interleave(everything, stage.calls, turn=50)
    for (size, revision), cases in groups.items():
        report.heading(f"{size:,} entries, revision {revision}")
        report.timings(cases)
        if size == SIZES[-1]:
            for name, case in cases.items():
                report.target(f"{name}: p95 / p50", case.p95 / case.p50, 3)
    if report.chart:
        times = {size: {n: case.p50 for n, case in groups[size, MODERN].items()} for size in SIZES}
        report.chart.write_text(chart.draw(times))


async def large_records(stage: Stage, report: Report) -> None:
    """In a project of their own, so that they do not change the others."""
    cases = await tool_cases(stage, await stage.new_store(1000), length=LARGE)
    await interleave(list(cases.values()), stage.calls // 3)
    report.heading(f"Records of {LARGE:,} characters, among 1,000 entries")
    report.timings(cases)


async def a_million(stage: Stage, report: Report) -> None:
    small, large = [await tool_cases(stage, await stage.store(size)) for size in (10**5, 10**6)]
    await interleave([*small.values(), *large.values()], stage.calls)
    report.heading("1,000,000 entries")
    report.timings(large)
    for name in large:
        report.target(f"{name}: 1,000,000 / 100,000", large[name].p50 / small[name].p50, 1.5)
