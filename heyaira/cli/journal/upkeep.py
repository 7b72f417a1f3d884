"""The journal's commands that bring records in, send them up, and keep or remove them."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from heyaira.cli.journal.recording import journal, print_result
from heyaira.cli.output import json_option, print_note, print_table
from heyaira.cli.screen import counted
from heyaira.continuity.errors import HeyAiraError
from heyaira.harness.forgetting import forget
from heyaira.harness.lifecycle import import_transcript
from heyaira.harness.transcripts.past_threads import transcripts_in
from heyaira.home import data_folder
from heyaira.journal.connection import command_client
from heyaira.journal.place import Journal
from heyaira.journal.sync import sync
from heyaira.journal.upkeep import backups, prune
from heyaira.journal.upkeep.forget import servers_to_tell
from heyaira.journal.upkeep.recover import recover


def import_transcripts(here: Journal, paths: Sequence[Path]) -> tuple[list[dict[str, Any]], int]:
    """A report for each file that could be read, and how many could not. Shows its progress."""
    reports, failures = [], []
    sizes = {path: path.stat().st_size if path.is_file() else 1 for path in paths}
    with click.progressbar(
        length=sum(sizes.values()),
        label="Importing",
        file=sys.stderr,
        hidden=not sys.stderr.isatty(),
    ) as bar:
        for path, size in sizes.items():
            try:
                reports.append({"file": str(path), **import_transcript(here, path)})
            except HeyAiraError as error:
                failures.append(error.message)
            bar.update(size)
    for failure in failures:
        print_note(failure)
    return reports, len(failures)


@journal.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@json_option
@click.pass_obj
def import_command(here: Journal, files: tuple[Path, ...], as_json: bool) -> None:
    """Store the messages of harnesses' transcripts, each once."""
    paths = [path for file in files for path in transcripts_in(here, file)]
    reports, failed = import_transcripts(here, paths)
    if reports or as_json:
        print_table(reports, as_json)
    if failed:
        raise HeyAiraError("invalid_input", f"{failed} of {failed + len(reports)} files failed.")


@journal.command("recover")
@json_option
@click.pass_obj
def recover_command(here: Journal, as_json: bool) -> None:
    """Import the spool, check the database, and replace it if it is corrupt."""
    report = recover(here)
    lines = [
        f"A corrupt database is now in {aside['path']}; {aside['messages_saved']} messages saved."
        for aside in report["set_aside"]
    ]
    for file in report["files"]:
        line = (
            f"{here.folder / file['file']}: {file['stored']} stored, {file['duplicate']} duplicate"
        )
        if file["conflicting"]:
            line += f", {file['conflicting']} in conflict with a stored message"
        if file["bad"]:
            line += f", {file['bad']} bad (lines {', '.join(map(str, file['bad_lines']))})"
        lines.append(line)
    print_result(report, as_json, *(lines or ["The database is sound, and nothing was imported."]))
    if report["still_waiting"]:
        raise HeyAiraError("unavailable", f"Not imported: {', '.join(report['still_waiting'])}")


@journal.command("sync")
@json_option
@click.pass_obj
def sync_command(here: Journal, as_json: bool) -> None:
    """Send messages and checkpoints to the server, imported history included."""
    report = sync(here, command_client(here), manual=True)
    lines = [
        f"{report['project']}: {report['stored']} stored, {report['duplicate']} already there."
    ]
    if report["server_restored"]:
        lines.append("The server had lost records, so all were sent again.")
    lines += [f"Refused {one['id']}: {one.get('reason', '')}" for one in report["refused"]]
    if report["not_sent"]:
        lines.append(f"{report['not_sent']} messages belong to another project and were not sent.")
    print_result(report, as_json, *lines)


@journal.command("forget")
@click.argument("name", metavar="ID")
@json_option
@click.pass_obj
def forget_command(here: Journal, name: str, as_json: bool) -> None:
    """Remove a message or a session for good: here, in backups and on the server."""
    report = forget(here, name)
    if report["servers_to_tell"]:
        try:
            sync(here, command_client(here))
        except HeyAiraError as error:
            if servers_to_tell(here, name):  # a viewer's orders are taken, and the rest refused
                here.notes.append(error.message)
        untold = servers_to_tell(here, name)
        if untold < report["servers_to_tell"]:
            _purge_own_server(here)
        report["servers_to_tell"] = untold
    removed = counted(report["messages"], "message"), counted(report["checkpoints"], "checkpoint")
    lines = [f"Removed {' and '.join(removed)} here."]
    lines += [
        f"Its history also had messages of session {parent}, which stay."
        for parent in report["inherited_from"]
    ]
    if report["servers_to_tell"]:
        lines.append("A server still has its copy, until the next `heyaira journal sync` with it.")
    lines += [
        f"Deleted {path}, which was damaged and may have held it." for path in report["deleted"]
    ]
    lines += [
        f"The text may remain in {path}: delete it by hand." for path in report["may_remain_in"]
    ]
    print_result(report, as_json, *lines)


def _purge_own_server(here: Journal) -> None:
    """A server does it by itself. One in this data folder is waited for, since it can be."""
    if (data_folder() / "database").exists():
        from heyaira.admin.embedded import EmbeddedDatabase  # psycopg is slow to import
        from heyaira.admin.purge import try_purge

        if (database := EmbeddedDatabase()).is_running():
            with database.running() as url:
                here.notes += filter(None, [try_purge(url)])


@journal.command("backup")
@click.option(
    "--keep",
    type=click.IntRange(1, 10_000),
    help=f"How many backups to keep, from now on. [default: {backups.DEFAULT_KEPT}]",
)
@json_option
@click.pass_obj
def backup_command(here: Journal, keep: int | None, as_json: bool) -> None:
    """Copy the database while it is in use, and print the copy's path."""
    report = backups.backup(here, keep)
    print_result(report, as_json, report["path"])


@journal.command("prune")
@click.option("--apply", is_flag=True, help="Remove. Without it, only say what would go.")
@click.option(
    "--older-than",
    "days",
    type=click.IntRange(0, 36_500),
    default=prune.DEFAULT_DAYS,
    show_default=True,
    metavar="DAYS",
)
@click.option("--unconnected", is_flag=True, help="Also sessions that belong to no server.")
@json_option
@click.pass_obj
def prune_command(here: Journal, apply: bool, days: int, unconnected: bool, as_json: bool) -> None:
    """Remove old sessions that the server has. What is still to be synced stays."""
    report = prune.prune(here, days, apply=apply, unconnected=unconnected)
    sessions = report["sessions"]
    if sessions and not as_json:
        print_table(sessions)
    what = f"{len(sessions)} sessions and {report['spool_files']} imported spool files"
    lines = [f"Removed {what}." if apply else f"Dry run: --apply would remove {what}."]
    if report["kept_unsynced"]:
        lines.append(f"{report['kept_unsynced']} old sessions stay, since they are not synced.")
    print_result(report, as_json, *lines)
