"""The probe beside an earlier revision's, and from few open tasks to many.

DATA is a folder with trackers/ and transcripts/; run it on a quiet machine.
"""

import random
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec
import uvloop

from heyaira.store.access import projects
from heyaira.store.database import connect
from heyaira.store.writes import perform
from smoke.bench.backlog import MIXES, REPOSITORIES, Mix, add_open_tasks
from smoke.bench.report import Report
from smoke.bench.stage import OPEN_TASKS, Stage, Store, staged
from smoke.bench.texts import Texts
from smoke.bench.timing import Case, interleave, since, tool_case
from smoke.bench.wire import HttpCaller
from smoke.rig import seeding
from smoke.rig.programs import ROOT, installed
from smoke.rig.servers import Server, scratch_home, throwaway_server

ENTRIES = 100_000
FEW, MANY = 500, 5000
_OF_THE_EARLIER, _GROWTH = 0.5, 1.2
# Run by the earlier revision, in its own checkout. It prints the project's token.
_FILL = """
import sys, uvloop
from smoke.bench.stage import Server, Texts, staged
from pathlib import Path
home, data, seed, entries = sys.argv[1:]
with Server(Path(home)) as server, staged(server, Texts(Path(data), int(seed)), 0) as stage:
    print(uvloop.run(stage.new_store(int(entries))).token)
"""

Pairs = dict[str, tuple[Case, Case]]


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--earlier", default="08ab30d", show_default=True, help="A commit to compare with.")
@click.option("--calls", default=200, show_default=True, help="Timed calls for each case.")
@click.option("--seed", type=int, help="Picks the text. By default, a new one each run.")
def main(data: Path, earlier: str, calls: int, seed: int | None) -> None:
    seed = random.randrange(10**6) if seed is None else seed
    checkout, report, texts = _install(earlier), Report(), Texts(data, seed)
    python = str(checkout / ".venv/bin/python")
    print(f"# Seed {seed}")
    with ExitStack() as stack:
        homes = [stack.enter_context(scratch_home()) for _ in range(2)]
        stage = stack.enter_context(staged(stack.enter_context(throwaway_server()), texts, calls))
        fill = [python, "-c", _FILL, homes[0], data.resolve(), str(seed), str(ENTRIES)]
        with subprocess.Popen(fill, cwd=checkout, stdout=subprocess.PIPE, text=True) as filling:
            backlogs = uvloop.run(_backlogs(stage))
            token = filling.communicate()[0].strip()
        if filling.returncode:
            raise SystemExit(f"{earlier} could not fill its project.")
        # Today's server upgrades a copy, so the two have the very same records.
        subprocess.run(["cp", "-a", *homes], check=True)
        # With -P, the earlier revision does not import today's code from the current folder.
        servers = Server(homes[0], program=[python, "-P", "-m", "heyaira"]), Server(homes[1])
        stages = [
            stack.enter_context(staged(stack.enter_context(server), texts, calls))
            for server in servers
        ]
        pairs = uvloop.run(_beside_the_earlier(stages, Store("", token, ENTRIES)))
        _compare(report, f"{ENTRIES:,} entries", (earlier, "today"), pairs, _OF_THE_EARLIER)
        for name, stores in backlogs.items():
            pairs = uvloop.run(_few_and_many(stage, stores))
            _compare(report, f"Open tasks, {name}", (f"{FEW:,}", f"{MANY:,}"), pairs, _GROWTH)
    report.conclude()


def _install(revision: str) -> Path:
    """A checkout of it, with its own dependencies in .venv."""

    def git(*arguments: str) -> bytes:
        done = subprocess.run(["git", *arguments], cwd=ROOT, stdout=subprocess.PIPE)
        if done.returncode:
            raise SystemExit(f"This clone has no commit {revision}. Fetch its whole history.")
        return done.stdout

    def install(_: str, folder: Path) -> None:
        folder.mkdir()
        run = partial(subprocess.run, cwd=folder, check=True)
        run(["tar", "-x"], input=git("archive", commit))
        run([sys.executable, "-m", "venv", ".venv"])
        run([".venv/bin/python", "-m", "pip", "install", "-qc", "constraints.txt", "-e", "."])

    commit = git("rev-parse", "--short=12", "--verify", f"{revision}^{{commit}}").decode().strip()
    return installed(f"heyaira@{commit}", install)


