"""What a successor needs from a thread, as quotations chosen without a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from heyaira.continuity.checkpoints import cues
from heyaira.continuity.checkpoints.orders import constraints
from heyaira.continuity.checkpoints.progress import progress
from heyaira.continuity.checkpoints.prose import clip, clip_middle, plain, sentences, size
from heyaira.continuity.checkpoints.quotes import (
    OFFER_BYTES,
    RECENT_TURNS,
    is_answer,
    quoted,
    within,
)
from heyaira.continuity.checkpoints.supplied import empty_summary, parse_summary
from heyaira.continuity.records import Message, Quote, Summary

__all__ = ["parse_summary", "summarize"]

_MOST_BYTES = 16_000
# A summary of about this size fills a default probe. A smaller one quotes its messages more fully.
_PROBE_BYTES = 7_500
_CHOICE_BYTES = 240
_RECENT_QUESTIONS = 4


@dataclass
class _Turn:
    prompt: Message
    previous: Message | None  # what the assistant had last said
    replies: list[Message] = field(default_factory=list)
    retyped: bool = False  # stopped at once and sent again with more words

    @cached_property
    def words(self) -> str:
        return plain(self.prompt["text"])

    @property
    def answered(self) -> bool:
        return bool(self.replies) and is_answer(self.replies[-1])


def summarize(messages: Sequence[Message]) -> Summary:
    """At most 16,000 bytes as JSON. `messages` are one thread's, oldest first."""
    messages = [m for m in messages if m["text"] and not m["text"].isspace()]
    if not messages:
        return empty_summary()
    turns = _turns(messages)
    opening = _opening(turns)
    opening_at = next((n for n, turn in enumerate(turns) if turn is opening), None)
    summary: Summary = {
        "goals": within(3600, _goals(turns, opening)),
        "constraints": within(2700, constraints([turn.prompt for turn in turns], opening_at)),
        "decisions": within(3000, _decisions(turns, opening, messages)),
        "blockers": within(700, _blockers(messages[-1])),
        "next_steps": within(1900, _next_steps(turns, messages[-1])),
        "progress": [],
    }
    used = size(summary)
    summary["progress"] = within(_MOST_BYTES - used, progress(messages, _PROBE_BYTES - used))
    return summary


def _turns(messages: Sequence[Message]) -> list[_Turn]:
    turns: list[_Turn] = []
    previous = None
    for message in messages:
        if message["role"] == "user":
            if turns and not turns[-1].replies:
                last = turns[-1].prompt["text"]
                turns[-1].retyped = len(last) > 30 and message["text"].startswith(last[:-5])
            turns.append(_Turn(message, previous))
        else:
            previous = message
            if turns:
                turns[-1].replies.append(message)
    return turns


def _opening(turns: Sequence[_Turn]) -> _Turn | None:
    """The first real request."""
    return next((t for t in turns if not t.retyped and not cues.says_nothing(t.words)), None)


def _between(turns: list[_Turn], opening: _Turn | None) -> list[_Turn]:
    """The recent turns between the first request and the last, newest first."""
    return [t for t in reversed(turns[-RECENT_TURNS:-1]) if t is not opening and not t.retyped]


def _goals(turns: list[_Turn], opening: _Turn | None) -> Iterator[Quote]:
    """The last request, the first, then the others, newest first. Old questions are over."""
    if turns:
        yield _last_request(turns[-1])
    if opening and opening is not turns[-1]:
        yield quoted(opening.prompt, clip_middle(opening.words, 900), "first request")
    for age, turn in enumerate(_between(turns, opening)):
        is_over = age >= _RECENT_QUESTIONS and turn.answered and cues.is_question(turn.words)
        if not (is_over or cues.says_nothing(turn.words) or _is_decision(turn) or _is_order(turn)):
            yield _request(turn, 220, 0)


