"""`heyaira key` and `heyaira grant`."""

import click

from heyaira.cli.host.operator import on_database, read_project
from heyaira.cli.output import json_option, print_json, print_note, print_table, print_text
from heyaira.continuity.errors import HeyAiraError
from heyaira.store.access import grants, keys, members
from heyaira.store.database import Connection, Row


@click.group()
def key() -> None:
    """Issue and revoke the personal keys that sign in on the consent page."""


@key.command()
@click.argument("subject", type=str.strip)
@json_option
def create(subject: str, as_json: bool) -> None:
    """Print a member's new key, which replaces any earlier one. It is shown this once."""

    async def issue(db: Connection) -> Row:
        projects = [project["name"] for project in await members.projects_of(db, subject)]
        return {"subject": subject, "projects": projects, "key": await keys.create(db, subject)}

    made = on_database(issue)
    if as_json:
        print_json(made)
    else:
        print_note(f"Key for {subject} ({', '.join(made['projects'])}). It replaces any other:")
        print_text(made["key"])


@key.command("revoke")
@click.argument("subject", type=str.strip)
def revoke_key(subject: str) -> None:
    """Revoke a subject's key, and sign out their clients in every project."""
    ended = on_database(lambda db: keys.revoke(db, subject))
    print_text(f"Revoked the key of {subject}, and {ended} grant{'' if ended == 1 else 's'}.")


@click.group()
def grant() -> None:
    """See and revoke what members have allowed their OAuth clients."""


@grant.command("list")
@click.argument("project")
@json_option
def list_grants(project: str, as_json: bool) -> None:
    """List a project's grants."""
    print_table(read_project(project, grants.list_all), as_json)


@grant.command("revoke")
@click.argument("grant_id", metavar="ID", type=str.strip)
def revoke_grant(grant_id: str) -> None:
    """Sign one client out, from its next request on."""
    if not on_database(lambda db: grants.revoke(db, grant_id, "revoked by the operator")):
        raise HeyAiraError("not_found", "No grant has that id. See `heyaira grant list PROJECT`.")
    print_text(f"Revoked {grant_id}.")
