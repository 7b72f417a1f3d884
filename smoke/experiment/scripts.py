"""What a thread does, where a script stands in for the model.

A script yields steps, is sent each one's result, and returns its answer. It knows only its prompt
and those results. Run as a module, this plays one turn as a process of its own.
"""

import re
import secrets
import shlex
import subprocess
import sys
from collections.abc import Generator
from typing import Any, NamedTuple

from heyaira.remote.client import client_from_environment


class Call(NamedTuple):
    """A HeyAira tool call. Its result is the tool's JSON object."""

    tool: str
    arguments: dict[str, Any]


class Shell(NamedTuple):
    """A command in the thread's clone. Its result is its standard output."""

    command: str


Script = Generator[Call | Shell, Any, str]


def script_for(turn: str, prompt: str, identity: dict[str, str]) -> Script:
    """`identity` is `work_start`'s harness, and its session_ref unless the client sends one."""
    if turn == "A":
        return _begin(prompt, identity)
    return _continue(identity) if turn == "B" else _report()


def _begin(prompt: str, identity: dict[str, str]) -> Script:
    queue, ticket, release = (_find(kind, prompt) for kind in ("jobs", "OPS", "REL"))
    decision = {
        "type": "decision",
        "title": "The name of the uploader's queue",
        "body": f"The queue is named {queue}.",
        "rationale": f"Operations reserved that name under ticket {ticket}.",
        "source": "the user",
    }
    yield Call("memory_add", decision)
    task = (yield Call("task_create", {"title": "Move the uploader to its own queue"}))["task"]
    branch = "own-queue"
    started = yield from _start(task, branch, "HEAD", identity)
    next_step = f"Set QUEUE_NAME to the decided name. Then announce it in release {release}."
    commit = yield from _hand_off(started, None, "Add the queue setting", next_step)
    return f"Handed off {task['id']} at {commit}."


def _continue(identity: dict[str, str]) -> Script:
    probe = yield Call("context_probe", {})
    task, decision = probe["tasks"][0], probe["memory"][0]
    started = yield from _start(task, task["branch"], task["commit"], identity)
    remains = f"Announce the change in release {_find('REL', task['next_step'])}."
    yield from _hand_off(started, _find("jobs", decision["body"]), "Name the queue", remains)
    return f"{decision['body']} {decision['rationale']}"


def _report() -> Script:
    probe = yield Call("context_probe", {})
    task, decision = probe["tasks"][0], probe["memory"][0]
    return (
        f"Decided: {decision['body']} {decision['rationale']}\n"
        f"Done: {task['completed_work']}\n"
        f"By session {task['last_receipt']['session_ref']}, at commit {task['commit']}.\n"
        f"Remains: {task['next_step']}"
    )


def _start(
    task: dict[str, Any], branch: str, commit: str, identity: dict[str, str]
) -> Generator[Call | Shell, Any, dict[str, Any]]:
    checkout = shlex.join(["git", "checkout", "-q", "-B", branch, commit])
    head = yield Shell(f"{checkout} && git rev-parse HEAD")
    place = {"branch": branch, "start_commit": head.strip()}
    version = {"task_id": task["id"], "expected_version": task["version"]}
    return (yield Call("work_start", version | place | identity))


def _hand_off(started: dict[str, Any], queue: str | None, change: str, next_step: str) -> Script:
    commit = yield Shell(
        f"echo {shlex.quote(f'QUEUE_NAME = {queue!r}')} > settings.py && git add settings.py"
        f" && git commit -q -m {shlex.quote(change)} && git push -q origin HEAD"
        " && git rev-parse HEAD"
    )
    handoff = {
        "receipt_id": started["receipt"]["id"],
        "expected_version": started["task"]["version"],
        "completed_work": f"{change} in settings.py.",
        "next_step": next_step,
        "result_commit": commit.strip(),
        "changed_paths": ["settings.py"],
    }
    yield Call("work_finish", handoff)
    return commit.strip()


def _find(prefix: str, text: str) -> str:
    return re.findall(rf"{prefix}-\d+", text)[0]


def main(turn: str) -> None:
    client = client_from_environment()
    identity = {"harness": "script", "session_ref": f"script-{secrets.token_hex(6)}"}
    script, result = script_for(turn, sys.stdin.read(), identity), None
    try:
        while True:
            step = script.send(result)
            if isinstance(step, Call):
                result = client.call(step.tool, **step.arguments)
            else:
                result = subprocess.check_output(step.command, shell=True, text=True)
    except StopIteration as end:
        print(end.value)


if __name__ == "__main__":
    main(sys.argv[1])
