"""`heyaira repo`."""

import click

from heyaira.cli.operator import change_project, read_project
from heyaira.cli.output import json_option, print_record, print_table, print_text
from heyaira.store import repositories

_COLUMNS = ("repository", "url", "default_branch", "installation")


@click.group()
def repo() -> None:
    """Say which repositories a project is about."""


@repo.command()
@click.argument("project")
@click.argument("url")
@click.option("--default-branch", metavar="BRANCH")
@click.option("--installation", metavar="ID", help="A GitHub App installation, as a reference.")
@json_option
def bind(
    project: str, url: str, default_branch: str | None, installation: str | None, as_json: bool
) -> None:
    """Bind a repository by its https or ssh URL. Credentials in the URL are dropped."""
    bound = change_project(
        project, lambda write: repositories.bind(write, url, default_branch, installation)
    )
    print_record(bound, as_json)


@repo.command()
@click.argument("project")
@click.argument("url")
def revoke(project: str, url: str) -> None:
    """Unbind a repository. Records that name it are kept."""
    revoked = change_project(project, lambda write: repositories.revoke(write, url))
    print_text(f"Revoked {revoked['repository']}.")


@repo.command("list")
@click.argument("project")
@json_option
def list_repositories(project: str, as_json: bool) -> None:
    """List a project's repositories."""
    bound = read_project(project, repositories.list_all)
    print_table([dict.fromkeys(_COLUMNS) | row for row in bound], as_json)
