"""The journal's commands for branches, leases, artifacts and native states."""

from pathlib import Path

import click

from heyaira.cli.journal.recording import journal, session_option
from heyaira.cli.journal.recovery import read_json
from heyaira.cli.output import json_option, print_json, print_record, print_table
from heyaira.continuity.errors import HeyAiraError
from heyaira.journal import extras, history
from heyaira.journal.place import Journal

_holder_option = click.option("--holder", required=True, help="Who asks, such as a session's id.")
_provider_option = click.option("--provider", required=True, help="Whose state, such as codex.")


@journal.group()
def branch() -> None:
    """Histories that start from a copy of another."""


@branch.command("create")
@click.argument("name")
@click.option("--session", help="The session whose history is copied.")
@click.option("--up-to", help="The last message to copy. [default: the session's last]")
@json_option
@click.pass_obj
def create_branch(
    here: Journal, name: str, session: str | None, up_to: str | None, as_json: bool
) -> None:
    """Make a branch, to be continued with `begin-run --branch NAME`."""
    print_record(history.create_branch(here, name, session, up_to), as_json)


@branch.command("list")
@json_option
@click.pass_obj
def list_branches(here: Journal, as_json: bool) -> None:
    """List the branches. Each session has one of its own."""
    print_table(history.list_branches(here), as_json)


@journal.group()
def lease() -> None:
    """Named locks that expire, for writers that take turns."""


@lease.command("acquire")
@click.argument("name")
@_holder_option
@click.option("--seconds", type=click.IntRange(1, 86_400), default=60, show_default=True)
@json_option
@click.pass_obj
def acquire_lease(here: Journal, name: str, holder: str, seconds: int, as_json: bool) -> None:
    """Take or renew a lease. Fails while another holder has it."""
    print_record(extras.acquire_lease(here, name, holder, seconds), as_json)


@lease.command("release")
@click.argument("name")
@_holder_option
@click.pass_obj
def release_lease(here: Journal, name: str, holder: str) -> None:
    """Give a lease up. Fails if it had expired or is another holder's."""
    if not extras.release_lease(here, name, holder):
        raise HeyAiraError(
            "not_found", "That holder does not have that lease; it may have expired."
        )


@lease.command("list")
@json_option
@click.pass_obj
def list_leases(here: Journal, as_json: bool) -> None:
    """List the leases that are held."""
    print_table(extras.list_leases(here), as_json)


@journal.group()
def artifact() -> None:
    """Files that a thread made: path, hash and size, never contents."""


@artifact.command("add")
@click.argument("path", type=click.Path(path_type=Path))
@session_option
@click.option("--meta", multiple=True, metavar="NAME=VALUE", help="May be repeated.")
@json_option
@click.pass_obj
def add_artifact(
    here: Journal, path: Path, session: str, meta: tuple[str, ...], as_json: bool
) -> None:
    """Record a file as it is now."""
    if not all("=" in pair for pair in meta):
        raise HeyAiraError("invalid_input", "--meta must look like NAME=VALUE.")
    metadata = dict(pair.split("=", 1) for pair in meta)
    print_record(extras.add_artifact(here, session, path, metadata), as_json)


@artifact.command("list")
@click.option("--session", help="[default: every session]")
@json_option
@click.pass_obj
def list_artifacts(here: Journal, session: str | None, as_json: bool) -> None:
    """List the artifacts, newest first."""
    print_table(extras.list_artifacts(here, session), as_json)


@journal.group("native-state")
def native_state() -> None:
    """A provider's own data for continuing a session. It never leaves this machine."""


@native_state.command("set")
@session_option
@_provider_option
@click.pass_obj
def set_native_state(here: Journal, session: str, provider: str) -> None:
    """Keep the JSON on standard input, in place of what was kept before."""
    extras.save_native_state(here, session, provider, read_json("The native state"))


@native_state.command("get")
@session_option
@_provider_option
@json_option
@click.pass_obj
def get_native_state(here: Journal, session: str, provider: str, as_json: bool) -> None:
    """Print what was kept, which is JSON with or without --json."""
    state = extras.load_native_state(here, session, provider)
    if state is None:
        raise HeyAiraError("not_found", "That session has no native state for that provider.")
    print_json(state)
