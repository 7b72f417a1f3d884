"""A summary that a person or an agent wrote, as `--summary-json` supplies it."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.limits import LABEL_CHARACTERS, TEXT_CHARACTERS
from heyaira.continuity.records import Message, Quote, Summary
from heyaira.continuity.text import compact_json, storable, timestamp

_QUOTE_KEYS = ("text", "sources", "by", "at", "label")


def empty_summary() -> Summary:
    return {
        "goals": [],
        "constraints": [],
        "decisions": [],
        "blockers": [],
        "next_steps": [],
        "progress": [],
    }


def parse_summary(value: object, messages: Sequence[Message]) -> Summary:
    """Each category is a list of plain strings or of quotes; one left out is empty."""
    summary: Any = empty_summary()
    if not isinstance(value, dict):
        raise _invalid("The summary", f"must be a JSON object with any of: {', '.join(summary)}")
    _check_keys("The summary", value, tuple(summary))
    by_id = {message["id"]: message for message in messages}
    latest = messages[-1]["at"] if messages else timestamp()
    for category, items in value.items():
        if not isinstance(items, list):
            raise _invalid(category, "must be a list of strings or quotes")
        for index, item in enumerate(items):
            summary[category].append(_parse_quote(f"{category}[{index}]", item, by_id, latest))
    if len(compact_json(summary)) > TEXT_CHARACTERS:
        raise HeyAiraError("too_large", f"The summary is over {TEXT_CHARACTERS:,} characters.")
    parsed: Summary = summary
    return parsed


def _parse_quote(where: str, item: object, by_id: Mapping[str, Message], latest: str) -> Quote:
    if isinstance(item, str):
        item = {"text": item}
    if not isinstance(item, dict):
        raise _invalid(where, 'must be a string, or an object with "text"')
    _check_keys(where, item, _QUOTE_KEYS)
    text = item.get("text")
    if not isinstance(text, str) or not text.strip():
        raise _invalid(where, "needs a text that is not empty")
    sources = item.get("sources", [])
    if not isinstance(sources, list) or not all(isinstance(source, str) for source in sources):
        raise _invalid(f"{where}.sources", "must be a list of message ids")
    for source in sources:
        if source not in by_id:
            raise _invalid(f"{where}.sources", f"names {source[:80]!r}, no message of this thread")
    first = by_id[sources[0]] if sources else None
    by = item.get("by", first["role"] if first else "assistant")
    if by not in ("user", "assistant"):
        raise _invalid(f"{where}.by", 'must be "user" or "assistant"')
    try:
        at = timestamp(datetime.fromisoformat(item.get("at", first["at"] if first else latest)))
    except (TypeError, ValueError, OverflowError):
        raise _invalid(f"{where}.at", "must be a time such as 2027-01-02T15:04:05Z") from None
    label = item.get("label", "" if sources else "summary")
    if not isinstance(label, str) or len(label) > LABEL_CHARACTERS:
        raise _invalid(f"{where}.label", f"must be text of at most {LABEL_CHARACTERS} characters")
    quote: Quote = {"text": storable(text), "by": by, "at": at, "sources": sources}
    if label:
        quote["label"] = storable(label)
    return quote


def _check_keys(where: str, value: dict[Any, Any], known: tuple[str, ...]) -> None:
    for key in value:
        if key not in known:
            raise _invalid(where, f"has the unknown key {key!r:.80}; use {', '.join(known)}")


def _invalid(where: str, problem: str) -> HeyAiraError:
    return HeyAiraError("invalid_input", f"{where} {problem}.")
