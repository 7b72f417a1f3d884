"""Real tasks go in through `task_create` and come back unchanged.

Usage: python -m smoke.quality.trackers DATA

DATA holds trackers/*.jsonl, one task a line, with a `title` and perhaps a `description`.
"""

import sys
from pathlib import Path

import click

from heyaira.remote.client import Client
from smoke.bench.corpus import Task, trackers
from smoke.rig.servers import throwaway_server


def round_trip(client: Client, tasks: list[Task]) -> list[str]:
    """What did not come back as it went in."""
    sent = {client.call("task_create", **task._asdict())["task"]["id"]: task for task in tasks}
    faults = []
    for task_id, task in sent.items():
        stored = client.call("task_get", task_id=task_id)["task"]
        faults += [
            f"{task_id} ({task.title!r}): its {name} changed"
            for name, text in task._asdict().items()
            if stored.get(name, "") != text
        ]
    listed = [task["id"] for page in client.pages("task_list") for task in page["tasks"]]
    if listed != list(reversed(sent)):
        faults.append(f"task_list gives {len(listed)} tasks, not these {len(sent)} newest first")
    return faults


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path) -> None:
    tasks = [task for tracker in trackers(data).values() for task in tracker]
    with throwaway_server() as server:
        faults = round_trip(Client(server.url, server.first_token), tasks)
    bare = sum(not task.description for task in tasks)
    print(
        *faults, f"{len(tasks)} tasks ({bare} with no description): {len(faults)} faults.", sep="\n"
    )
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
