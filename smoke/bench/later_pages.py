"""What a search's later pages cost, against its first."""

from collections.abc import Callable
from itertools import cycle
from typing import Any

from smoke.bench.report import Report
from smoke.bench.stage import Stage, Store
from smoke.bench.timing import Case, interleave, tool_case

TARGET = 3
_PAGES = (1, 2, 5, 20)
_QUERIES = 15


async def measure(stage: Stage, report: Report) -> None:
    store = await stage.store(100_000)
    report.heading(f"A search's pages at {store.entries:,} entries, p50 ms")
    rows, worst = [], 0.0
    for tool in ("memory_search", "context_expand"):
        for kind, query in (("word", stage.texts.word), ("sentence", stage.texts.sentence)):
            cases = await _pages(stage, store, tool, query)
            await interleave(cases, 3 * _QUERIES, turn=5)
            first, *later = (case.p50 for case in cases)
            rows.append((f"{tool}, {kind}", first, *later, max(later) / first))
            worst = max(worst, max(later) / first)
    report.table(["", *(f"page {page}" for page in _PAGES), "slowest / first"], rows)
    report.target("A search's later pages, against its first", worst, TARGET)


async def _pages(stage: Stage, store: Store, tool: str, query: Callable[[], str]) -> list[Case]:
    """A case for each page that is timed. All have the same searches: those that go so far."""
    caller = stage.caller(store)
    searches: list[list[dict[str, Any]]] = []
    for _ in range(20 * _QUERIES):
        calls = [{"query": query()}]
        while len(calls) < _PAGES[-1]:
            if not (cursor := (await caller.call(tool, **calls[-1])).get("next_cursor")):
                break
            calls.append({"cursor": cursor})
        else:
            searches.append(calls)
            if len(searches) == _QUERIES:
                break
    else:
        raise SystemExit(f"Too few searches have {_PAGES[-1]} pages.")
    turns = (cycle([calls[page - 1] for calls in searches]) for page in _PAGES)
    return [tool_case(caller, stage.roots, tool, each.__next__) for each in turns]
