"""Fill a token budget with what matters most, and count what was left out."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from heyaira.continuity.budget.tokens import estimate_tokens
from heyaira.continuity.limits import DEFAULT_BUDGET, MAX_BUDGET, RESULT_BYTES
from heyaira.continuity.text import compact_json

CATEGORIES = ("goals", "constraints", "decisions", "blockers", "next_steps")

# Text is charged by size as well, so that the default budget also keeps the limit in bytes.
BYTES_PER_TOKEN = RESULT_BYTES / DEFAULT_BUDGET
# Below this a cut text says too little to be worth its place.
_SHORTEST_CUT = 22
_SMALLEST_CARD = 6
# What naming one more record adds to a cursor.
_CURSOR_TOKENS = 3
# A text that no budget could hold need not be measured to its end.
_LONGEST_MEASURED = int(MAX_BUDGET * BYTES_PER_TOKEN) + 1


class _Costs(NamedTuple):
    fixed: int
    needs: dict[str, int]  # what each text adds when it is whole
    greatest_need: int
    whole: int


@dataclass(eq=False, kw_only=True, slots=True)
class Card:
    """One thing that a probe may show.

    It joins the list named `section`, in the result or in its `parent`. With no section its
    fields join the parent's own, so that each part of a record can have its own priority.
    """

    fields: dict[str, Any]
    section: str | None = None
    parent: "Card | None" = None
    covers: Sequence[str] = ()  # the coverage categories that it counts towards
    cuttable: Sequence[str] = ()  # the fields that hold free text
    allowance: int = 60  # tokens for each of those, until everything else has had its turn
    whole_in: str = ""  # the id to read for text that was cut
    group: str = ""  # the cards of a group share one part of the budget
    goes_first: bool = False  # in its list, so that the newest can be chosen and still read last
    record: str = ""  # the id of a record that the cursor must not repeat
    _costs: _Costs | None = field(default=None, init=False)  # most cards are never measured

    def price(self, allowance: int) -> int:
        fixed, needs, greatest, whole = self._costs or self._measure()
        if allowance >= greatest:
            return whole
        return fixed + sum([min(need, allowance) for need in needs.values()])

    def is_cut_at(self, allowance: int) -> bool:
        return (self._costs or self._measure()).greatest_need > allowance

    def allowance_for(self, price: int) -> int:
        """The largest allowance that costs no more than `price`."""
        fixed, by_name, greatest, whole = self._costs or self._measure()
        left, needs = price - fixed, sorted(by_name.values()) if price < whole else []
        for done, need in enumerate(needs):
            if need * (len(needs) - done) > left:
                return left // (len(needs) - done)
            left -= need
        return greatest

    def cut_to(self, allowance: int) -> dict[str, Any]:
        fields = dict(self.fields)
        for name, need in (self._costs or self._measure()).needs.items():
            if need > allowance:
                fields[name] = cut(fields[name], allowance, self.whole_in)
        return fields

    def _measure(self) -> _Costs:
        bare, needs = dict(self.fields), {}
        for name in self.cuttable:
            if text := bare.get(name):
                needs[name], bare[name] = cost(text[:_LONGEST_MEASURED]), ""
        fixed = 1 + (_CURSOR_TOKENS if self.record else 0) + cost(bare)
        self._costs = _Costs(fixed, needs, max([0, *needs.values()]), fixed + sum(needs.values()))
        return self._costs


def cost(value: Any) -> int:
    """A conservative count of the tokens that a value takes as JSON."""
    text = compact_json(value)
    return max(estimate_tokens(text), int(len(text.encode(errors="replace")) / BYTES_PER_TOKEN) + 1)


def fitting_length(text: str, tokens: int) -> int:
    """How many characters from the start of `text` fit in `tokens`."""
    length = min(len(text), int(max(tokens, 0) * BYTES_PER_TOKEN))
    while length and (needed := cost(text[:length])) > tokens:
        length = min(length - 1, length * tokens * 95 // (needed * 100))
    return length


def cut(text: str, tokens: int, whole_in: str) -> str:
    """`text` if it fits in `tokens`; else its start, and where to find the rest."""
    if len(text) * 4 < tokens or (len(text) < tokens * BYTES_PER_TOKEN and cost(text) <= tokens):
        return text
    mark = cut_mark(whole_in)
    return text[: fitting_length(text, tokens - cost(mark))].rstrip() + mark


def cut_mark(whole_in: str) -> str:
    return f"… [cut; rest in {whole_in}]" if whole_in else "… [cut]"


def with_recovery_keys(
    result: dict[str, Any],
    covered: Iterable[str],
    totals: Mapping[str, int],
    next_cursor: str | None,
) -> dict[str, Any]:
    shown = Counter(covered)
    result = {
        **result,
        "coverage": {
            name: {"shown": shown[name], "total": max(shown[name], totals.get(name, 0))}
            for name in CATEGORIES
        },
        "more_available": next_cursor is not None,
        "next_cursor": next_cursor,
        "selected_tokens": 99999,
    }
    result["selected_tokens"] = cost(result)
    return result


def fill(
    frame: dict[str, Any],
    cards: Sequence[Card],
    totals: Mapping[str, int],
    budget: int,
    cursor_after: Callable[[Sequence[Card]], str | None],
    shares: Mapping[str, float] | None = None,
) -> dict[str, Any]:
    """`frame` with as many of `cards` as fit, earlier ones first, and the recovery keys.

    `cursor_after` gives the cursor to what the shown cards leave out, or None if that is nothing.
    Beyond its first card, a group in `shares` takes no more than that part of the budget while
    other cards wait. A group whose share is 0 gets only what the others leave.
    """
    room = budget - with_recovery_keys(frame, (), totals, cursor_after(()))["selected_tokens"]
    while True:
        allowances = _Plan(cards, room, shares or {}).allowances
        shown = [card for card in cards if card in allowances]
        covered = [name for card in shown for name in card.covers]
        result = with_recovery_keys(
            _assemble(frame, shown, allowances), covered, totals, cursor_after(shown)
        )
        excess = result["selected_tokens"] - budget
        if excess <= 0 or not shown:
            return result
        room -= max(excess, 8)


class _Plan:
    """The cards to show, each with the tokens that any one of its texts may take."""

    def __init__(self, cards: Sequence[Card], room: int, shares: Mapping[str, float]) -> None:
        self.allowances: dict[Card, int] = {}
        self._room = room
        self._spent: defaultdict[str, int] = defaultdict(int)
        self._limits = {group: int(share * room) for group, share in shares.items()}
        # Every group gets a place within its share, and cut texts grow a little.
        self._admit(cards)
        self._grow(3)
        # Room that one group left goes to the others, and cut texts take the rest.
        self._limits = {}
        self._admit(cards)
        self._grow(MAX_BUDGET)

    def _admit(self, cards: Sequence[Card]) -> None:
        full: set[str] = set()
        for card in cards:
            if self._room < _SMALLEST_CARD:
                return
            if card in self.allowances or card.group in full:
                continue
            if card.parent and card.parent not in self.allowances:
                continue
            # Only the first of a group is squeezed below its allowance to get in.
            is_later = card.group and self._spent[card.group]
            least = card.allowance if is_later else min(card.allowance, _SHORTEST_CUT)
            if not self._give(card, least, card.allowance) and card.group:
                full.add(card.group)

    def _grow(self, times: int) -> None:
        for card, allowance in self.allowances.items():
            if card.is_cut_at(allowance):
                self._give(card, allowance, card.allowance * times)

    def _give(self, card: Card, least: int, most: int) -> bool:
        available, limit = self._room, self._limits.get(card.group)
        if limit is not None and (self._spent[card.group] or not limit):
            available = min(available, limit - self._spent[card.group])
        paid = card.price(self.allowances[card]) if card in self.allowances else 0
        if available < _SMALLEST_CARD or card.price(least) - paid > available:
            return False
        self.allowances[card] = max(least, min(most, card.allowance_for(available + paid)))
        more = card.price(self.allowances[card]) - paid
        self._room -= more
        self._spent[card.group] += more
        return True


def _assemble(
    frame: dict[str, Any], shown: Sequence[Card], allowances: Mapping[Card, int]
) -> dict[str, Any]:
    result = dict(frame)
    placed = {card: card.cut_to(allowances[card]) for card in shown}
    for card, fields in placed.items():
        holder = placed[card.parent] if card.parent else result
        if card.section is None:
            holder.update(fields)
            placed[card] = holder
        else:
            others = holder.get(card.section, ())
            holder[card.section] = [fields, *others] if card.goes_first else [*others, fields]
    return result
