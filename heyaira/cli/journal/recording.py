"""`heyaira journal`, and its commands that record a thread. These must start fast."""

import importlib
from collections.abc import Callable, Mapping
from typing import Any

import click

from heyaira.cli.output import json_option, print_json, print_note, print_text
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.limits import MESSAGE_BYTES
from heyaira.continuity.records import Role, Status
from heyaira.continuity.validation import STATUSES
from heyaira.journal import writing
from heyaira.journal.place import Journal
from heyaira.journal.storage import UNNAMED_AGENT

# The modules that add the other commands to the group. An append needs none of them.
_MORE_COMMANDS = ("recovery", "threads", "extras", "upkeep")


class JournalGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        for module in _MORE_COMMANDS:
            importlib.import_module(f"heyaira.cli.journal.{module}")
        return list(self.commands)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in _MORE_COMMANDS:
            if cmd_name not in self.commands:
                importlib.import_module(f"heyaira.cli.journal.{module}")
        return self.commands.get(cmd_name)


@click.group(cls=JournalGroup)
@click.pass_context
def journal(context: click.Context) -> None:
    """This machine's record of what was said in this repository or folder."""
    here = context.obj = Journal()

    @context.call_on_close
    def print_notes() -> None:
        for note in dict.fromkeys(here.notes):
            print_note(note)


session_option = click.option("--session", required=True, help="The thread's id: any text.")
_key_option = click.option("--idempotency-key", help="Makes a retry store nothing twice.")


def _status_option(*choices: str) -> Callable[[Any], Any]:
    return click.option(
        "--status", type=click.Choice(choices), default="complete", show_default=True
    )


def read_input(what: str, file: Any = None) -> str:
    """Text from a file or standard input, read no further than its limit."""
    content: bytes = (file or click.open_file("-", "rb")).read(MESSAGE_BYTES + 6)
    # A file or `echo` ends its last line; that is no part of the text.
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").removesuffix("\n")
    if len(content) > MESSAGE_BYTES + 5:
        raise HeyAiraError("too_large", f"{what} is over the limit of 2 MB.")
    return text


@journal.command("begin-run")
@session_option
@click.option("--agent", default=UNNAMED_AGENT, help="Who answers, such as codex or claude.")
@click.option("--branch", help="A branch of the journal. [default: the session's own]")
@json_option
@click.pass_obj
def begin_run(here: Journal, session: str, agent: str, branch: str | None, as_json: bool) -> None:
    """Begin a run, and print its id."""
    _print_written(writing.begin_run(here, session, agent, branch), as_json)


@journal.command("append-user")
@session_option
@_key_option
@json_option
@click.pass_obj
def append_user(here: Journal, session: str, idempotency_key: str | None, as_json: bool) -> None:
    """Store the prompt on standard input, and print its id."""
    _print_written(_append(here, session, "user", "complete", idempotency_key), as_json)


@journal.command("append-assistant")
@session_option
@_status_option(*STATUSES)
@_key_option
@json_option
@click.pass_obj
def append_assistant(
    here: Journal, session: str, status: Status, idempotency_key: str | None, as_json: bool
) -> None:
    """Store the reply on standard input, and print its id."""
    _print_written(_append(here, session, "assistant", status, idempotency_key), as_json)


@journal.command("finish-run")
@session_option
@_status_option("complete", "partial", "failed")
@json_option
@click.pass_obj
def finish_run(here: Journal, session: str, status: Status, as_json: bool) -> None:
    """End the run and write a checkpoint, whose id it prints."""
    from heyaira.harness import lifecycle

    finished = lifecycle.finish_run(here, session, status)
    if as_json:
        print_json(finished)
    elif finished["checkpoint"]:
        print_text(finished["checkpoint"])


def _append(
    here: Journal, session: str, role: Role, status: Status, key: str | None
) -> writing.Written:
    text = read_input("The message")
    if status == "complete" and not text.strip():
        raise HeyAiraError(
            "invalid_input", "The message is empty. Give its text on standard input."
        )
    return writing.append_message(here, session, role, text, status, key)


def print_result(result: Mapping[str, Any], as_json: bool, *lines: str) -> None:
    if as_json:
        print_json(result)
    else:
        print_text("\n".join(lines))


def _print_written(written: writing.Written, as_json: bool) -> None:
    print_result(written, as_json, written["id"])
