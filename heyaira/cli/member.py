"""`heyaira member`."""

import click

from heyaira.cli.operator import change_project, read_project
from heyaira.cli.output import json_option, print_record, print_table, print_text
from heyaira.store import members
from heyaira.store.callers import ROLE_SCOPES


@click.group()
def member() -> None:
    """Say who belongs to a project, and in which role."""


@member.command()
@click.argument("project")
@click.argument("subject")
@click.option("--role", required=True, type=click.Choice(list(ROLE_SCOPES), case_sensitive=False))
@json_option
def add(project: str, subject: str, role: str, as_json: bool) -> None:
    """Add a member, or change their role."""
    added = change_project(project, lambda write: members.set_role(write, subject, role))
    print_record(added, as_json)


@member.command()
@click.argument("project")
@click.argument("subject")
def revoke(project: str, subject: str) -> None:
    """Remove a member. Their tokens stop working for good."""
    change_project(project, lambda write: members.set_role(write, subject, members.NO_ROLE))
    print_text(f"Revoked {subject}.")


@member.command("list")
@click.argument("project")
@json_option
def list_members(project: str, as_json: bool) -> None:
    """List a project's members."""
    print_table(read_project(project, members.list_all), as_json)
