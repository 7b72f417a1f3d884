"""`heyaira repo`."""

import re

import click

from heyaira.cli.host.operator import change_project, read_project
from heyaira.cli.output import json_option, print_record, print_table, print_text
from heyaira.continuity.project import Repository
from heyaira.store import repositories

_PERMISSION = re.compile(r"([a-z_]+)=(read|write|admin)")


@click.group()
def repo() -> None:
    """Say which repositories a project is about."""


@repo.command()
@click.argument("project")
@click.argument("url")
@click.option("--default-branch", metavar="BRANCH")
@click.option("--installation", metavar="ID", help="A GitHub App installation, as a reference.")
@click.option(
    "--permission",
    "permissions",
    multiple=True,
    metavar="NAME=LEVEL",
    help="What the installation was granted, such as contents=read.",
)
@json_option
def bind(
    project: str,
    url: str,
    default_branch: str | None,
    installation: str | None,
    permissions: tuple[str, ...],
    as_json: bool,
) -> None:
    """Bind a repository by its https or ssh URL. Credentials in the URL are dropped."""
    granted = dict(map(_permission, permissions))
    bound = change_project(
        project, lambda write: repositories.bind(write, url, default_branch, installation, granted)
    )
    print_record(bound, as_json)


@repo.command()
@click.argument("project")
@click.argument("url")
def revoke(project: str, url: str) -> None:
    """Unbind a repository. Records that name it are kept."""
    revoked = change_project(project, lambda write: repositories.revoke(write, url))
    print_text(f"Revoked {revoked}.")


@repo.command("list")
@click.argument("project")
@json_option
def list_repositories(project: str, as_json: bool) -> None:
    """List a project's repositories."""
    bound = read_project(project, repositories.list_all)
    print_table([{**dict.fromkeys(Repository.__annotations__), **row} for row in bound], as_json)


def _permission(given: str) -> tuple[str, str]:
    if not (found := _PERMISSION.fullmatch(given.strip().lower())):
        raise click.BadParameter(
            "must be NAME=read, NAME=write or NAME=admin.", param_hint="--permission"
        )
    return found[1], found[2]
