"""A connected repository with real records, and HeyAira installed as a user would have it.

The records are DATA's trackers and the threads in DATA/work, which are dated within the last days.
"""

import os
import random
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

from heyaira.continuity.text import timestamp
from heyaira.harness.transcripts.reading import read_transcript
from heyaira.journal.checkpoints import write_checkpoint
from heyaira.journal.connection import save_connection
from heyaira.journal.place import Journal
from heyaira.journal.writing import write
from heyaira.remote.client import Client
from smoke.bench.corpus import trackers
from smoke.rig.programs import ROOT
from smoke.rig.servers import Server, throwaway_server


@contextmanager
def installation() -> Iterator[Path]:
    """Its `bin`. An editable install would double the time of `python -c pass`, and flatter us."""
    with tempfile.TemporaryDirectory(prefix="heyaira-") as name:
        source, folder = Path(name, "source"), Path(name, "venv")
        for part in ("heyaira", "sql"):
            shutil.copytree(ROOT / part, source / part)
        for part in ("pyproject.toml", "README.md"):
            shutil.copy(ROOT / part, source)
        venv.create(folder, symlinks=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
        subprocess.run([*pip, "install", "--quiet", "--no-deps", source], check=True)
        [packages] = folder.glob("lib/*/site-packages")
        (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
        yield folder / "bin"


class Scene:
    def __init__(self, server: Server, data: Path, copies: int, files: int) -> None:
        self.home, self.folder = server.home, server.home.parent / "repository"
        unwanted = ("PYTHONDONTWRITEBYTECODE", "CLAUDE_PROJECT_DIR")
        self.variables = {k: v for k, v in server.environment.items() if k not in unwanted}
        # `connect` writes the harness's configuration, which must not be the user's own.
        homes = ("HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME")
        self.variables |= dict.fromkeys(homes, str(server.home.parent))
        client = Client(server.url, server.first_token)
        self.folder.mkdir()
        self.git("init", "--quiet", "-b", "main")
        self.git("remote", "add", "origin", "https://example.com/owner/shop.git")
        with patch.dict(os.environ, HEYAIRA_HOME=str(server.home)):
            self.journal = Journal(self.folder)
            save_connection(self.journal, client, is_local=True)
            self.paths = _add_threads(self.journal, data, copies)
        filler = (f"filler/{n // 2500}/{n // 50}/{n}.txt" for n in range(files))
        for path in {*self.paths, *filler}:
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(Path(path).suffix)
        time.sleep(1)  # or Git would distrust the files' times, and read each of them every time
        self.git("add", "--all")
        self.git("commit", "--quiet", "-m", "Start")
        self.git("update-ref", "refs/remotes/origin/main", "HEAD")
        _add_tasks(client, data, copies, self.paths)
        self._hand_off(client)

    def git(self, *arguments: str) -> str:
        git = ["git", "-c", "user.name=owner", "-c", "user.email=owner@example.com"]
        return subprocess.check_output([*git, *arguments], cwd=self.folder, text=True).strip()

    def time(self, command: list[str | Path], given: bytes = b"", **variables: str) -> float:
        """In milliseconds."""
        began = time.perf_counter()
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.variables | variables,
            input=given,
            capture_output=True,
        )
        took, self.printed = time.perf_counter() - began, done.stdout.decode()
        # `doctor` may rightly find that a harness has not been trusted.
        if done.returncode and (command[1] != "doctor" or done.stderr):
            raise RuntimeError(f"{command[1:]} failed: {done.stderr.decode()}")
        return took * 1000

    def _hand_off(self, client: Client) -> None:
        """The work in hand is a commit on a branch, which a briefing has to check against Git."""
        start = self.git("rev-parse", "HEAD")
        self.git("switch", "--quiet", "--create", "retries")
        (self.folder / self.paths[0]).write_text("retries")
        self.git("commit", "--quiet", "--all", "-m", "Retry")
        task = client.call("task_create", title="Retry failed uploads")["task"]
        started = client.call(
            "work_start",
            task_id=task["id"],
            expected_version=1,
            harness="codex",
            session_ref="earlier",
            branch="retries",
            start_commit=start,
        )
        client.call(
            "work_finish",
            receipt_id=started["receipt"]["id"],
            expected_version=2,
            completed_work="Uploads are tried three times.",
            next_step="Make the retries back off.",
            result_commit=self.git("rev-parse", "HEAD"),
            changed_paths=self.paths[:1],
        )


def _add_threads(journal: Journal, data: Path, copies: int) -> list[str]:
    """Gives each edit's path. Every copy is a week older than the last."""
    edited = []
    for number, path in enumerate(sorted((data / "work").glob("*.jsonl"))):
        records = [one for one in read_transcript(path).records if one["kind"] != "rewind"]
        last = datetime.fromisoformat(max(one["at"] for one in records))
        edited += [each for one in records for each in one.get("paths", ()) if each[0] not in "/~."]
        for copy in range(copies):
            shift = datetime.now(UTC) - last - timedelta(weeks=copy, hours=4 * number)
            session = f"{path.stem}-{copy}"
            moved = [
                one
                | {"id": f"{one['id']}-{copy}", "session": session}
                | {"at": timestamp(datetime.fromisoformat(one["at"]) + shift)}
                for one in records
            ]
            write(journal, moved, imported=True)
            write_checkpoint(journal, session, None)
    return edited


def _add_tasks(client: Client, data: Path, copies: int, paths: list[str]) -> None:
    """Most are done, a tenth of them by a handoff. Memory names the threads' files."""
    pick = random.Random(1)
    tasks = [task for tracker in trackers(data).values() for task in tracker] * copies
    for number, task in enumerate(tasks):
        made = client.call("task_create", **task._asdict())["task"]
        known = {"task_id": made["id"], "expected_version": 1}
        words = task.description[:300] or task.title
        if number % 10 == 0:
            started = client.call("work_start", **known, harness="codex", session_ref=str(number))
            client.call(
                "work_finish",
                receipt_id=started["receipt"]["id"],
                expected_version=2,
                completed_work=words,
                next_step=task.title,
                status="done" if number % 200 else "in_progress",
                result_commit=pick.randbytes(20).hex(),
                changed_paths=pick.sample(paths, 5),
            )
            client.call(
                "memory_add",
                type="decision" if number % 100 else "constraint",
                title=task.title,
                body=f"In {pick.choice(paths)}: {words}",
                rationale=words,
                source="the tracker",
            )
        elif number % 200 == 1:
            client.call("task_update", **known, status="blocked", blockers=words)
        elif number % 6:
            client.call("task_update", **known, status="done")


@contextmanager
def scene(data: Path, copies: int = 1, files: int = 0) -> Iterator[Scene]:
    with throwaway_server() as server:
        yield Scene(server, data, copies, files)