def _last_request(turn: _Turn) -> Quote:
    # Whatever is short and follows an answer may lean on it.
    short = 40 if turn.previous and is_answer(turn.previous) else 0
    quote = _request(turn, 900, OFFER_BYTES if cues.is_reply(turn.words, short=short) else 0)
    if turn.answered:
        quote["label"] = "last request, answered"
    elif turn.replies:
        failed = turn.replies[-1]["status"] == "failed"
        quote["label"] = "last request, turn failed" if failed else "last request, unfinished"
    else:
        quote["label"] = "last request, unanswered"
    return quote


def _request(turn: _Turn, limit: int, offer_limit: int) -> Quote:
    """A prompt, with up to `offer_limit` bytes of what it replies to."""
    quote = quoted(turn.prompt, clip_middle(turn.words, limit))
    if offer_limit and turn.previous:
        offer = cues.answered_part(turn.words, plain(turn.previous["text"]), offer_limit)
        quote["text"] += f" [replying to: {offer}]"
        quote["sources"].append(turn.previous["id"])
    if turn.replies and turn.replies[-1]["status"] in ("partial", "failed"):
        quote["label"] = "interrupted"
    return quote


def _is_order(turn: _Turn) -> bool:
    """All of it is among the constraints already."""
    return cues.standing_orders(turn.words, opening=False) == sentences(turn.words)


def _is_decision(turn: _Turn) -> bool:
    """All of it is one: a reply to an offer, or a brief choice."""
    if turn.previous and cues.is_reply(turn.words):
        return True
    return len(turn.words) <= _CHOICE_BYTES and bool(cues.user_choices(turn.words, opening=False))


def _is_go_ahead(turn: _Turn) -> bool:
    """It takes what was offered, as opposed to picking one of several options."""
    offered = plain(turn.previous["text"]) if turn.previous else ""
    return cues.says_nothing(turn.words) and not cues.named_items(turn.words, offered)


def _decisions(
    turns: list[_Turn], opening: _Turn | None, messages: Sequence[Message]
) -> Iterator[Quote]:
    """Choices in the user's words and the agent's, newest first; then older go-aheads."""
    choices: list[Quote] = []
    go_aheads: list[_Turn] = []
    mixed = [turn for turn in turns[-1:] if not cues.is_reply(turn.words)]
    for age, turn in enumerate(_between(turns, opening)):
        if not _is_decision(turn):
            mixed.append(turn)
        elif age >= 2 and _is_go_ahead(turn):
            go_aheads.append(turn)
        elif not _is_order(turn):
            offer_limit = _CHOICE_BYTES if cues.is_reply(turn.words) else 0
            choices.append(_request(turn, _CHOICE_BYTES, offer_limit))
    for turn in [*mixed, opening] if opening else mixed:
        for choice in cues.user_choices(turn.words, opening=turn is opening)[:3]:
            choices.append(quoted(turn.prompt, clip(choice, _CHOICE_BYTES)))
    for answer in islice(filter(is_answer, reversed(messages)), RECENT_TURNS):
        for choice in cues.agent_choices(plain(answer["text"]))[:2]:
            choices.append(quoted(answer, clip(choice, _CHOICE_BYTES)))
    yield from sorted(choices, key=lambda quote: quote["at"], reverse=True)
    yield from (_request(turn, 60, 200) for turn in go_aheads)


def _blockers(last: Message) -> Iterator[Quote]:
    """From the last message alone: whatever followed an obstacle may have removed it."""
    if last["role"] == "assistant":
        for obstacle in cues.obstacles(plain(last["text"])):
            yield quoted(last, clip(obstacle, 240))


def _next_steps(turns: list[_Turn], last: Message) -> Iterator[Quote]:
    if is_answer(last):
        if offer := cues.split_offer(plain(last["text"]), OFFER_BYTES)[1]:
            yield quoted(last, offer, "proposed")
    elif turns:
        yield _last_request(turns[-1])
        # A prompt sent into a running turn adds to the request before it.
        for turn in reversed(turns[-3:-1]):
            if any(map(is_answer, turn.replies)):
                break
            yield {
                **_request(turn, 300, 200 if cues.is_reply(turn.words) else 0),
                "label": "unfinished",
            }
