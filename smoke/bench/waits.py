"""What harnesses and people wait for: each hook and everyday command, as a whole process.

Each is timed with DATA's records, with ten times as many, and in a repository of 150,000 files.
"""

import json
import shlex
import statistics
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import click

from heyaira.harness.hooks.health import hook_health
from smoke.bench.report import Report
from smoke.bench.scene import Scene, installation, scene
from smoke.rig.workers import wait_for_workers


class Hook(NamedTuple):
    name: str
    event: str
    fields: dict[str, object]
    target: float | None = None  # times `python -c pass`


_ROUNDS = 9
_THINKING_SECONDS = 0.4  # a model's, before it calls a tool
_CHECK = {"tool_name": "Bash", "tool_input": {"command": "make test"}, "tool_response": "12 passed"}
_PROBE = {"tool_name": "mcp__heyaira__context_probe", "tool_input": {}}
_HOOKS = (
    Hook("Start", "SessionStart", {"source": "startup"}, 7),
    Hook("Prompt", "UserPromptSubmit", {"prompt": "Make the retry in src/pool.py back off."}, 3),
    Hook("Before a tool call", "PreToolUse", _PROBE),
    Hook("After a tool call", "PostToolUse", _CHECK, 2.5),
    Hook("Reply", "Stop", {"last_assistant_message": "It backs off now, and the tests pass."}),
)
# {path} is the file that the threads edited most, and {n} counts the rounds.
_STEERING = """
status
log
why {path}
why {folder}
task list
task add 'Tidy the docs'
task update T-3 --next-step 'Step {n}'
memory list
memory add note 'A note'
memory withdraw M-{n}
""".strip().splitlines()
_OTHERS = """
brief
show T-1
search 'connection pool'
verify
journal sessions
journal probe
journal append-user --session typed
connect --harness claude --no-import
doctor
""".strip().splitlines()
_LIBRARIES = "import sqlite3, json, click"


def _thread(programs: Path, place: Scene, **variables: str) -> list[float]:
    """A thread of one turn. For each hook, its time as a multiple of bare Python's just before."""
    ids = {"session_id": str(uuid4()), "prompt_id": str(uuid4()), "tool_use_id": str(uuid4())}
    ratios = []
    for hook in _HOOKS:
        sent = {"hook_event_name": hook.event, "cwd": str(place.folder), **ids, **hook.fields}
        python = statistics.median(place.time([programs / "python", "-c", "pass"]) for _ in "123")
        command = [programs / "heyaira", "hook", "claude"]
        ratios.append(place.time(command, json.dumps(sent).encode(), **variables) / python)
        if hook.event == "SessionStart" and "Make the retries back off." not in place.printed:
            raise RuntimeError(f"The briefing lacks the handoff:\n{place.printed}")
        if hook.event in ("SessionStart", "Stop"):
            wait_for_workers(place.home)
        else:
            time.sleep(_THINKING_SECONDS)
    if error := hook_health(place.journal, "claude").error:
        raise RuntimeError(f"The hooks did not do their work: {error}")
    return ratios


def _time_hooks(programs: Path, scenes: dict[str, Scene], report: Report) -> None:
    threads = defaultdict(list)
    for _ in range(_ROUNDS + 1):
        for name, place in scenes.items():
            threads[name].append(_thread(programs, place))
        threads["No resident"].append(_thread(programs, scenes["Once"], HEYAIRA_RESIDENT="off"))
    medians = [map(statistics.median, zip(*each[1:], strict=True)) for each in threads.values()]
    rows = list(zip((hook.name for hook in _HOOKS), *medians, strict=True))
    python = [scenes["Once"].time([programs / "python", "-c", "pass"]) for _ in range(_ROUNDS)]
    report.heading(f"Hooks, times `python -c pass` ({statistics.median(python):.1f} ms)")
    report.table(["", *threads], rows)
    for hook, (_, *ratios) in zip(_HOOKS, rows, strict=True):
        for name, ratio in zip(("one task", "DATA's records"), ratios, strict=False):
            if hook.target:
                report.target(f"{hook.name} hook, with {name}", ratio, hook.target)


def _time_commands(programs: Path, scenes: dict[str, Scene], report: Report) -> None:
    path, rows, pythons = statistics.mode(scenes["Once"].paths), [], []
    names = {"path": shlex.quote(path), "folder": shlex.quote(path.partition("/")[0])}
    for line in (*_STEERING, *_OTHERS):
        rounds = []
        for number in range(_ROUNDS):
            command = [programs / "heyaira", *shlex.split(line.format(n=number + 41, **names))]
            pythons.append(scenes["Once"].time([programs / "python", "-c", _LIBRARIES]))
            rounds.append([each.time(command, b"Go.") / pythons[-1] for each in scenes.values()])
        rows.append([line, *map(statistics.median, zip(*rounds, strict=True))])
    report.heading(
        f'Commands, times `python -c "{_LIBRARIES}"` ({statistics.median(pythons):.0f} ms)'
    )
    report.table(["", *scenes], rows)
    for line, _, tenfold, _ in rows[: len(_STEERING)]:
        report.target(line, tenfold, 3)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path) -> None:
    with (
        installation() as programs,
        scene(data, copies=0) as new,
        scene(data) as once,
        scene(data, copies=10) as tenfold,
        scene(data, files=150_000) as wide,
    ):
        scenes, report = {"Once": once, "Ten times": tenfold, "150,000 files": wide}, Report()
        _time_hooks(programs, {"One task": new} | scenes, report)
        _time_commands(programs, scenes, report)
    report.conclude()


if __name__ == "__main__":
    main()
