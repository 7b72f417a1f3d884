"""Compares what the tools give back with what the clients were told."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from heyaira.remote.client import Client
from smoke.faults.chaos.clients import Result, Written

Problem = tuple[str, str]  # its kind, and what shows it
# For each mark, every place where it is.
Places = dict[str, list[tuple[object, ...]]]


def check(client: Client, written: Sequence[Written]) -> Iterator[Problem]:
    """`written` is every acknowledged write of the client's project."""
    found: Places = defaultdict(list)
    for page in client.pages("memory_search", limit=100):
        for entry in page["entries"]:
            found[entry["title"]].append((entry["id"], entry["excerpt"]))
    for page in client.pages("task_list", status="all", limit=100):
        for task in page["tasks"]:
            yield from _read_task(client, task["id"], found)

    for write in written:
        places, promised = found.pop(write.mark, []), _promised(write)
        if not set(promised) <= set(places):
            yield "lost", f"{write.tool} {write.mark} should be at {promised}, and is at {places}"
        elif len(places) > len(promised):
            yield "doubled", f"{write.tool} {write.mark} is at {places}"
        if "expected_version" in write.arguments:
            task, seen = write.result["task"], write.arguments["expected_version"]
            if task["version"] != seen + 1:
                yield "broken chain", f"{task['id']} version {task['version']} was built on {seen}"
    for mark, places in found.items():
        yield "stored though refused", f"{mark} is at {places}"


def _read_task(client: Client, task_id: str, found: Places) -> Iterator[Problem]:
    versions: list[Result] = []
    for page in client.pages("task_get", task_id=task_id, history=True):
        versions += page["history"]
        for receipt in page["receipts"]:
            found[receipt["session_ref"]].append((receipt["id"], "started"))
            if "finished_at" in receipt:
                found[receipt["completed_work"]].append((receipt["id"], "finished"))
    for version in versions:
        found[version["next_step"]].append((task_id, version["version"]))
    task = page["task"]
    if [each["version"] for each in versions] != list(range(task["version"], 0, -1)):
        yield "broken chain", f"{task_id} lacks or repeats a version"
    elif task["next_step"] != versions[0]["next_step"]:
        yield "broken chain", f"{task_id} is not as its last version left it"


def _promised(write: Written) -> list[tuple[object, ...]]:
    result = write.result
    if write.tool == "memory_add":
        return [(result["id"], write.arguments["body"])]
    places: list[tuple[object, ...]] = [(result["task"]["id"], result["task"]["version"])]
    if "receipt" in result:
        step = "started" if write.tool == "work_start" else "finished"
        places.append((result["receipt"]["id"], step))
    return places
