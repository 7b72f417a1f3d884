"""How commands print records. Stored text never acts as markup or as terminal escapes."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import click

from heyaira.continuity.text import printable

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def print_json(value: Any) -> None:
    # With everything outside ASCII escaped, no control character reaches the terminal.
    click.echo(json.dumps(value, indent=2))


def print_text(text: str) -> None:
    click.echo(printable(text))


def print_note(text: str) -> None:
    """Say something to the person, leaving standard output to the result."""
    click.echo(printable(text), err=True)


def print_record(record: Mapping[str, Any], as_json: bool = False) -> None:
    if as_json:
        print_json(record)
    else:
        print_table([record])


def print_table(rows: Sequence[Mapping[str, Any]], as_json: bool = False) -> None:
    """Rows that share their keys, as a table or as JSON."""
    if as_json:
        print_json(rows)
        return
    if not rows:
        print_note("None.")
        return
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(name.replace("_", " "), overflow="fold") for name in rows[0]]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(_cell(value))) for value in row.values()))
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # a pipe gets one line for each row
    console.print(table)


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name}={each}" for name, each in value.items()]
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)
