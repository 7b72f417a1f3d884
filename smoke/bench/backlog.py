"""A project with many open tasks, written by the store's own functions."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from heyaira.continuity.project import Receipt
from heyaira.store import receipts, tasks
from heyaira.store.writes import Write
from smoke.bench.texts import Texts

REPOSITORIES = [f"https://example.com/team/part-{n}" for n in range(4)]


class Mix(NamedTuple):
    begun: float  # the part of the tasks that have a receipt
    repositories: list[str | None]


MIXES = {
    "mostly to do": Mix(0.05, [None]),
    "mostly begun, in four repositories": Mix(0.8, [None, *REPOSITORIES]),
}


async def add_open_tasks(write: Write, texts: Texts, count: int, mix: Mix) -> None:
    """Of those begun, a third each are held, handed off and blocked. The index must be rebuilt."""
    chance = texts.chance
    for _ in range(count):
        write.now = datetime.now(UTC)
        step = texts.body(200) if chance.random() < 0.5 else None
        await tasks.create(
            write, texts.sentence(), texts.body(), step, chance.choice(mix.repositories)
        )
        if chance.random() < mix.begun:
            await _work_on(write, texts, write.counters["last_task"])
    write.changed.clear()


async def _work_on(write: Write, texts: Texts, task: int) -> None:
    chance = texts.chance
    receipt = Receipt(
        number=write.next_number("receipt"),
        task=task,
        state="open",
        author=write.author,
        harness="bench",
        session_ref=f"thread-{task}",
        branch=chance.choice(["main", f"work-{task}"]),
        start_commit=chance.randbytes(20).hex(),
        changed_paths=[],
        started_at=write.now,
    )
    await receipts.start(write, receipt, 1)
    if status := chance.choice([None, "in_progress", "blocked"]):
        started = await receipts.fetch_to_finish(write, receipt.number)
        handoff = replace(
            started,
            completed_work=texts.body(300),
            next_step=texts.body(200),
            blockers=texts.body(100) if status == "blocked" else "",
        )
        await receipts.finish(write, started, handoff, 2, status, update_task=True)
