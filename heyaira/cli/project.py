"""`heyaira project`."""

import click

from heyaira.cli.operator import on_database
from heyaira.cli.output import json_option, print_record, print_table
from heyaira.store import projects


@click.group()
def project() -> None:
    """Create and list projects."""


@project.command()
@click.argument("name")
@click.option("--owner", required=True, metavar="SUBJECT", help="Who owns it.")
@json_option
def create(name: str, owner: str, as_json: bool) -> None:
    """Create a project."""
    print_record(on_database(lambda db: projects.create(db, name, owner)), as_json)


@project.command("list")
@json_option
def list_projects(as_json: bool) -> None:
    """List all projects."""
    print_table(on_database(projects.list_all), as_json)
