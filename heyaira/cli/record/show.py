"""`heyaira show` and `search`."""

import re

import click

from heyaira.cli import screen
from heyaira.cli.output import json_option, print_json, print_note
from heyaira.cli.record.given import TYPE_NAMES, Record, open_tasks
from heyaira.cli.record.task import status_name
from heyaira.cli.repo.session import server_client
from heyaira.continuity.limits import MAX_PAGE_ITEMS
from heyaira.continuity.search.excerpts import excerpt
from heyaira.continuity.search.forms import spellings_in
from heyaira.continuity.text import ago
from heyaira.remote.client import Client

_TASK_FIELDS = ("description", "completed_work", "next_step", "blockers")
_PLACE_FIELDS = ("repository", "branch", "commit")
_RECEIPT_FIELDS = (
    *("session_ref", "model", "branch", "start_commit", "result_commit", "completed_work"),
    *("next_step", "blockers", "test_summary", "changed_paths"),
)


@click.command()
@click.argument("record_id", metavar="ID", shell_complete=open_tasks)
@json_option
def show(record_id: str, as_json: bool) -> None:
    """Show a task as a timeline, or any other record whole."""
    client = server_client()
    if re.fullmatch(r"\s*(T-?)?\d+\s*", record_id, re.IGNORECASE):
        record, print_plain = _whole_task(client, record_id), _print_timeline
    elif re.fullmatch(r"\s*M-?\d+\s*", record_id, re.IGNORECASE):
        record, print_plain = client.call("memory_get", memory_id=record_id), _print_entry
    else:
        record, print_plain = client.whole_item(record_id), _print_item
    (print_json if as_json else print_plain)(record)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", default=10, show_default=True, type=click.IntRange(1, MAX_PAGE_ITEMS))
@json_option
def search(query: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Search memory, tasks, receipts and your own messages, best match first."""
    client = server_client()
    pages = client.pages("context_expand", query=" ".join(query))
    first = next(pages)
    items = first["items"]
    while len(items) < limit and (page := next(pages, None)):
        items += page["items"]
    if as_json:
        print_json({"project": first["project"], "items": items[:limit]})
        return
    for item in items[:limit]:
        _print_item(item, found_by=" ".join(query))
    if not items:
        print_note("Nothing matches.")


def _whole_task(client: Client, task_id: str) -> Record:
    pages = list(client.pages("task_get", task_id=task_id, history=True))
    entries = client.pages("memory_search", task_id=task_id, include_superseded=True, limit=100)
    return {
        "project": pages[0]["project"],
        "task": pages[0]["task"],
        "receipts": [receipt for page in pages for receipt in page["receipts"]],
        "history": [version for page in pages for version in page["history"]],
        "memory": [entry for page in entries for entry in page["entries"]],
    }


def _print_timeline(record: Record) -> None:
    task = record["task"]
    _line(task["id"], task["title"], status_name(task["status"]), f"version {task['version']}")
    _fields(task, *_TASK_FIELDS, *_PLACE_FIELDS)
    screen.show("", screen.heading("Timeline"))
    steps = [(version["updated_at"], 1, version) for version in reversed(record["history"])]
    steps += [(_last_active(receipt), 0, receipt) for receipt in record["receipts"]]
    steps += [(entry["created_at"], 2, entry) for entry in record["memory"]]
    for at, _, step in sorted(steps, key=lambda step: step[:2]):
        when = f"{screen.local_time(at):%Y-%m-%d %H:%M}"
        if "version" in step:
            did = f"{step['action'].replace('_', ' ')} by {step['updated_by']}"
            _line(when, f"version {step['version']} {did}", status_name(step["status"]))
            if step["action"] != "handed_off":  # its receipt has just said the same
                _fields(step, "title", *_TASK_FIELDS)
        elif "harness" in step:
            _line(when, f"{step['id']} by {step['author']} in {step['harness']}", step["state"])
            _fields(step, *_RECEIPT_FIELDS)
        else:
            _line(
                when, f"{step['id']} {step['title']}", TYPE_NAMES[step["type"]], *_successor(step)
            )


def _print_entry(record: Record) -> None:
    entry = record["entry"]
    kind = TYPE_NAMES[entry["type"]]
    _line(entry["id"], entry["title"], kind, ago(entry["created_at"]), *_successor(entry))
    body = ["body"] if entry["body"] != entry["title"] else []
    _fields(entry, *body, "rationale", "source", "author", "task_id", "repository", "supersedes")


def _print_item(record: Record, *, found_by: str | None = None) -> None:
    title, _, rest = record["text"].partition("\n")
    kind: str = TYPE_NAMES.get(record["kind"]) or record["kind"]
    state = [status_name(record["status"])] if "status" in record else []
    _line(record["id"], title, kind, *state, ago(record["at"]), *_successor(record))
    if rest and found_by is not None:
        screen.show(screen.detail("", excerpt(rest, spellings_in(rest, found_by)), lines=4))
    elif rest:
        screen.show(screen.whole(rest))


def _line(name: str, title: str, *notes: str) -> None:
    screen.show(screen.record(name, title, ", ".join(notes), lines=50))


def _fields(record: Record, *names: str) -> None:
    for name in names:
        if value := record.get(name):
            text = ", ".join(value) if isinstance(value, list) else value
            first, *rest = screen.whole(f"{name.replace('_', ' ').capitalize()}: {text}", 6)
            screen.show(first[2:], rest)


def _successor(record: Record) -> list[str]:
    return [f"superseded by {record['superseded_by']}"] if "superseded_by" in record else []


def _last_active(receipt: Record) -> str:
    return str(receipt.get("finished_at") or receipt["started_at"])
