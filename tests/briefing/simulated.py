"""A thread without processes: its records and files, as its hooks and its worker write them."""

import os
from itertools import count

import psutil

from heyaira.continuity.records import Running
from heyaira.git.state import git_state
from heyaira.harness.thread_files import Thread
from heyaira.journal.checkpoints import Watched, write_checkpoint
from heyaira.journal.sync import sync
from heyaira.journal.writing import write
from tests.journal.support import message, step

ALIVE = Running(pid=os.getpid(), started=int(psutil.Process().create_time()))
_numbers = count()


class Simulated:
    def __init__(self, clone, offers=()):
        self.clone, self.offers, self.session = clone, offers, f"thread-{next(_numbers)}"
        self.git = git_state(clone.folder)

    def prompt(self, text, *edited):
        steps = [
            step(f"Edit {p} {next(_numbers)}", self.session, action="edit", paths=[p])
            for p in edited
        ]
        self._save(message(text, self.session, id=f"m{next(_numbers)}"), *steps, is_live=True)

    def answer(self):
        self._save(message(f"Done, {next(_numbers)}.", self.session, "assistant"))

    def fail(self):
        self._save(
            step(f"Limit {next(_numbers)}", self.session, action="stop", result="failed"),
            is_live=True,
        )

    def die(self):
        self._save()

    def _save(self, *records, is_live=False):
        journal = self.clone.journal
        with self.clone.entered():
            files = Thread.of(journal, self.session)
            files.set_owner(ALIVE["pid"], ALIVE["started"])
            files._write("state", {"session": self.session, "working": is_live, "worked_at": 0})
            write(journal, records)
            watched = Watched(ALIVE if is_live else None, self.offers)
            self.checkpoint = write_checkpoint(journal, self.session, self.git, watched=watched)
            sync(journal, self.clone.client)
