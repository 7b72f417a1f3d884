"""`heyaira project`."""

from collections import Counter
from functools import partial
from pathlib import Path

import click

from heyaira.admin.new_files import new_file
from heyaira.cli.host.operator import on_database, print_records, read_project
from heyaira.cli.output import json_option, print_note, print_record, print_text
from heyaira.store import results
from heyaira.store.access import projects


@click.group()
def project() -> None:
    """Create, list, export and import projects."""


@project.command()
@click.argument("name")
@click.option("--owner", required=True, metavar="SUBJECT", help="Who owns it.")
@json_option
def create(name: str, owner: str, as_json: bool) -> None:
    """Create a project."""
    made = on_database(lambda db: projects.create(db, name, owner))
    print_record(results.as_json(made) | {"owner": owner.strip()}, as_json)


@project.command("list")
@json_option
def list_projects(as_json: bool) -> None:
    """List all projects."""
    print_records(on_database(projects.list_all), as_json)


@project.command("export")
@click.argument("name")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--private", is_flag=True, help="Include members' private messages and checkpoints.")
@click.option("--replace", is_flag=True, help="Replace FILE if it exists.")
def export_command(name: str, file: Path, private: bool, replace: bool) -> None:
    """Write a project to FILE as JSON Lines, without any credential."""
    from heyaira.admin.export.exporting import export_project  # pydantic is slow to import

    with new_file(file, replace=replace) as output:
        counts = read_project(name, partial(export_project, file=output, private=private))
    print_text(f"Exported {name} to {file}: {_summary(counts)}.")


@project.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--name", help="Another name for the project, if its own is taken.")
def import_command(file: Path, name: str | None) -> None:
    """Create a project from an export, all of it or nothing."""
    from heyaira.admin.export.importing import import_project

    with file.open("rb") as lines:
        imported = on_database(lambda db: import_project(db, lines, name))
    if not imported.is_new:
        print_text(f"{imported.name} is here already, with every record of this file.")
        return
    print_text(f"Imported {imported.name}: {_summary(imported.counts)}.")
    if imported.cleaned:
        print_note(f"Lines in which a credential or a NUL was replaced: {imported.cleaned}.")
    print_note("An export has no tokens. Make new ones with `heyaira token create`.")


def _summary(counts: Counter[str]) -> str:
    nouns = ("member", "task", "receipt", "entry", "event", "message", "checkpoint")
    return ", ".join(f"{noun} {counts[noun]:,}" for noun in nouns)
