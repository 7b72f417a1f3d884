"""What the benchmark runs on: one HeyAira with its embedded PostgreSQL."""

import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from heyaira.store.access import projects, tokens
from heyaira.store.database import connect
from heyaira.store.writes import Write, perform
from smoke.bench.texts import Texts
from smoke.bench.wire import MODERN, HttpCaller
from smoke.rig import seeding
from smoke.rig.servers import Server, embedded_database, free_port

OPEN_TASKS = 20


class Store(NamedTuple):
    name: str
    token: str
    entries: int


@dataclass
class Stage:
    server: Server
    database_url: str
    texts: Texts
    calls: int  # for each case
    stores: dict[int, Store] = field(default_factory=dict)

    @property
    def roots(self) -> list[int]:
        postmaster = (self.server.home / "database/data/postmaster.pid").read_text().split()[0]
        return [self.server.process.pid, int(postmaster)]

    def caller(self, store: Store, revision: str = MODERN) -> HttpCaller:
        return HttpCaller(self.server.port, store.token, revision)

    async def store(self, entries: int) -> Store:
        if entries not in self.stores:
            self.stores[entries] = await self.new_store(entries)
        return self.stores[entries]

    async def new_store(self, entries: int) -> Store:
        """A project with this many entries, a finished task for every twenty, and open tasks."""
        print(f"Filling a project with {entries:,} entries", file=sys.stderr)
        store = Store(f"bench-{secrets.token_hex(4)}", tokens.new_secret(tokens.PREFIX), entries)
        texts = self.texts
        finished = [(texts.sentence(), texts.body()) for _ in range(min(entries // 20, 2000))]

        async def fill(write: Write) -> None:
            await tokens.create(write, "owner", store.token)
            await seeding.add_entries(write, texts.entries(entries))

        async with connect(self.database_url) as db:
            await projects.create(db, store.name, "owner")
            project_id = await projects.find(db, store.name)
            await perform(db, project_id, "owner", fill)
            await perform(
                db, project_id, "owner", lambda w: seeding.add_finished_tasks(w, finished)
            )
            # What autovacuum and the checkpointer would have done as the project grew.
            if entries >= 1000:
                await db.execute("VACUUM ANALYZE")
                await db.execute("CHECKPOINT")
        caller = self.caller(store)
        for _ in range(OPEN_TASKS):
            task = await caller.call("task_create", **self.new_task())
            started = await caller.call("work_start", **self.starting(task["task"]))
            await caller.call("work_finish", **self.finishing(started))
        caller.close()
        return store

    def new_task(self, length: int = 500) -> dict[str, Any]:
        return {"title": self.texts.sentence(), "description": self.texts.body(length)}

    def starting(self, task: dict[str, Any]) -> dict[str, Any]:
        return {
            "task_id": task["id"],
            "expected_version": task["version"],
            "harness": "bench",
            "session_ref": secrets.token_hex(8),
            "branch": "main",
            "start_commit": secrets.token_hex(20),
        }

    def finishing(self, started: dict[str, Any], length: int = 500) -> dict[str, Any]:
        return {
            "receipt_id": started["receipt"]["id"],
            "expected_version": started["task"]["version"],
            "completed_work": self.texts.body(length * 3 // 5),
            "next_step": self.texts.body(length * 2 // 5),
            "result_commit": secrets.token_hex(20),
            "changed_paths": ["src/pool.py", "tests/test_pool.py"],
        }


class Listener(NamedTuple):
    pid: int
    port: int


@contextmanager
def listening(command: list[Any], **options: Any) -> Iterator[Listener]:
    """Run a server whose command takes a port as its last argument."""
    port = free_port()
    with subprocess.Popen([*command, str(port)], stdin=subprocess.DEVNULL, **options) as process:
        try:
            while not _accepts(port):
                if process.poll() is not None:
                    raise RuntimeError(f"{command[0]} did not start.")
                time.sleep(0.1)
            yield Listener(process.pid, port)
        finally:
            process.terminate()


@contextmanager
def staged(server: Server, texts: Texts, calls: int) -> Iterator[Stage]:
    with embedded_database(server.home).running() as url:
        yield Stage(server, url, texts, calls)


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
