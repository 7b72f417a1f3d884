"""How a checkpoint reads: as cards in a probe, and whole."""

from datetime import datetime
from typing import Any, cast

from heyaira.continuity.budget import CATEGORIES, Card
from heyaira.continuity.records import Checkpoint, GitState, Quote
from heyaira.continuity.text import age

_ORDER = ("next_steps", "blockers", "progress", "goals", "constraints", "decisions")


def checkpoint_cards(checkpoint: Checkpoint, now: datetime, **header: object) -> list[Card]:
    fields: dict[str, Any] = {
        "id": checkpoint["id"],
        "session": checkpoint["session"],
        "agent": checkpoint["agent"],
        "machine": checkpoint["machine"],
        "age": age(datetime.fromisoformat(checkpoint["at"]), now),
    }
    if "git" in checkpoint:
        fields |= _git_fields(checkpoint["git"])
    top = Card("checkpoints", fields | header)
    return [top] + [
        Card(
            name,
            {
                "text": f"{quote['by']} {age(datetime.fromisoformat(quote['at']), now)}: {quote['text']}"
            },
            parent=top,
            covers=(name,) if name in CATEGORIES else (),
            cuttable=("text",),
            whole_in=checkpoint["id"],
        )
        for name in _ORDER
        for quote in _quotes(checkpoint)[name]
    ]


def checkpoint_totals(checkpoint: Checkpoint) -> dict[str, int]:
    return {name: len(_quotes(checkpoint)[name]) for name in CATEGORIES}


def checkpoint_text(checkpoint: Checkpoint) -> str:
    lines = [f"Checkpoint of {checkpoint['session']} at {checkpoint['at']}"]
    for name in _ORDER:
        for quote in _quotes(checkpoint)[name]:
            lines.append(f"{name}: {quote['by']} [{' '.join(quote['sources'])}]: {quote['text']}")
    return "\n".join(lines)


def _git_fields(git: GitState) -> dict[str, Any]:
    return {
        "branch": git["branch"],
        "commit": git["commit"],
        "pushed": git["pushed"],
        "dirty_paths": git["dirty_paths"][:10],
    }


def _quotes(checkpoint: Checkpoint) -> dict[str, list[Quote]]:
    return cast("dict[str, list[Quote]]", checkpoint["summary"])
