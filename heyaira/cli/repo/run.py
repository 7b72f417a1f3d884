"""`heyaira run`."""

import sys
from pathlib import Path

import click

from heyaira.cli.output import print_note
from heyaira.continuity.validation import clean_name
from heyaira.harness.wrapper import run_wrapped
from heyaira.journal.place import Journal
from heyaira.journal.storage import UNNAMED_AGENT, new_id


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--session", help="Continue this thread. [default: a new one]")
@click.option("--agent", help="Who answers. [default: the command's name]")
@click.option("--prompt", help="What to record as the request. [default: the command line]")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(
    session: str | None, agent: str | None, prompt: str | None, command: tuple[str, ...]
) -> None:
    """Run a command-line agent, and record it as a thread.

    Its output and exit status pass through. It finds its briefing in HEYAIRA_BRIEFING.
    """
    journal = Journal()
    session = clean_name(session or new_id("run-"), "--session")
    agent = clean_name(agent or Path(command[0]).name or UNNAMED_AGENT, "--agent")
    status = run_wrapped(journal, command, session, agent, prompt)
    for note in dict.fromkeys(journal.notes):
        print_note(note)
    sys.exit(status)
