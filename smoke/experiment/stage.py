"""The server, the synthetic repository, and a place of its own for each thread."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from heyaira.remote.client import Client
from smoke.rig.servers import Server, environment

PROJECT = "experiment"

_ROLES = {"A": "contributor", "B": "contributor", "C": "viewer"}
_FILES = {
    "README.md": "# uploader\n\nA synthetic program that puts files on a queue.\n",
    "uploader.py": "def upload(path, queue):\n    queue.append(path)\n",
}


class Thread(NamedTuple):
    subject: str
    folder: Path  # for whatever else its client keeps
    clone: Path
    url: str
    token: str

    @property
    def environment(self) -> dict[str, str]:
        home = self.folder / "heyaira"
        return _git_environment(home) | {"HEYAIRA_URL": self.url, "HEYAIRA_TOKEN": self.token}

    @property
    def client(self) -> Client:
        return Client(self.url, self.token)


class Stage:
    def __init__(self, folder: Path, server: Server) -> None:
        self.folder, self.server = folder, server
        self.origin = folder / "uploader.git"
        self.threads: dict[str, Thread] = {}
        server.command("project", "create", PROJECT, "--owner", "owner")
        self.observer = Client(server.url, server.command("token", "create", PROJECT, "owner"))
        git(folder, "init", "--bare", "--initial-branch=main", self.origin.name)
        seed = self._clone(folder / "seed", "owner")
        for name, text in _FILES.items():
            (seed / name).write_text(text)
        git(seed, "add", ".")
        git(seed, "commit", "-m", "Add the uploader")
        git(seed, "push", "origin", "HEAD:main")

    def thread(self, letter: str) -> Thread:
        """Made at its first turn, so that it starts from a clean clone of what was pushed."""
        if letter not in self.threads:
            subject = f"thread-{letter.lower()}"
            self.server.command("member", "add", PROJECT, subject, "--role", _ROLES[letter])
            token = self.server.command("token", "create", PROJECT, subject)
            folder = self.folder / subject
            folder.mkdir()
            clone = self._clone(folder / "uploader", subject)
            self.threads[letter] = Thread(subject, folder, clone, self.server.url, token)
        return self.threads[letter]

    def restart(self) -> None:
        """The embedded database stops and starts with the server."""
        self.server.stop()
        self.server.start()

    def _clone(self, clone: Path, subject: str) -> Path:
        identity = ("-c", f"user.name={subject}", "-c", f"user.email={subject}@example.invalid")
        git(self.folder, "clone", *identity, str(self.origin), str(clone))
        return clone


@contextmanager
def staged() -> Iterator[Stage]:
    with (
        tempfile.TemporaryDirectory(prefix="heyaira-experiment-") as folder,
        Server(Path(folder) / "server") as server,
    ):
        yield Stage(Path(folder), server)


def git(folder: Path, *arguments: str, check: bool = True) -> str:
    done = subprocess.run(
        ["git", *arguments],
        cwd=folder,
        env=_git_environment(folder),
        capture_output=True,
        text=True,
        errors="replace",
        check=check,
    )
    return done.stdout.strip()


def _git_environment(home: Path) -> dict[str, str]:
    """None of the user's Git settings, such as hooks, signing or another repository's GIT_DIR."""
    kept = {name: v for name, v in environment(home).items() if not name.startswith("GIT_")}
    return kept | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
