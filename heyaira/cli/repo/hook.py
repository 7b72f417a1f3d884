"""`heyaira hook`, for its help and its errors. `__main__` runs a well-formed one without click."""

import click

from heyaira.harness.adapters import HARNESSES
from heyaira.harness.hooks.process import run_hook


@click.command()
@click.argument("harness", metavar="HARNESS")
def hook(harness: str) -> None:
    """Take one event of a harness, as JSON on standard input. `connect` sets this up."""
    if harness not in HARNESSES:
        # Not a usage error: to a harness, status 2 means "block the prompt".
        raise click.ClickException(f"The harness must be one of {', '.join(HARNESSES)}.")
    run_hook(harness)
