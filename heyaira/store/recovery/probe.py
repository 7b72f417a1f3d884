"""`context_probe`: the briefing for a client that has only the server."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec

from heyaira.continuity.briefing.as_cards import as_cards, rules_cut_card, sections
from heyaira.continuity.briefing.order import Topic, arrange
from heyaira.continuity.briefing.situation import Project
from heyaira.continuity.budget.cards import BYTES_PER_TOKEN, Card, fill
from heyaira.continuity.budget.sizes import present
from heyaira.continuity.checkpoints.whole import checkpoint_totals
from heyaira.store import tasks
from heyaira.store.callers import Caller
from heyaira.store.database import Connection
from heyaira.store.heavy import Job, bytes_in, showing
from heyaira.store.recovery import expand
from heyaira.store.recovery.situation import Found, Question, look_up, situation_of
from heyaira.store.search.index import key_of


async def probe(db: Connection, caller: Caller, question: Question) -> Job[dict[str, Any]]:
    found = await look_up(db, caller, question)
    return showing(_size(found.project), partial(_result, caller, question, found))


def _size(project: Project) -> int:
    """In bytes, of the parts that can be long."""
    texts = [text for one in project.entries for text in (one.title, one.body, one.rationale)]
    texts += [getattr(one.task, name) for one in project.tasks for name in ("title", *tasks.TEXTS)]
    return bytes_in(*texts) + len(msgspec.json.encode(project.threads))


def _result(caller: Caller, question: Question, found: Found) -> dict[str, Any]:
    project, repository, records = found
    briefing = arrange(situation_of(project, question), question.budget * BYTES_PER_TOKEN)
    choice, in_force = briefing.choice, briefing.rules_in_force
    frame: dict[str, Any] = {"project": project.name} | {name: [] for name in sections(briefing)}
    frame["manifest"] = present(chosen_by=choice.task and choice.task.rule)
    totals = Counter(project.totals | {"constraints": in_force})
    for thread in choice.threads:
        totals.update(checkpoint_totals(thread.checkpoint))
    history = project.threads or any(one.task.version > 1 for one in project.tasks)
    cut_warning = rules_cut_card(briefing)
    cards, shares = as_cards(briefing, question.budget, cut_warning=cut_warning)

    def cursor_after(shown: Sequence[Card]) -> str | None:
        placed = set(shown)
        partial = {card.parent for card in cards if card not in placed}
        whole = [c.record.split("-") for c in shown if c.record and c not in partial]
        if len(whole) >= records and not history:
            return None
        keys = [key_of(kind, int(number)) for kind, number in whole]
        return expand.cursor_after_probe(caller, repository, keys)

    def filled(offered: Sequence[Card]) -> dict[str, Any]:
        result = fill(frame, offered, totals, question.budget, cursor_after, shares)
        if not result["more_available"]:
            result.pop("more", None)
        return result

    if in_force <= len(briefing.memory[Topic.CONSTRAINTS]):
        result = filled([card for card in cards if card is not cut_warning])
        if sum(entry["type"] == "constraint" for entry in result["memory"]) == in_force:
            return result
    return filled(cards)
