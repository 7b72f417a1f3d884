"""`heyaira journal append-user` as a whole process, against starting Python with its libraries.

    python -m smoke.bench.append [--messages 100000] [--rounds 100]

The two commands take turns, so that other load on the machine weighs on both alike.
"""

import argparse
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from heyaira.continuity.records import Message, Role, message_id
from heyaira.continuity.text import timestamp
from heyaira.journal.place import Journal
from heyaira.journal.writing import write

TARGET = 1.5
_SESSION_MESSAGES = 200
_PROMPT = b"Please make the retry in src/pool.py back off, and add a test for it.\n"


def fill(journal: Journal, messages: int) -> None:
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


def timed(command: list[str], folder: Path, given: bytes = _PROMPT) -> tuple[float, float]:
    """Milliseconds on the clock and of CPU."""

    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began, used = time.perf_counter(), cpu()
    done = subprocess.run(command, cwd=folder, input=given, capture_output=True, check=True)
    times = (time.perf_counter() - began) * 1000, (cpu() - used) * 1000
    if done.stderr:
        raise RuntimeError(done.stderr.decode())
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=100)
    options = parser.parse_args()
    heyaira = str(Path(sys.executable).with_name("heyaira"))
    commands = {
        "baseline": [sys.executable, "-c", "import sqlite3, json, click"],
        "append-user": [heyaira, "journal", "append-user", "--session", "thread-0"],
    }
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with tempfile.TemporaryDirectory(prefix="heyaira-") as name:
        folder = Path(name) / "repository"
        subprocess.run(["git", "init", "--quiet", str(folder)], check=True)
        os.environ["HEYAIRA_HOME"] = f"{name}/home"
        fill(Journal(folder), options.messages)
        rounds = [
            [timed(command, folder) for command in commands.values()]
            for _ in range(options.rounds + 1)
        ][1:]
    print(f"{options.messages:,} messages stored; medians of {options.rounds} rounds")
    for kind, measure in enumerate(("clock", "CPU")):
        baseline, append = (statistics.median(r[which][kind] for r in rounds) for which in (0, 1))
        print(
            f"{measure:5}  baseline {baseline:.1f} ms  append-user {append:.1f} ms  "
            f"ratio {append / baseline:.2f} (target {TARGET})"
        )


if __name__ == "__main__":
    main()
