"""Clones of one repository in which hooked threads work, and what a fresh one would be told."""

import fcntl
import json
import os
from contextlib import chdir, contextmanager
from unittest.mock import patch
from uuid import uuid4

from click.testing import CliRunner

from heyaira.cli import main
from heyaira.harness.thread_files import Thread
from heyaira.journal.connection import save_connection
from heyaira.journal.place import Journal
from smoke.rig.workers import eventually, kill_workers, wait_for_workers
from tests.harness.hooked import HookedThread

REQUEST = "Add retries with a back-off to the uploader."


class Clone:
    def __init__(self, repository, home, client, **options):
        self.git, self.commit, self.folder = repository.git, repository.commit, repository.folder
        self.home, self.client, self.threads = home, client, []
        with self.entered():
            self.journal = Journal()
            save_connection(self.journal, client, **options)

    @contextmanager
    def entered(self):
        with patch.dict(os.environ, HEYAIRA_HOME=str(self.home)), chdir(self.folder):
            yield

    def run(self, *arguments):
        """In this process, which spares each of many calls its imports."""
        with self.entered():
            done = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    def brief(self, *arguments):
        return Told(self.json("brief", *arguments))

    def thread(self, harness="codex", **variables):
        self.threads.append(Agent(harness, self.folder, HEYAIRA_HOME=str(self.home), **variables))
        return self.threads[-1]

    def working(self, request=REQUEST, *edited, harness="codex", is_briefed=True):
        thread = self.thread(harness)
        if is_briefed:
            thread.start()
        thread.prompt(request)
        for path in edited:
            thread.edit(path)
        return thread

    def killed(self, request=REQUEST, *edited, **options):
        thread = self.working(request, *edited, **options)
        thread.kill()
        self.settle()
        return thread

    def answered(self, request, *edited, answer="Done.", **options):
        thread = self.working(request, *edited, **options)
        thread.answer(answer)
        return thread

    def first_of_probe(self, **arguments):
        """The thread that `context_probe` puts first."""
        return self.client.call("context_probe", **arguments)["checkpoints"][0]

    def synced(self, thread, **fields):
        """Waits until the server's checkpoint of the thread has those fields."""

        def is_there():
            shown = self.client.call("context_probe", session_ref=thread.session)["checkpoints"]
            wanted = (fields | {"session": thread.session}).items()
            return any(one.items() >= wanted for one in shown)

        eventually(is_there, "The sync")

    def settle(self):
        wait_for_workers(self.home)

    def kill_workers(self):
        kill_workers(self.home)


class Agent(HookedThread):
    def edit(self, path):
        with (self.folder / path).open("a") as file:
            print(uuid4(), file=file)
        if self.harness == "codex":
            patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n+a line\n*** End Patch"
            self._call(
                "apply_patch", f"Success. Updated the following files:\nM {path}", command=patch
            )
        else:
            self._call("Edit", {}, file_path=str(self.folder / path))

    def plan(self, *items):
        if self.harness == "codex":
            plan = [{"step": item, "status": "pending"} for item in items]
            self._call("update_plan", "Plan updated", plan=plan)
        else:
            todos = [{"content": item, "status": "pending"} for item in items]
            self._call("TodoWrite", {}, todos=todos)

    def take(self, client, task, **more):
        arguments = {"task_id": task["id"], "expected_version": task["version"]} | more
        started = client.call("work_start", harness="test", session_ref=self.session, **arguments)
        self.use("mcp__heyaira__work_start", started)
        return started

    def reach_the_limit(self):
        self.fail()
        if self.harness == "claude":
            self.fire("StopFailure", error="rate limit")

    @contextmanager
    def without_a_worker(self, journal):
        """As in the moment before its worker has started."""
        with (Thread.of(journal, self.session).folder / "requests").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _call(self, tool, response, **given):
        call = {"tool_name": tool, "tool_input": given, "tool_use_id": str(uuid4())}
        self.fire("PostToolUse", **call, tool_response=response)


class Told:
    """The result of `brief --json`."""

    def __init__(self, result):
        self.text, self.warnings = result["text"], result["warnings"]
        self.work = result["work"] and (result["work"]["id"], result["work"]["request"])
        self.states = {one["id"]: one["state"] for one in result["threads"]}
        self.codes = [one["code"] for one in self.warnings]
        assert len(self.text.encode()) < 9000

    def warning(self, code):
        (text,) = (one["text"] for one in self.warnings if one["code"] == code)
        assert text in self.text
        return text
