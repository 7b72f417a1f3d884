"""Making and counting the quotations of a checkpoint."""

from collections.abc import Iterable

from heyaira.continuity.checkpoints.prose import size
from heyaira.continuity.records import Message, Quote

# Only standing orders and the opening request are looked for further back than this.
RECENT_TURNS = 150
OFFER_BYTES = 700


def is_answer(message: Message) -> bool:
    return (
        message["role"] == "assistant"
        and message["status"] == "complete"
        and not message.get("progress")
    )


def quoted(message: Message, text: str, label: str = "") -> Quote:
    quote: Quote = {
        "text": text,
        "by": message["role"],
        "at": message["at"],
        "sources": [message["id"]],
    }
    if label:
        quote["label"] = label
    return quote


def within(room: int, quotes: Iterable[Quote]) -> list[Quote]:
    """The first quotes that fit in `room` bytes, the same words only once."""
    kept: dict[str, Quote] = {}
    for quote in quotes:
        if quote["text"] and quote["text"] not in kept:
            room -= size(quote) + 1
            if room < 0:
                break
            kept[quote["text"]] = quote
    return list(kept.values())
