"""Real `heyaira` processes for tests, checks and benchmarks."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self
from unittest.mock import patch

import psutil

from heyaira.admin.embedded import EmbeddedDatabase
from heyaira.continuity.errors import HeyAiraError
from heyaira.remote import server_lock
from heyaira.remote.client import fetch
from smoke.rig.workers import kill_residents, kill_workers

HEYAIRA = [sys.executable, "-m", "heyaira"]


def environment(home: Path, **variables: str) -> dict[str, str]:
    """This process's environment, with none of the user's own HeyAira settings."""
    inherited = {name: v for name, v in os.environ.items() if not name.startswith("HEYAIRA_")}
    return inherited | {"HEYAIRA_HOME": str(home), **variables}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Server:
    """`heyaira serve` on loopback. Its database is embedded, unless `variables` name one."""

    def __init__(
        self,
        home: Path,
        *options: str,
        port: int | None = None,
        program: Sequence[str] = HEYAIRA,
        **variables: str,
    ) -> None:
        self.home = home
        self.port = port or free_port()
        self.origin = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.origin}/mcp"
        self.environment = environment(home, **variables)
        self.log = home.with_name(f"{home.name}-{self.port}.log")
        self._command = [*program, "serve", "--port", str(self.port), *options]

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self, *, wait: bool = True) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self._command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        if wait:
            self.wait_until_ready()

    def wait_until_ready(self, seconds: float = 60) -> None:
        deadline = time.monotonic() + seconds
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                if fetch(f"{self.origin}/readyz", None, {}, 10)[0] == 200:
                    return
            except HeyAiraError:
                pass
            time.sleep(0.05)
        self.stop()
        raise RuntimeError(f"The server did not become ready:\n{self.log.read_text()[-2000:]}")

    def stop(self, with_signal: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(with_signal)
        return self.process.wait(60)

    def command(self, *arguments: str) -> str:
        """Run an operator's command on this server's database, and give what it printed."""
        done = subprocess.run(
            [*HEYAIRA, *arguments], env=self.environment, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"heyaira {' '.join(arguments)} failed: {done.stderr}")
        return done.stdout.strip()

    def failures(self) -> list[str]:
        """The lines of the log that tell of a fault in the server itself."""
        signs = ("Traceback", '"trace":', '"level": "error"', '"level": "critical"')
        lines = self.log.read_text(errors="replace").splitlines()
        return [line for line in lines if any(sign in line for sign in signs)]

    @property
    def first_token(self) -> str:
        return (self.home / "token").read_text()


def local_servers(home: Path) -> list[psutil.Process]:
    """Those that were started in the background for this data folder, whatever its locks say."""
    found = []
    for process in psutil.process_iter(["cmdline"]):
        with suppress(psutil.Error):
            is_one = (process.info["cmdline"] or [""])[-1] == "heyaira.cli.host.background"
            if is_one and process.environ().get("HEYAIRA_HOME") == str(home):
                found.append(process)
    return found


def stop_background(home: Path) -> None:
    """End all that a data folder has started by itself: residents, workers, server and database."""
    if any(home.glob("journals/*/hooks/threads")):
        kill_workers(home)
    if (home / "resident").exists():
        kill_residents(home)
    if (home / "server" / "log").exists():
        with patch.dict(os.environ, HEYAIRA_HOME=str(home)):
            if (server := server_lock.running()) and server.installation:
                server_lock.end(grace=10)
            if (home / "database").exists():
                EmbeddedDatabase().stop_if_unused()


@contextmanager
def scratch_home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="heyaira-") as folder:
        try:
            yield Path(folder) / "home"
        finally:
            stop_background(Path(folder) / "home")


@contextmanager
def throwaway_server(*options: str, **variables: str) -> Iterator[Server]:
    with scratch_home() as home, Server(home, *options, **variables) as server:
        yield server


def embedded_database(home: Path) -> EmbeddedDatabase:
    with patch.dict(os.environ, HEYAIRA_HOME=str(home)):
        return EmbeddedDatabase()
