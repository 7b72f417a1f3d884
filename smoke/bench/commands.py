"""Each command as a whole process, beside starting Python with its libraries."""

import os
import random
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from unittest.mock import patch

from heyaira.continuity.records import Message, Role, message_id
from heyaira.continuity.text import timestamp
from heyaira.journal.place import Journal
from heyaira.journal.writing import write
from smoke.bench.report import Report
from smoke.bench.stage import Stage, staged
from smoke.bench.timing import Timings, since
from smoke.rig.servers import throwaway_server

_ROUNDS = 5
_MESSAGES, _SESSION_MESSAGES = 2000, 200
_BASELINE = "python"
# In an order in which each finds what it needs. {n} is the round, {project} has 1,000 entries.
_COMMANDS = """
migrate
project create new-{n} --owner owner
project list
project export {project} {scratch}/{n}.jsonl
member add {project} teammate-{n} --role viewer
member list {project}
token create {project} teammate-{n}
token list {project}
key create teammate-{n}
grant list {project}
key revoke teammate-{n}
member revoke {project} teammate-{n}
repo bind {project} https://example.org/owner/name
repo list {project}
repo revoke {project} https://example.org/owner/name
db erase {project} M-1{n}
db backup {scratch}/{n}.dump
db reindex
connect --harness claude --no-import
status
show T-1
search 'Connection pool'
verify
run -- true
journal begin-run --session s{n}
journal append-user --session s{n}
journal append-assistant --session s{n}
journal checkpoint --session s{n}
journal finish-run --session s{n}
journal probe
journal expand --query pool
journal branch create b{n} --session s{n}
journal lease acquire l{n} --holder bench
journal artifact add {scratch}/{n}.jsonl --session s{n}
journal native-state set --session s{n} --provider bench
journal import {transcript}
journal sync
doctor
journal recover
journal forget s{n}
journal backup
journal prune
disconnect
""".strip().splitlines()


async def every_command(main: Stage, report: Report) -> None:
    times: defaultdict[str, list[float]] = defaultdict(list)
    with throwaway_server() as server, staged(server, main.texts, main.calls) as stage:
        store, scratch = await stage.new_store(1000), server.home.parent
        folder = scratch / "repository"
        subprocess.run(["git", "init", "--quiet", folder], check=True)
        # `connect` writes the harness's configuration, which must not be the user's own.
        homes = dict.fromkeys(("HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"), str(scratch))
        variables = server.environment | homes
        variables |= {"HEYAIRA_URL": server.url, "HEYAIRA_TOKEN": store.token}
        variables.pop("PYTHONDONTWRITEBYTECODE", None)
        with patch.dict(os.environ, HEYAIRA_HOME=str(server.home)):
            _fill(Journal(folder), _MESSAGES)
        names = {"project": store.name, "scratch": scratch, "transcript": main.texts.transcript}
        for number in range(_ROUNDS):
            for line in _COMMANDS:
                arguments = [word.format(n=number, **names) for word in shlex.split(line)]
                name = " ".join(word for word in line.split()[:2] if word.islower()).split(" -")[0]
                heyaira = Path(sys.executable).with_name("heyaira")
                times[name].append(_run([heyaira, *arguments], folder, variables))
            baseline = [sys.executable, "-c", "import sqlite3, json, click"]
            times[_BASELINE] += [_run(baseline, folder, variables) for _ in range(5)]
    cases = {name: Timings(each) for name, each in times.items()}
    report.heading(f"Commands, on 1,000 entries and a journal of {_MESSAGES:,} messages")
    rows = [(name, c.p50, c.p95, c.p50 / cases[_BASELINE].p50) for name, c in cases.items()]
    report.table(["", "p50 ms", "p95 ms", f"p50 / {_BASELINE}"], rows)


def _fill(journal: Journal, messages: int) -> None:
    """Sessions of made-up messages, of about 60 words with a natural spread of frequencies."""
    chance = random.Random(1)
    for first in range(0, messages, _SESSION_MESSAGES):
        session = []
        for number in range(first, min(messages, first + _SESSION_MESSAGES)):
            role: Role = "assistant" if number % 2 else "user"
            words = (f"w{int(20_000 ** chance.random())}" for _ in range(chance.randint(5, 115)))
            session.append(
                Message(
                    kind="message",
                    id=message_id("bench", str(number), role),
                    session=f"thread-{first // _SESSION_MESSAGES}",
                    agent="bench",
                    role=role,
                    status="complete",
                    revision=1,
                    text=" ".join(words),
                    at=timestamp(),
                )
            )
        write(journal, session)


def _run(command: list[str | Path], folder: Path, variables: dict[str, str]) -> float:
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=variables, input=b'"Go."', capture_output=True)
    took = since(began)
    # `doctor` rightly reports that no hook has run.
    if done.returncode and (command[1] != "doctor" or done.stderr):
        raise RuntimeError(f"{command[1:]} failed: {done.stderr.decode()}")
    return took
