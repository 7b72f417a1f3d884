"""Real tasks go in through `task_create` and come back unchanged: `python -m smoke.trackers DATA`.

DATA holds trackers/*.jsonl, one task a line, with a `title` and perhaps a `description`.
"""

import json
import sys
from contextlib import suppress
from pathlib import Path

import click

from heyaira.client import Client
from smoke.servers import throwaway_server


def read_tasks(data: Path) -> list[dict[str, str]]:
    folder = data / "trackers" if (data / "trackers").is_dir() else data
    return [
        _task(line, f"{file.name} line {number}")
        for file in sorted(folder.glob("*.jsonl"))
        for number, line in enumerate(file.read_bytes().splitlines(), 1)
        if line.strip()
    ]


def _task(line: bytes, place: str) -> dict[str, str]:
    with suppress(ValueError):
        if isinstance(row := json.loads(line), dict) and row.get("title"):
            return {name: row[name] for name in ("title", "description") if row.get(name)}
    raise click.ClickException(f"{place} is not a JSON object with a title.")


def round_trip(client: Client, tasks: list[dict[str, str]]) -> list[str]:
    """What did not come back as it went in."""
    sent = {client.call("task_create", **task)["task"]["id"]: task for task in tasks}
    faults = []
    for task_id, task in sent.items():
        stored = client.call("task_get", task_id=task_id)["task"]
        faults += [
            f"{task_id} ({task['title']!r}): its {name} changed"
            for name in ("title", "description")
            if stored.get(name) != task.get(name)
        ]
    listed = [task["id"] for page in client.pages("task_list") for task in page["tasks"]]
    if listed != list(reversed(sent)):
        faults.append(f"task_list gives {len(listed)} tasks, not these {len(sent)} newest first")
    return faults


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data: Path) -> None:
    if not (tasks := read_tasks(data)):
        raise click.ClickException(f"{data} holds no tasks.")
    with throwaway_server() as server:
        faults = round_trip(Client(server.url, server.first_token), tasks)
    bare = sum("description" not in task for task in tasks)
    print(
        *faults, f"{len(tasks)} tasks ({bare} with no description): {len(faults)} faults.", sep="\n"
    )
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
