"""Writers of one journal are killed at random: nothing acknowledged may be lost or doubled.

    python -m smoke.faults.journal_kills [--writers 8] [--kills 200] [--seed 1]

Each writer appends in a loop, so that kills land in the journal's code and not in Python's start.
From time to time the database is locked, so that they land in the spool and its import too.
"""

import argparse
import itertools
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from heyaira.journal.place import Journal
from heyaira.journal.writing import append_message

_KILLS_BETWEEN_LOCKS = 25
_LOCK_SECONDS = 1.2


def write_until_killed(name: str) -> None:
    """Prints each message once it is acknowledged. Two writers share each session."""
    journal, session = Journal(), f"thread-{int(name) // 2}"
    done = len(Path(f"{name}.log").read_text().splitlines())
    os.write(2, b".")
    for number in itertools.count(done):
        # A keyed message is tried again after a kill; one without a key is given up.
        key = f"{name}-{number}" if number % 2 else None
        text = f"{key or f'{name}-{number}-{os.getpid()}'} {'word ' * (number % 7 * 300)}"
        written = append_message(journal, session, "user", text, idempotency_key=key)
        os.write(1, f"{text.split()[0]} {written['id']} {written['result']}\n".encode())


def run(folder: Path, writers: int, kills: int, seed: int) -> dict[str, int]:
    """Uses the data folder that HEYAIRA_HOME names."""
    from heyaira.journal.upkeep.recover import recover

    journal, chance = Journal(folder), random.Random(seed)
    recover(journal)

    def start(number: int) -> subprocess.Popen[bytes]:
        with (folder / f"{number}.log").open("ab") as log:
            command = [sys.executable, __file__, "--writer", str(number)]
            return subprocess.Popen(command, cwd=folder, stdout=log, stderr=subprocess.PIPE)

    def kill(process: subprocess.Popen[bytes]) -> None:
        process.kill()
        complaint = process.communicate()[1].decode().lstrip(".")
        if process.returncode != -signal.SIGKILL:
            raise RuntimeError(f"A writer failed by itself: {complaint}")

    processes = [start(number) for number in range(writers)]
    try:
        with closing(sqlite3.connect(journal.database, 60, isolation_level=None)) as blocker:
            unlock_at = 0.0
            for count in range(kills):
                if count % _KILLS_BETWEEN_LOCKS == 4 and not blocker.in_transaction:
                    blocker.execute("BEGIN IMMEDIATE")
                    unlock_at = time.monotonic() + _LOCK_SECONDS
                number = chance.randrange(writers)
                if ready := processes[number].stderr:
                    ready.read(1)
                time.sleep(chance.uniform(0, 0.25))
                if time.monotonic() > unlock_at:
                    blocker.rollback()
                kill(processes[number])
                processes[number] = start(number)
    finally:
        for process in processes:
            process.kill()
        for process in processes:
            kill(process)
    report = recover(journal)
    acknowledged = [
        line.split() for log in folder.glob("*.log") for line in log.read_text().splitlines()
    ]
    with closing(sqlite3.connect(journal.database)) as db:
        stored = {id: text.split()[0] for id, text in db.execute("SELECT id, text FROM messages")}
        events = db.execute("SELECT count(*) FROM events WHERE kind = 'message.recorded'")
        unmatched_events = abs(events.fetchone()[0] - len(stored))
    return {
        "kills": kills,
        "acknowledged": len(acknowledged),
        "through_the_spool": sum(result == "spooled" for *_, result in acknowledged),
        "retries_recognised": sum(result == "duplicate" for *_, result in acknowledged),
        "lost": sum(stored.get(id) != name for name, id, _ in acknowledged),
        "duplicated": sum(times - 1 for times in Counter(stored.values()).values()),
        "unmatched_events": unmatched_events,
        "corruptions": len(report["set_aside"]),
    }


def faults(result: dict[str, int]) -> int:
    return sum(result[name] for name in ("lost", "duplicated", "unmatched_events", "corruptions"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writers", type=int, default=8)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--writer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.writer:
        write_until_killed(options.writer)
    with tempfile.TemporaryDirectory(prefix="heyaira-") as folder:
        os.environ["HEYAIRA_HOME"] = f"{folder}/home"
        result = run(Path(folder), options.writers, options.kills, options.seed)
    print(json.dumps(result, indent=2))
    sys.exit(bool(faults(result) or not result["acknowledged"]))


if __name__ == "__main__":
    main()
