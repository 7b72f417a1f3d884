"""`context_probe`: the briefing for a client that has only the server."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from heyaira.continuity.briefing.as_cards import as_cards, sections
from heyaira.continuity.briefing.order import arrange
from heyaira.continuity.briefing.situation import Situation
from heyaira.continuity.budget.cards import Card, fill
from heyaira.continuity.budget.sizes import present
from heyaira.continuity.checkpoints.whole import checkpoint_totals
from heyaira.store.callers import Caller
from heyaira.store.database import Connection
from heyaira.store.recovery import expand
from heyaira.store.recovery.situation import Question, look_up
from heyaira.store.search.index import key_of


async def probe(db: Connection, caller: Caller, question: Question) -> dict[str, Any]:
    project, repository, records = await look_up(db, caller, question)
    briefing = arrange(Situation(now=project.now, session=question.session_ref, project=project))
    cards, shares = as_cards(briefing, question.budget)

    def cursor_after(shown: Sequence[Card]) -> str | None:
        placed = set(shown)
        partial = {card.parent for card in cards if card not in placed}
        whole = [card.record.split("-") for card in shown if card.record and card not in partial]
        has_past = project.threads or any(task.version > 1 for task in project.tasks)
        if len(whole) >= records and not has_past:
            return None
        keys = [key_of(kind, int(number)) for kind, number in whole]
        return expand.cursor_after_probe(caller, repository, keys)

    frame: dict[str, Any] = {"project": project.name} | {name: [] for name in sections(briefing)}
    frame["manifest"] = present(chosen_by=project.chosen_by)
    totals = Counter(project.totals)
    for thread in project.threads:
        totals.update(checkpoint_totals(thread.checkpoint))
    return fill(frame, cards, totals, question.budget, cursor_after, shares)
