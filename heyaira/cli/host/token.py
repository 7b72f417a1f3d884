"""`heyaira token`."""

import click

from heyaira.cli.host.operator import change_project, on_database, read_project
from heyaira.cli.output import json_option, print_json, print_note, print_table, print_text
from heyaira.store.access import tokens
from heyaira.store.callers import ROLE_SCOPES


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
        print_json(made | {"token": secret})
    else:
        print_note(f"Token {made['id']} for {made['subject']} ({', '.join(made['scopes'])}):")
        print_text(secret)


@token.command()
@click.argument("token_id", metavar="ID")
def revoke(token_id: str) -> None:
    """Revoke a token, from its next request on."""
    on_database(lambda db: tokens.revoke(db, token_id.strip()))
    print_text(f"Revoked {token_id}.")


@token.command("list")
@click.argument("project")
@json_option
def list_tokens(project: str, as_json: bool) -> None:
    """List a project's tokens, without their secrets."""
    print_table(read_project(project, tokens.list_all), as_json)
