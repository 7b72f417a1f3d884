"""`heyaira brief`."""

import click

from heyaira.cli.output import json_option, print_json, print_text
from heyaira.continuity import ids
from heyaira.continuity.briefing.as_text import as_text
from heyaira.continuity.briefing.order import Briefing, arrange
from heyaira.continuity.checkpoints.quotes import open_requests
from heyaira.continuity.errors import HeyAiraError
from heyaira.harness.briefing import Asker, gather
from heyaira.journal.place import Journal

# Nobody's prompt waits for this command, so it may take longer than a hook.
_PATIENCE = 10


@click.command()
@click.option("--task", "task_id", metavar="ID", help="Take this task as the one in hand.")
@click.option("--thread", metavar="ID", help="Take this session's work as the one to go on with.")
@json_option
def brief(task_id: str | None, thread: str | None, as_json: bool) -> None:
    """Show what a fresh thread would be told now. This changes nothing."""
    task = ids.parse_number(ids.TASK, task_id) if task_id else None
    if task_id and task is None:
        raise HeyAiraError("invalid_input", "--task must be a task's id, such as T-12.")
    situation, failure = gather(Journal(), Asker(task=task, thread=thread), patience=_PATIENCE)
    briefing = arrange(situation)
    if task is not None and not briefing.task:
        raise HeyAiraError("not_found", failure or "This repository is not connected to a server.")
    if thread and not (briefing.thread and briefing.thread.session == thread):
        message = "There is no such thread. `heyaira journal sessions` lists this machine's."
        raise HeyAiraError("not_found", message)
    if not as_json:
        print_text(as_text(briefing))
        return
    threads = filter(None, [briefing.thread, *briefing.other_threads])
    print_json(
        {
            "text": as_text(briefing),
            "work": _work(briefing),
            "threads": [{"id": one.session, "state": one.state} for one in threads],
            "warnings": [warning._asdict() for warning in briefing.warnings],
        }
    )


def _work(briefing: Briefing) -> dict[str, str] | None:
    thread, task = briefing.thread, briefing.task
    if thread and briefing.thread_leads and (requests := open_requests(thread.checkpoint)):
        return {"kind": "thread", "id": thread.session, "request": requests[0]["text"]}
    return {"kind": "task", "id": task.id, "request": task.title} if task else None
