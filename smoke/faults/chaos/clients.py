"""The clients, and the ledger of what they were told."""

import random
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Event, Lock
from typing import Any, NamedTuple

from heyaira.continuity.errors import HeyAiraError
from heyaira.remote.client import Client, TokenRefused

Result = dict[str, Any]

_CONTESTED_TASKS = 4  # a project's clients fight over its newest tasks
_PATIENCE_SECONDS = 120


class Written(NamedTuple):
    """An acknowledged write. Its mark is in its text, and in no other write's."""

    project: str
    mark: str
    tool: str
    arguments: Result
    result: Result


@dataclass
class Ledger:
    written: list[Written] = field(default_factory=list)
    answers: Counter[str] = field(default_factory=Counter)
    problems: list[tuple[str, str]] = field(default_factory=list)
    stop: Event = field(default_factory=Event)
    dropping_replies: Event = field(default_factory=Event)
    _counting: Lock = field(default_factory=Lock)

    def count(self, answer: str) -> None:
        with self._counting:
            self.answers[answer] += 1


@dataclass
class Project:
    name: str
    token: str
    tasks: list[str] = field(default_factory=list)
    versions: dict[str, int] = field(default_factory=dict)  # as any of its clients last saw them


class Writer:
    def __init__(self, seed: str, project: Project, urls: Sequence[str], ledger: Ledger) -> None:
        self._name, self._chance = seed, random.Random(seed)
        self._project, self._urls, self._ledger = project, urls, ledger
        self._open_receipt: Result | None = None
        self._calls = 0

    def run(self) -> None:
        while not self._ledger.stop.is_set():
            self._calls += 1
            mark = f"{self._name}-{self._calls}"
            tool, arguments = self._choose(mark)
            if result := self._until_settled(tool, arguments | {"request_id": mark}):
                self._ledger.written.append(
                    Written(self._project.name, mark, tool, arguments, result)
                )
                self._learn(tool, result)

    def _choose(self, mark: str) -> tuple[str, Result]:
        roll, project = self._chance.random(), self._project
        if roll < 0.01 or not project.tasks:
            return "task_create", {"title": mark, "next_step": mark}
        if roll < 0.45:
            body = f"Written as {mark}."
            return "memory_add", {"type": "note", "title": mark, "body": body, "source": "chaos"}
        receipt = self._open_receipt if roll > 0.8 else None
        task = self._chance.choice(project.tasks[-_CONTESTED_TASKS:])
        task = receipt["task_id"] if receipt else task
        change = {"expected_version": project.versions[task], "next_step": mark}
        if receipt:
            return "work_finish", change | {"receipt_id": receipt["id"], "completed_work": mark}
        if roll > 0.8:
            return "work_start", change | {"task_id": task, "harness": "chaos", "session_ref": mark}
        return "task_update", change | {"task_id": task}

    def _learn(self, tool: str, result: Result) -> None:
        if task := result.get("task"):
            self._saw(task)
        if tool == "task_create":
            self._project.tasks.append(task["id"])
        elif tool.startswith("work_"):
            self._open_receipt = result["receipt"] if tool == "work_start" else None

    def _saw(self, task: Result) -> None:
        versions = self._project.versions
        versions[task["id"]] = max(task["version"], versions.get(task["id"], 0))

    def _until_settled(self, tool: str, arguments: Result) -> Result | None:
        """The write's result, or None once the server has said that it was not stored."""
        ledger, may_be_stored = self._ledger, False
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                return self._attempt(tool, arguments)
            except HeyAiraError as error:
                answer = _kind_of(error)
                ledger.count(answer)
                if answer == "conflict":
                    self._saw(error.details["current"])
                    return None
                if answer in ("401", "server error"):
                    ledger.problems.append((answer, error.message))
                # Half of these are taken at their word: the checker must not find them.
                if answer == "unavailable" and not may_be_stored and self._chance.random() < 0.5:
                    return None
                may_be_stored |= answer != "unavailable"
            time.sleep(self._chance.uniform(0.01, 0.1))
        ledger.problems.append(("stuck", f"{tool} {arguments['request_id']} got no answer"))
        return None

    def _attempt(self, tool: str, arguments: Result) -> Result:
        is_dropped = self._ledger.dropping_replies.is_set() and self._chance.random() < 0.5
        # The reply is lost either after it was sent, or by hanging up while the server works.
        hangs_up = is_dropped and self._chance.random() < 0.5
        timeout = self._chance.uniform(0.002, 0.1) if hangs_up else 30
        client = Client(self._chance.choice(self._urls), self._project.token, timeout)
        try:
            result = client.call(tool, **arguments)
        except HeyAiraError as error:
            if not (is_dropped and "timed out" in error.message):
                raise
        if is_dropped:
            raise HeyAiraError("unavailable", "The reply was dropped.")
        return result


def _kind_of(error: HeyAiraError) -> str:
    if isinstance(error, TokenRefused):
        return "401"
    if error.code == "version_conflict":
        return "conflict"
    for sign, kind in {
        "was dropped": "reply dropped",
        "Cannot reach": "replica unreachable",
        "is unknown": "outcome unknown",
        "Nothing was written": "unavailable",
    }.items():
        if error.code == "unavailable" and sign in error.message:
            return kind
    return "server error"
