"""The journal's commands that sum up threads and read them back."""

import json
from typing import IO, Any

import click

from heyaira.cli.journal.recording import journal, print_result, read_input, session_option
from heyaira.cli.output import json_option, print_json, print_text
from heyaira.continuity.checkpoints.whole import checkpoint_text
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.limits import DEFAULT_BUDGET
from heyaira.harness import lifecycle
from heyaira.journal.place import Journal
from heyaira.journal.recovery.expand import expand

_RECOVERY_KEYS = ("coverage", "more_available", "next_cursor", "selected_tokens")

_budget_option = click.option(
    "--budget", default=DEFAULT_BUDGET, show_default=True, help="Tokens, from 300 to 20,000."
)


def read_json(what: str, file: IO[bytes] | None = None) -> Any:
    try:
        value = json.loads(read_input(what, file))
    except (ValueError, RecursionError) as error:
        raise HeyAiraError("invalid_input", f"{what} is not JSON in UTF-8: {error}.") from None
    if value is None:
        raise HeyAiraError("invalid_input", f"{what} is null.")
    return value


@journal.command("checkpoint")
@session_option
@click.option(
    "--summary-json", type=click.File("rb"), help="A better summary; - for standard input."
)
@json_option
@click.pass_obj
def checkpoint_command(
    here: Journal, session: str, summary_json: IO[bytes] | None, as_json: bool
) -> None:
    """Sum up the session now, with the state of Git."""
    summary = read_json("The summary", summary_json) if summary_json else None
    checkpoint = lifecycle.checkpoint(here, session, summary=summary)
    print_result(checkpoint, as_json, checkpoint_text(checkpoint))


@journal.command("probe")
@click.option("--session", help="[default: the last thread on this branch or work tree]")
@_budget_option
@json_option
@click.pass_obj
def probe_command(here: Journal, session: str | None, budget: int, as_json: bool) -> None:
    """What a fresh thread needs in order to continue."""
    result = lifecycle.probe(here, session, budget)
    if as_json:
        print_json(result)
    elif not result["manifest"]["messages"]:
        print_text("This journal has no messages yet.")
    else:
        body = {key: value for key, value in result.items() if key not in _RECOVERY_KEYS}
        shown = [f"{name} {n['shown']}/{n['total']}" for name, n in result["coverage"].items()]
        print_text("\n".join([*_outline(body), f"shown: {', '.join(shown)}", *_more(result)]))


@journal.command("expand")
@click.option("--session", help="Only this session's history. [default: the whole journal]")
@click.option("--cursor", help="The next_cursor of a probe or of the page before.")
@click.option("--query", help="Rank by these words, instead of newest first.")
@click.option("--item", "item_id", help="Read the record with this id whole.")
@_budget_option
@json_option
@click.pass_obj
def expand_command(here: Journal, /, session: str | None, as_json: bool, **options: Any) -> None:
    """Read on: messages, events and artifacts, a page at a time."""
    page = expand(here, session, **options)
    lines = []
    for item in page["items"]:
        lines.append("  ".join(str(value) for key, value in item.items() if key != "text"))
        lines += [f"    {line}" for line in item["text"].split("\n")]
    print_result(page, as_json, *(lines or ["Nothing found."]), *_more(page))


def _more(result: dict[str, Any]) -> list[str]:
    cursor = result["next_cursor"]
    return [f"more: heyaira journal expand --cursor '{cursor}'"] if cursor else []


def _outline(value: Any) -> list[str]:
    """Nested records as indented lines. Stored text is indented too, so it cannot pose as a key."""
    if isinstance(value, list):
        entries = filter(None, map(_outline, value))
        return [
            f"{'  ' if number else '- '}{line}"
            for entry in entries
            for number, line in enumerate(entry)
        ]
    if not isinstance(value, dict):
        return str(value).split("\n")
    if list(value) == ["text"]:
        return _outline(value["text"])
    lines = []
    for key, inner in value.items():
        nested = [] if inner is None else _outline(inner)
        if len(nested) == 1 and not isinstance(inner, list | dict):
            lines.append(f"{key}: {nested[0]}")
        elif nested:
            lines += [f"{key}:", *(f"  {line}" for line in nested)]
    return lines
