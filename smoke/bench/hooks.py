"""Each hook as a whole process, against starting Python with its libraries.

    python -m smoke.bench.hooks [--messages 100000] [--rounds 20]

The commands take turns. Each hook finds no worker running and so has to start one, its worst case.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from heyaira.harness.hooks.health import hook_health
from heyaira.journal.connection import save_connection
from heyaira.journal.place import Journal
from heyaira.remote.client import Client
from smoke.bench.append import TARGET, fill, timed
from smoke.rig.servers import Server
from smoke.rig.workers import wait_for_workers

_BASELINE = [sys.executable, "-c", "import sqlite3, json, click"]
_HOOK = [str(Path(sys.executable).with_name("heyaira")), "hook", "claude"]
_EVENTS = {
    "SessionStart": {"source": "startup"},
    "UserPromptSubmit": {"prompt": "Make the retry in src/pool.py back off, and add a test."},
    "PreToolUse": {"tool_name": "mcp__heyaira__context_probe", "tool_input": {}},
    "PostToolUse": {
        "tool_name": "Bash",
        "tool_input": {"command": "make test"},
        "tool_response": "12 passed in 0.4s",
    },
    "Stop": {"last_assistant_message": "It backs off now, and the tests pass."},
}


def _time(event: str, number: int, folder: Path, home: Path) -> tuple[float, ...]:
    """Milliseconds on the clock and of CPU: the baseline's, then the hook's."""

    def payload(event: str) -> bytes:
        ids = {"session_id": f"timed-{number}", "prompt_id": str(number), "cwd": str(folder)}
        ids["tool_use_id"] = f"call-{number}"
        return json.dumps({"hook_event_name": event, **ids, **_EVENTS.get(event, {})}).encode()

    times = timed(_BASELINE, folder) + timed(_HOOK, folder, payload(event))
    if event in ("UserPromptSubmit", "PostToolUse"):
        timed(_HOOK, folder, payload("Stop"))  # or a worker would follow the open turn
    wait_for_workers(home)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    for variable in ("PYTHONDONTWRITEBYTECODE", "CLAUDE_PROJECT_DIR"):
        os.environ.pop(variable, None)
    times = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="heyaira-") as name, Server(Path(name) / "s") as server:
        folder, home = Path(name) / "repository", Path(name) / "home"
        subprocess.run(["git", "init", "--quiet", str(folder)], check=True)
        os.environ["HEYAIRA_HOME"] = str(home)
        fill(journal := Journal(folder), options.messages)
        save_connection(journal, Client(server.url, server.first_token))
        for number in range(options.rounds + 1):
            for event in _EVENTS:
                times[event].append(_time(event, number, folder, home))
        health = hook_health(journal, "claude")
    if health.error or not health.last_run:
        sys.exit(f"The hooks did not do their work: {health.error}")
    print(f"{options.messages:,} messages stored; medians of {options.rounds} rounds")
    for event, (_, *rounds) in times.items():
        base, base_cpu, hook, hook_cpu = map(statistics.median, zip(*rounds, strict=True))
        target = f" (target {TARGET})" if event == "UserPromptSubmit" else ""
        print(
            f"{event:17} baseline {base:5.1f} ms  hook {hook:5.1f} ms  "
            f"ratio {hook / base:.2f}{target}, in CPU {hook_cpu / base_cpu:.2f}"
        )


if __name__ == "__main__":
    main()
