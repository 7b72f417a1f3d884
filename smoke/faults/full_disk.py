"""`python -m smoke.faults.full_disk`, as root: the data folder's disk fills under a running server.

The disk is a small tmpfs in a mount namespace of this process's own.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from heyaira.continuity.errors import HeyAiraError
from heyaira.remote.client import Client
from smoke.rig.processes import family, kill, postmaster, wait_for
from smoke.rig.servers import HEYAIRA, Server

_MOST_WRITES = 2000


class Writer:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.acknowledged: dict[str, str] = {}
        self.refusal = ""

    def write(self) -> bool:
        body = secrets.token_hex(20_000)
        try:
            added = self.client.call("memory_add", type="note", title="A", body=body, source="a")
        except HeyAiraError as error:
            assert "retry_after" in error.details, error.message
            self.refusal = error.message
            return False
        self.acknowledged[added["id"]] = body
        return True

    def write_until_refused(self) -> None:
        assert not all(self.write() for _ in range(_MOST_WRITES)), "No write was refused."
        print(f"Refused after {len(self.acknowledged)} writes: {self.refusal}")

    def read_back(self) -> None:
        wait_for(self.write, 60)
        for name, body in self.acknowledged.items():
            assert self.client.call("memory_get", memory_id=name)["entry"]["body"] == body, name
        print(f"All {len(self.acknowledged)} acknowledged writes are there.")


def fill(filler: Path, leaving: int = 0) -> None:
    with filler.open("ab", buffering=0) as file:
        with suppress(OSError):
            while file.write(bytes(2**20)):
                pass
        file.truncate(file.tell() - leaving)


def check(disk: Path) -> None:
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=160m", "tmpfs", disk], check=True)
    filler, server = disk / "filler", Server(disk / "home")
    server.log = disk.with_name("server.log")

    def start_fails_plainly() -> None:
        done = subprocess.run(
            [*HEYAIRA, "serve", "--port", "0"],
            env=server.environment,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
        assert "disk is full" in done.stderr, done.stderr
        filler.unlink()

    fill(filler, leaving=5 * 2**20)
    start_fails_plainly()
    with server:
        writer = Writer(Client(server.url, server.first_token))
        fill(filler, leaving=2**20)
        writer.write_until_refused()
        filler.unlink()
        writer.read_back()

        # With room for the tables but not for a new WAL file, PostgreSQL stops altogether.
        fill(filler, leaving=15 * 2**20)
        writer.write_until_refused()
        fill(filler)
        server.process.kill()
        server.process.wait()
        with suppress(FileNotFoundError, psutil.NoSuchProcess):  # it may have stopped by itself
            kill(family(postmaster(server.home)))
        start_fails_plainly()
        server.start()
        writer.read_back()
    assert server.failures() == []


def main() -> None:
    if sys.argv[1:]:
        check(Path(sys.argv[1]))
        return
    if os.geteuid():
        sys.exit("This check mounts a small disk, which needs root.")
    with tempfile.TemporaryDirectory(prefix="heyaira-") as folder:
        (disk := Path(folder) / "disk").mkdir()
        inside = ["unshare", "--mount", sys.executable, "-m", "smoke.faults.full_disk", str(disk)]
        sys.exit(subprocess.run(inside).returncode)


if __name__ == "__main__":
    main()
