"""`heyaira token`, `heyaira key` and `heyaira grant`."""

import click

from heyaira.cli.host.operator import change_project, on_database, print_records, read_project
from heyaira.cli.output import json_option, print_json, print_note, print_text
from heyaira.continuity.errors import HeyAiraError
from heyaira.store import results
from heyaira.store.access import grants, keys, members, tokens
from heyaira.store.callers import ROLE_SCOPES
from heyaira.store.database import Connection


@click.group()
def token() -> None:
    """Issue and revoke project Bearer tokens."""


@token.command()
@click.argument("project")
@click.argument("subject")
@click.option(
    "--scope",
    "scopes",
    multiple=True,
    default=tokens.DEFAULT_SCOPES,
    show_default=True,
    type=click.Choice(ROLE_SCOPES["owner"], case_sensitive=False),
)
@click.option("--expires", type=float, metavar="DAYS", help="By default, it does not.")
@json_option
def create(
    project: str, subject: str, scopes: tuple[str, ...], expires: float | None, as_json: bool
) -> None:
    """Print a new token for a member. It is shown this once."""
    if expires is not None and not 0 < expires <= 36500:
        raise click.BadParameter("must be above 0 and at most 36500.", param_hint="--expires")
    secret = tokens.new_secret(tokens.PREFIX)
    made = change_project(
        project, lambda write: tokens.create(write, subject, secret, scopes, expires)
    )
    if as_json:
        print_json(results.as_json(made) | {"token": secret})
    else:
        print_note(f"Token {made.id} for {made.subject} ({', '.join(made.scopes)}):")
        print_text(secret)


@token.command()
@click.argument("token_id", metavar="ID")
def revoke(token_id: str) -> None:
    """Revoke a token, from its next request on."""
    if not on_database(lambda db: tokens.revoke(db, "token", token_id.strip())):
        raise HeyAiraError("not_found", "No token has that id. See `heyaira token list PROJECT`.")
    print_text(f"Revoked {token_id}.")


@token.command("list")
@click.argument("project")
@json_option
def list_tokens(project: str, as_json: bool) -> None:
    """List a project's tokens, without their secrets."""
    print_records(read_project(project, tokens.list_all), as_json)


@click.group()
def key() -> None:
    """Issue and revoke the personal keys that sign in on the consent page."""


@key.command("create")
@click.argument("subject", type=str.strip)
@json_option
def create_key(subject: str, as_json: bool) -> None:
    """Print a member's new key, which replaces any earlier one. It is shown this once."""

    async def issue(db: Connection) -> tuple[list[str], str]:
        names = [project.name for project in await members.projects_of(db, subject)]
        return names, await keys.create(db, subject)

    projects, secret = on_database(issue)
    if as_json:
        print_json({"subject": subject, "projects": projects, "key": secret})
    else:
        print_note(f"Key for {subject} ({', '.join(projects)}). It replaces any other:")
        print_text(secret)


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
    print_records(read_project(project, grants.list_all), as_json)


@grant.command("revoke")
@click.argument("grant_id", metavar="ID", type=str.strip)
def revoke_grant(grant_id: str) -> None:
    """Sign one client out, from its next request on."""
    reason = "revoked by the operator"
    if not on_database(lambda db: tokens.revoke(db, "grant", grant_id, reason=reason)):
        raise HeyAiraError("not_found", "No grant has that id. See `heyaira grant list PROJECT`.")
    print_text(f"Revoked {grant_id}.")
