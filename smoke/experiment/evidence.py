"""Run the turns, and collect what the server, Git and the threads' answers show."""

from typing import Any, NamedTuple

from smoke.experiment.drivers import Driver
from smoke.experiment.prompts import PROMPTS, Facts
from smoke.experiment.stage import Stage, git

Record = dict[str, Any]


class Work(NamedTuple):
    """A thread's last receipt, and what the shared repository says of its commits."""

    receipt: Record
    start: str  # full hashes; empty unless they were pushed
    result: str
    ancestors: list[str]
    changed: list[str]
    settings: str


class Evidence(NamedTuple):
    facts: Facts
    answers: dict[str, str]
    before_restart: Record
    after_restart: Record
    git_after_a: str
    git_at_end: str
    a: Work
    b: Work
    captured: int  # messages and checkpoints that any thread synced


def run_turns(stage: Stage, driver: Driver) -> Evidence:
    facts, answers = Facts.random(), {}

    def take(turn: str) -> None:
        prompt = PROMPTS[turn].format(**facts._asdict())
        answers[turn] = driver.take_turn(turn, stage.thread(turn[0]), prompt)

    take("A")
    before, git_after_a = _records(stage), _everything_pushed(stage)
    stage.restart()
    after = _records(stage)
    for turn in ("B", "C", "A again"):
        take(turn)
    receipts = _records(stage)["receipts"]
    a, b = (_work(stage, receipts, stage.threads[letter].subject) for letter in "AB")
    probes = [thread.client.call("context_probe") for thread in stage.threads.values()]
    captured = sum(probe["manifest"]["messages"] + len(probe["checkpoints"]) for probe in probes)
    git_at_end = _everything_pushed(stage)
    return Evidence(facts, answers, before, after, git_after_a, git_at_end, a, b, captured)


def _records(stage: Stage) -> Record:
    call = stage.observer.call
    entries = call("memory_search", limit=100)["entries"]
    pages = [call("task_get", task_id=t["id"]) for t in call("task_list", status="all")["tasks"]]
    return {
        "entries": [call("memory_get", memory_id=entry["id"])["entry"] for entry in entries],
        "tasks": [page["task"] for page in pages],
        "receipts": [receipt for page in pages for receipt in page["receipts"]],
    }


def _everything_pushed(stage: Stage) -> str:
    """Every name and every object: files, folders, commit messages, tags and notes."""
    objects = git(stage.origin, "cat-file", "--batch-all-objects", "--batch")
    return git(stage.origin, "for-each-ref") + objects


def _work(stage: Stage, receipts: list[Record], subject: str) -> Work:
    def ask(*arguments: str) -> str:
        return git(stage.origin, *arguments, check=False)

    receipt = next((each for each in receipts if each["author"] == subject), {})
    start, result = (
        ask("rev-parse", "--verify", "--quiet", f"{receipt[name]}^{{commit}}")
        if name in receipt
        else ""
        for name in ("start_commit", "result_commit")
    )
    if not result:
        return Work(receipt, start, "", [], [], "")
    ancestors = ask("rev-list", f"{result}^@").split()
    changed = ask("diff", "--name-only", start, result).splitlines() if start else []
    return Work(receipt, start, result, ancestors, changed, ask("show", f"{result}:settings.py"))
