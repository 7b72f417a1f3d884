"""Stored text inside a sentence of ours, in a form that it cannot break out of."""

import json
import re
from collections.abc import Callable, Sequence

from heyaira.continuity.redaction import redact
from heyaira.continuity.text import printable

# Tags that end something or speak for a harness. Those of code, such as Vec<T>, stay readable.
_MARKUP = re.compile(
    r"<(?=\s*([/|]|\w+[-_:]|heyaira|system|user|human|assistant|developer))|[\u2028\u2029]", re.I
)
_PLAIN = re.compile(r"[\w./@+-]{1,200}", re.ASCII)


def quote(text: str, limit: int) -> str:
    """A JSON string on one line, of about `limit` bytes at most."""
    # What an earlier release stored has passed a filter that knew fewer secrets.
    text, mark = redact(printable(text))[0], ""
    while True:
        quoted = json.dumps(text + mark, ensure_ascii=False)
        quoted = _MARKUP.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)
        if (size := len(quoted.encode())) <= limit:
            return quoted
        text, mark = text[: len(text) * (limit - 12) // size], "… [cut]"


def name(value: object) -> str:
    """As it is if it is one plain word, such as a branch or a path; else quoted."""
    return str(value) if _PLAIN.fullmatch(str(value)) else quote(str(value), 200)


def names(values: Sequence[str], limit: int, total: int = 0) -> str:
    """As many as fit in about `limit` bytes, and how many more there are."""
    return _listed(name, values, limit, total)


def quotes(texts: Sequence[str], limit: int) -> str:
    return _listed(lambda text: quote(text, 160), texts, limit, 0)


def _listed(write: Callable[[str], str], values: Sequence[str], limit: int, total: int) -> str:
    shown: list[str] = []
    for written in map(write, values):
        limit -= len(written.encode()) + 2
        if limit < 0 and shown:
            break
        shown.append(written)
    more = max(total, len(values)) - len(shown)
    return ", ".join(shown + [f"{more} more"] * (more > 0))


def facts(**values: object) -> str:
    return ", ".join(f"{key} {name(value)}" for key, value in values.items() if value)