async def _beside_the_earlier(stages: list[Stage], store: Store) -> Pairs:
    async def cases(stage: Stage) -> dict[str, Case]:
        caller = stage.caller(store)
        listed = (await caller.call("task_list", limit=OPEN_TASKS))["tasks"]
        chance = random.Random(0)  # both are asked about the same tasks, in the same order
        probe = partial(tool_case, caller, stage.roots, "context_probe")
        return {
            "context_probe": probe(),
            "context_probe, task_id": probe(lambda: {"task_id": chance.choice(listed)["id"]}),
        }

    return await _in_turns(*[await cases(stage) for stage in stages], stages[0].calls)


async def _backlogs(stage: Stage) -> dict[str, list[Store]]:
    async def fill(count: int, mix: Mix) -> Store:
        store = await stage.new_store(0)
        async with connect(stage.database_url) as db:
            change = partial(perform, db, await projects.find(db, store.name), "owner")
            await change(lambda w: add_open_tasks(w, stage.texts, count - OPEN_TASKS, mix))
            await change(lambda w: seeding.add_entries(w, stage.texts.entries(1000)))
            await db.execute("VACUUM ANALYZE")
        return store

    return {name: [await fill(n, mix) for n in (FEW, MANY)] for name, mix in MIXES.items()}


async def _few_and_many(stage: Stage, stores: list[Store]) -> Pairs:
    chance = stage.texts.chance

    def cases(store: Store, count: int) -> dict[str, Case]:
        def any_task() -> dict[str, Any]:
            return {"task_id": f"T-{chance.randint(1, count)}"}

        def from_a_clone() -> dict[str, Any]:
            return {
                "repository": chance.choice(REPOSITORIES),
                "branch": chance.choice(["main", f"work-{chance.randint(1, count)}"]),
                "session_ref": f"thread-{chance.randint(1, count)}",
            }

        caller = stage.caller(store)
        case = partial(tool_case, caller, stage.roots)
        return {
            "context_probe": case("context_probe"),
            "context_probe, task_id": case("context_probe", any_task),
            "context_probe, from a clone": case("context_probe", from_a_clone),
            "the start hook's request": _situation(stage, caller, from_a_clone),
            "task_list": case("task_list"),
        }

    return await _in_turns(*map(cases, stores, (FEW, MANY)), stage.calls)


def _situation(stage: Stage, caller: HttpCaller, asked: Callable[[], dict[str, Any]]) -> Case:
    async def step() -> float:
        body, began = msgspec.json.encode(asked()), time.perf_counter()
        reply = await caller.post("/journal/situation", body)
        took = since(began)
        if not msgspec.json.decode(reply).get("tasks"):
            raise RuntimeError(f"A call failed: {reply[:400]!r}")
        return took

    return Case(step=step, roots=stage.roots)


async def _in_turns(first: dict[str, Case], second: dict[str, Case], calls: int) -> Pairs:
    pairs = {name: (first[name], second[name]) for name in first}
    await interleave([case for pair in pairs.values() for case in pair], calls)
    return pairs


def _compare(report: Report, title: str, names: tuple[str, str], pairs: Pairs, most: float) -> None:
    report.heading(title)
    rows = []
    for name, (a, b) in pairs.items():
        rows.append((name, a.p50, b.p50, b.p50 / a.p50, a.cpu_per_call, b.cpu_per_call))
        report.target(f"{title}: {name}, {names[1]} / {names[0]}", b.p50 / a.p50, most)
    times, cpu = ([f"{name}, {what} ms" for name in names] for what in ("p50", "CPU"))
    report.table(["", *times, "ratio", *cpu], rows)


if __name__ == "__main__":
    main()
