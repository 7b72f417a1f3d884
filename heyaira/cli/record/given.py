"""What a person types: ids, long texts, and the words for kinds of record."""

import codecs
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import click
from click.shell_completion import CompletionItem

from heyaira.continuity import ids
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.limits import MAX_PAGE_ITEMS, TEXT_CHARACTERS
from heyaira.continuity.statuses import ENDED
from heyaira.continuity.text import printable
from heyaira.journal.connection import saved_client
from heyaira.journal.place import Journal
from heyaira.remote.client import Client

Record = dict[str, Any]

TYPE_NAMES = {"constraint": "rule", "decision": "decision", "note": "note"}
FROM_INPUT = "`-` reads it from standard input."
_MOST_BYTES = 8 * TEXT_CHARACTERS  # the server counts the characters of a shorter text


class Word(click.Choice[str]):
    """`In Progress` is `in_progress`, as it is to the tools, and `rule` is `constraint`."""

    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        word = str(choice).strip().lower().replace("-", "_").replace(" ", "_")
        return {"rule": "constraint", "canceled": "cancelled"}.get(word, word)


def kind_of(entry_type: str, task_id: str | None, task_status: str | None) -> str:
    """Such as `rule for T-3`. It says if the task has ended, since a rule ends with it."""
    ended = f"{task_status} " if task_status in ENDED else ""
    return TYPE_NAMES[entry_type] + (f" for {ended}{task_id}" if task_id else "")


def record_id(prefix: str, text: str) -> str:
    return f"{prefix}-{ids.require_number(prefix, text)}"


def with_input(texts: Mapping[str, str | None]) -> dict[str, str]:
    """Those that were given, with standard input in place of `-`."""
    given = {name: text for name, text in texts.items() if text is not None}
    piped = [name for name, text in given.items() if text == "-"]
    if len(piped) > 1:
        raise HeyAiraError("invalid_input", "Only one text can come from standard input.")
    return given | {name: _standard_input() for name in piped}


def _standard_input() -> str:
    content: bytes = click.open_file("-", "rb").read(_MOST_BYTES)
    if len(content) == _MOST_BYTES:
        raise HeyAiraError(
            "too_large", f"Standard input is over the limit of {TEXT_CHARACTERS:,} characters."
        )
    # Windows saves "Unicode" as UTF-16, behind a mark.
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise HeyAiraError(
            "invalid_input", "Standard input is not UTF-8 text. Nothing was changed."
        )
    if not text.strip():  # a pipe that failed must not clear a field
        raise HeyAiraError("invalid_input", "Standard input was empty. Nothing was changed.")
    return text.replace("\r\n", "\n").strip("\n")


@contextmanager
def in_option_names(**options: str) -> Iterator[None]:
    """A tool's error begins with the name of its argument, which the person did not type."""
    try:
        yield
    except HeyAiraError as error:
        name, _, rest = error.message.partition(" ")
        if name not in options:
            raise
        raise HeyAiraError(error.code, f"{options[name]} {rest}") from None


def listed(client: Client, tool: str, key: str, limit: int, **arguments: Any) -> Record:
    """The tool's first page, with as many more as `limit` takes."""
    pages = client.pages(tool, limit=min(limit, MAX_PAGE_ITEMS), **arguments)
    first = page = next(pages)
    records = list(first[key])
    while len(records) < limit and page["more_available"]:
        records += (page := next(pages))[key]
    del first["next_cursor"]
    more = page["more_available"] or len(records) > limit
    return first | {key: records[:limit], "more_available": more}


def open_tasks(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    return _completions("task_list", "tasks", typed)


def current_entries(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    return _completions("memory_search", "entries", typed)


def _completions(tool: str, key: str, typed: str) -> list[CompletionItem]:
    with suppress(HeyAiraError):
        if client := saved_client(Journal(), timeout=1):
            return [
                CompletionItem(one["id"], help=" ".join(printable(one["title"]).split())[:60])
                for one in client.call(tool, limit=MAX_PAGE_ITEMS)[key]
                if one["id"].startswith(typed.upper())
            ]
    return []
