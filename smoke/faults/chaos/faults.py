"""Two replicas on one PostgreSQL, and what is done to them. Each fault ends with its repair."""

import random
import signal
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from heyaira.admin.embedded import EmbeddedDatabase
from heyaira.continuity.errors import HeyAiraError
from smoke.faults.chaos.clients import Ledger
from smoke.rig.processes import family, frozen, kill, postmaster, wait_for
from smoke.rig.servers import Server, embedded_database, scratch_home

_TIMEOUT_SECONDS = 2  # short, so that a freeze outlasts it


@dataclass
class Cluster:
    home: Path
    database: EmbeddedDatabase
    replicas: list[Server]
    ledger: Ledger
    chance: random.Random

    def kill_replica(self) -> None:
        replica = self.chance.choice(self.replicas)
        replica.stop(signal.SIGKILL)
        replica.start()

    def kill_postgres(self) -> None:
        """Now and then only its main process, whose children must notice by themselves."""
        everything = family(postmaster(self.home))
        kill(everything if self.chance.random() < 0.7 else everything[:1])
        time.sleep(self.chance.uniform(0, 1.5))
        wait_for(self._restart_postgres, 60)

    def kill_backend(self) -> None:
        """PostgreSQL answers that by ending every connection and replaying its log."""
        with suppress(psutil.NoSuchProcess):
            kill([max(postmaster(self.home).children(), key=psutil.Process.create_time)])
        time.sleep(0.5)

    def freeze_postgres(self) -> None:
        with frozen(postmaster(self.home)):
            time.sleep(_TIMEOUT_SECONDS + 0.5)

    def drop_replies(self) -> None:
        self.ledger.dropping_replies.set()
        time.sleep(1)
        self.ledger.dropping_replies.clear()

    def _restart_postgres(self) -> bool:
        with suppress(HeyAiraError):  # it refuses while a process of the old server lives
            self.database.start()
            return True
        return False


# One round, which is shuffled and repeated.
FAULTS = [
    *[Cluster.kill_replica, Cluster.kill_postgres, Cluster.drop_replies] * 3,
    *[Cluster.kill_backend, Cluster.freeze_postgres],
]


@contextmanager
def cluster(program: Sequence[str], seed: int) -> Iterator[Cluster]:
    with (
        scratch_home() as home,
        (database := embedded_database(home)).running() as url,
        ExitStack() as stack,
    ):
        settings = {
            "HEYAIRA_DATABASE_URL": url,
            "HEYAIRA_SECRET": "a secret for this run alone",
            "HEYAIRA_DATABASE_TIMEOUT": str(_TIMEOUT_SECONDS),
        }
        replicas = []
        for _ in range(2):
            # Bound for the whole run, so that no other program gets a killed replica's port.
            reserved = stack.enter_context(socket.socket())
            reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reserved.bind(("127.0.0.1", 0))
            replica = Server(home, port=reserved.getsockname()[1], program=program, **settings)
            replicas.append(stack.enter_context(replica))
        yield Cluster(home, database, replicas, Ledger(), random.Random(seed))
