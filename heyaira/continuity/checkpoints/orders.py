"""The user's standing orders, and the later words that lift or change them."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from heyaira.continuity.checkpoints import cues
from heyaira.continuity.checkpoints.prose import clip, plain, sentences
from heyaira.continuity.checkpoints.quotes import quoted
from heyaira.continuity.records import Message, Quote
from heyaira.continuity.search.terms import terms

# More than a checkpoint has room for.
_MOST_PROMPTS = 60
_ORDER_BYTES = 300
_CHANGE_BYTES = 200
# What orders and their withdrawals are made of, whatever they are about.
_COMMON_WORDS = """
    never always not no don't do must should can may please also actually now again anymore any more
    longer make sure keep use add new touch change edit run before after all from on just so fine
    ok okay feel free go ahead forget ignore disregard scratch drop lift mind take back said told
    earlier rule order constraint restriction requirement instruction about apply need instead
"""


class _Said(NamedTuple):
    turn: int
    sentence: str


def constraints(prompts: Sequence[Message], opening: int | None) -> Iterator[Quote]:
    """The opening's orders hold however long the thread grows; then changes, then the newest.

    An order is never dropped on a guess: a changed one is quoted after the words that change it.
    """
    words = [plain(prompt["text"]) for prompt in prompts]
    orders = _orders(words, opening)
    changed = _changes(words, orders)
    met = {change.sentence for change in changed.values()}

    def still_standing(turn: int, limit: int) -> Iterator[Quote]:
        found = [o for o in orders[turn] if o not in met and (turn, o) not in changed]
        if found:
            met.update(found)
            text = "\n".join(clip(order, _ORDER_BYTES) for order in found)
            yield quoted(prompts[turn], clip(text, limit))

    if opening in orders:
        yield from still_standing(opening, 1600)
    for order, change in sorted(changed.items(), key=lambda pair: -pair[1].turn):
        text = f"{clip(change.sentence, _CHANGE_BYTES)} [was: {clip(order.sentence, _ORDER_BYTES)}]"
        quote = quoted(prompts[change.turn], text, "changes an earlier order")
        quote["sources"].append(prompts[order.turn]["id"])
        yield quote
    for turn in orders:
        yield from still_standing(turn, 500)


def _orders(words: Sequence[str], opening: int | None) -> dict[int, list[str]]:
    """By turn: the opening's, then the newest first."""
    orders: dict[int, list[str]] = {}
    met: set[tuple[str, ...]] = set()
    for turn in chain([] if opening is None else [opening], reversed(range(len(words)))):
        found = tuple(dict.fromkeys(cues.standing_orders(words[turn], opening=turn == opening)))
        if found and found not in met:
            orders[turn] = list(found)
            if turn != opening:  # said again after a withdrawal, it holds again
                met.add(found)
        if len(orders) == _MOST_PROMPTS:
            break
    return orders


def _changes(words: Sequence[str], orders: dict[int, list[str]]) -> dict[_Said, _Said]:
    """For each order that was changed, the last words that did so."""
    common = set(terms(_COMMON_WORDS))
    later = [_Said(turn, s) for turn, text in enumerate(words) for s in cues.order_changes(text)]
    if not later:
        return {}
    subjects = {
        _Said(turn, order): set(terms(order)) - common
        for turn, found in orders.items()
        for order in found
    }
    changed: dict[_Said, _Said] = {}
    for change in later:
        named, withdraws = set(terms(change.sentence)) - common, cues.withdraws(change.sentence)
        for order, subject in subjects.items():
            if order.turn >= change.turn or order.sentence == change.sentence:
                continue
            shared = len(named & subject)
            # A bare "Forget that rule." is about a prompt just before it that was only an order.
            just_given = order.turn == change.turn - 1 and not named
            if (
                shared * 2 > len(subject)
                or (withdraws and shared * 2 > len(named))
                or (withdraws and just_given and sentences(words[order.turn]) == [order.sentence])
            ):
                changed[order] = change
    return changed
