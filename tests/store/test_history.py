"""A task's past, and the size of every result."""

import json

import pytest

from tests.support import finish_work, new_task, refused, start_work
from tests.tool_walk import TOOLS, WRITING, reply_text, schema_of, seed, valid_calls

TEN_KB = 10_000


def test_a_replaced_handoff_stays_in_the_history(project):
    a, b = project.client("thread-a"), project.client("thread-b")
    long_step = "A's step. " * 1000
    task = finish_work(
        a, start_work(a, new_task(a)), completed_work="A's work.", next_step=long_step
    )
    finish_work(b, start_work(b, task["task"]), completed_work="B's work.")
    versions = b.call("task_get", task_id="T-1", history=True)["history"]
    assert [version["version"] for version in versions] == [5, 4, 3, 2, 1]
    assert (versions[2]["completed_work"], versions[2]["updated_by"]) == ("A's work.", "thread-a")
    assert versions[2]["next_step"].endswith("rest in T-1@3]")
    (item,) = b.call("context_expand", item_id="T-1@3", budget=20_000)["items"]
    assert long_step.strip() in item["text"]
    assert refused(b, "context_expand", item_id="T-1@6").code == "not_found"


@pytest.mark.parametrize("description", [0, 5000, 8000, 20_000])
def test_pages_reach_every_receipt_and_version(project, client, description):
    for number in range(5):
        project.bind(f"https://example.org/{'a' * 150}/{number}")
    task, label = new_task(client, description="d" * description), "é" * 500
    for number in range(8):
        started = start_work(client, task, label, harness=label, branch=label, model=label)
        texts = dict.fromkeys(("completed_work", "test_summary"), f"{number} " * 150)
        task = finish_work(client, started, **texts, changed_paths=[label])["task"]
    for history in (None, True):
        receipts, versions = [], []
        for count, page in enumerate(client.pages("task_get", task_id="T-1", history=history)):
            assert count < 25
            receipts += [receipt["id"] for receipt in page["receipts"]]
            versions += [version["version"] for version in page.get("history", ())]
        assert receipts == [f"R-{number}" for number in range(8, 0, -1)]
        assert versions == (list(range(17, 0, -1)) if history else [])


def test_task_get_stays_under_10_kb_while_its_task_does(project, client):
    for number in range(8):
        project.bind(f"https://example.org/{'a' * 100}/{number}")
    task = new_task(client)
    for _ in range(4):
        task = finish_work(client, start_work(client, task), test_summary="t " * 3000)["task"]
    for length in range(6000, 9400, 200):
        change = {"expected_version": task["version"], "description": "d" * length}
        task = client.call("task_update", task_id="T-1", **change)["task"]
        text = reply_text(client, "task_get", {"task_id": "T-1"})
        assert len(text.encode()) < TEN_KB, length
        assert len(json.loads(text)["task"]["description"]) == length


@pytest.mark.parametrize("character", ["🧵", "\x01"], ids=["four bytes", "six bytes"])
def test_results_and_conflicts_stay_under_10_kb_for_the_largest_records(project, character):
    client = project.client('"' * 80)
    labels = ("title", "source", "harness", "session_ref", "branch", "model")

    def largest(tool, seeded):
        (arguments,) = valid_calls(tool, seeded)
        arguments |= {
            name: character * (500 if name in labels else 12_000)
            for name, value in arguments.items()
            if value == "words"
        }
        return arguments | ({"changed_paths": [character * 20] * 5000} if "finish" in tool else {})

    def checked(tool, arguments):
        text = reply_text(client, tool, arguments)
        assert len(text.encode()) < TEN_KB, tool
        return json.loads(text)

    seeded = seed(client) | {"repository": f"https://example.org/{'r' * 470}"}
    for number in range(21):
        fresh = {"request_id": None, "supersedes": None}
        checked("task_create", largest("task_create", seeded) | fresh)
        if number < 11:
            checked("memory_add", largest("memory_add", seeded) | fresh)
    versioned = [tool for tool in WRITING if "expected_version" in schema_of(tool)]
    for tool in versioned:
        arguments = largest(tool, seeded) | {"request_id": None}
        assert checked(tool, arguments | {"expected_version": 1})["error"] == "version_conflict"
        result = checked(tool, arguments)
        assert result["task"]["next_step"].endswith("[cut; rest in T-1]")
        seeded["expected_version"] = result["task"]["version"]
        seeded["receipt_id"] = result["task"]["receipt_id"]
    for tool in TOOLS.keys() - WRITING - {"task_get", "memory_get"}:
        assert "error" not in checked(tool, {})
    assert client.call("task_get", task_id="T-1")["task"]["next_step"] == character * 12_000
