"""`heyaira brief`."""

import click

from heyaira.cli.output import json_option, print_json, print_text
from heyaira.continuity import ids
from heyaira.continuity.briefing.as_text import as_text
from heyaira.continuity.briefing.order import Briefing, arrange
from heyaira.continuity.briefing.situation import OpenTask, Thread
from heyaira.continuity.checkpoints.quotes import open_requests
from heyaira.continuity.errors import HeyAiraError
from heyaira.harness.hooks.behind import catch_up_on_threads
from heyaira.harness.server_part import Asker
from heyaira.harness.starting import start_and_gather
from heyaira.journal.place import Journal

task_option = click.option(
    "--task", "task_id", metavar="ID", help="Take this task as the one in hand."
)
thread_option = click.option(
    "--thread", metavar="ID", help="Take this session's work as the one to go on with."
)


@click.command()
@task_option
@thread_option
@json_option
def brief(task_id: str | None, thread: str | None, as_json: bool) -> None:
    """Show what a fresh thread would be told now. This starts no thread."""
    briefing = asked_for(Journal(), task_id, thread)
    choice, (text, warnings) = briefing.choice, as_text(briefing)
    if not as_json:
        print_text(text)
        return
    print_json(
        {
            "text": text,
            "work": _work(choice.work),
            "threads": [{"id": one.session, "state": one.state} for one in choice.threads],
            "warnings": [warning._asdict() for warning in warnings],
        }
    )


def asked_for(journal: Journal, task_id: str | None, thread: str | None) -> Briefing:
    task = ids.require_number(ids.TASK, task_id) if task_id else None
    situation = start_and_gather(
        journal,
        Asker(task=task, thread=thread),
        lambda: catch_up_on_threads(journal),
        is_typed=True,
    )
    briefing = arrange(situation)
    if task is not None and not briefing.choice.task:
        message = situation.absence or "This repository is not connected to a server."
        raise HeyAiraError("not_found", message)
    if thread and not any(one.match == "session" for one in briefing.choice.threads):
        message = "There is no such thread. `heyaira journal sessions` lists this machine's."
        raise HeyAiraError("not_found", message)
    return briefing


def request_of(work: Thread | OpenTask) -> str:
    return (
        open_requests(work.checkpoint)[0]["text"] if isinstance(work, Thread) else work.task.title
    )


def _work(work: Thread | OpenTask | None) -> dict[str, str] | None:
    if isinstance(work, Thread):
        return {"kind": "thread", "id": work.session, "request": request_of(work)}
    return {"kind": "task", "id": work.task.id, "request": request_of(work)} if work else None
