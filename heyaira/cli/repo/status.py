"""`heyaira status`, `show` and `search`: the project's record, for people."""

import re
import textwrap
from datetime import datetime
from typing import Any

import click

from heyaira.cli.output import json_option, print_json, print_note
from heyaira.cli.repo.session import server_client
from heyaira.continuity.limits import MAX_PAGE_ITEMS
from heyaira.continuity.text import ago, printable
from heyaira.remote.client import Client

Record = dict[str, Any]

_TASK_FIELDS = ("description", "completed_work", "next_step", "blockers")
_PLACE_FIELDS = ("repository", "branch", "commit")
_RECEIPT_FIELDS = (
    *("session_ref", "model", "branch", "start_commit", "result_commit", "completed_work"),
    *("next_step", "blockers", "test_summary", "changed_paths"),
)


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show open tasks with their next steps, and the latest receipts and decisions."""
    client = server_client()
    page = client.call("task_list")
    recent = page["tasks"] + client.call("task_list", status="done", limit=5)["tasks"]
    recent.sort(key=lambda task: task["updated_at"], reverse=True)
    receipts = [
        receipt
        for task in [task for task in recent if task["version"] > 1][:5]
        for receipt in client.call("task_get", task_id=task["id"])["receipts"]
    ]
    receipts = sorted(receipts, key=_last_active, reverse=True)[:5]
    decisions = client.call("memory_search", type="decision", limit=5)["entries"]
    if as_json:
        overview = {key: page[key] for key in ("project", "tasks", "total")}
        print_json(overview | {"receipts": receipts, "decisions": decisions})
        return
    _heading(f"Project {page['project']}")
    _heading(f"\nOpen tasks ({page['total']})")
    for task in page["tasks"]:
        _line(task["id"], task["title"], task["status"], ago(task["updated_at"]))
        _fields(task, "next_step", "blockers")
    if page["more_available"]:
        click.echo(f"and {page['total'] - len(page['tasks'])} older ones")
    _heading("\nLatest receipts" if receipts else "\nNo receipts yet")
    for receipt in receipts:
        who = f"{receipt['task_id']} by {receipt['author']} in {receipt['harness']}"
        _line(receipt["id"], who, receipt["state"], ago(_last_active(receipt)))
        _fields(receipt, "completed_work", "result_commit")
    _heading("\nLatest decisions" if decisions else "\nNo decisions yet")
    for entry in decisions:
        _line(entry["id"], entry["title"], ago(entry["created_at"]))


@click.command()
@click.argument("record_id", metavar="ID")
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
        _print_item(item)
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
    _line(task["id"], task["title"], task["status"], f"version {task['version']}")
    _fields(task, *_TASK_FIELDS, *_PLACE_FIELDS)
    _heading("\nTimeline")
    steps = [(version["updated_at"], 1, version) for version in reversed(record["history"])]
    steps += [(_last_active(receipt), 0, receipt) for receipt in record["receipts"]]
    steps += [(entry["created_at"], 2, entry) for entry in record["memory"]]
    for at, _, step in sorted(steps, key=lambda step: step[:2]):
        when = f"{datetime.fromisoformat(at).astimezone():%Y-%m-%d %H:%M}"
        if "version" in step:
            did = f"{step['action'].replace('_', ' ')} by {step['updated_by']}"
            _line(when, f"version {step['version']} {did}", step["status"])
            if step["action"] != "handed_off":  # its receipt has just said the same
                _fields(step, "title", *_TASK_FIELDS)
        elif "harness" in step:
            _line(when, f"{step['id']} by {step['author']} in {step['harness']}", step["state"])
            _fields(step, *_RECEIPT_FIELDS)
        else:
            _line(when, f"{step['id']} {step['title']}", step["type"], *_successor(step))


def _print_entry(record: Record) -> None:
    entry = record["entry"]
    _line(entry["id"], entry["title"], entry["type"], ago(entry["created_at"]), *_successor(entry))
    _fields(entry, "body", "rationale", "source", "author", "task_id", "repository", "supersedes")


def _print_item(record: Record) -> None:
    title, _, rest = record["text"].partition("\n")
    _line(record["id"], title, record["kind"], ago(record["at"]), *_successor(record))
    _indented(rest)


def _heading(text: str) -> None:
    click.secho(printable(text), bold=True)


def _line(name: str, title: str, *notes: str) -> None:
    title = " ".join(printable(title).split())
    remarks = click.style(printable(f"({', '.join(notes)})"), dim=True)
    click.echo(f"{click.style(printable(name), fg='cyan')}  {title}  {remarks}")


def _fields(record: Record, *names: str) -> None:
    for name in names:
        if value := record.get(name):
            text = ", ".join(value) if isinstance(value, list) else value
            _indented(f"{name.replace('_', ' ').capitalize()}: {text}")


def _indented(text: str) -> None:
    """Every line is indented, so that stored text cannot pass for a record of its own."""
    if text:
        click.echo(textwrap.indent(printable(text), "    "))


def _successor(record: Record) -> list[str]:
    return [f"superseded by {record['superseded_by']}"] if "superseded_by" in record else []


def _last_active(receipt: Record) -> str:
    return str(receipt.get("finished_at") or receipt["started_at"])
