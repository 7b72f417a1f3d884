"""What the agent has reported: its last words, then what it achieved before."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from heyaira.continuity.checkpoints import cues
from heyaira.continuity.checkpoints.prose import clip, clip_middle, plain, sentences, size
from heyaira.continuity.checkpoints.quotes import (
    OFFER_BYTES,
    RECENT_TURNS,
    is_answer,
    quoted,
    within,
)
from heyaira.continuity.records import Message, Quote

EARLIER = "earlier"  # the label of what later work may have overtaken

_RECENT_REPORTS = 3
_ANSWER_BYTES = 1800
_BRIEF_BYTES = 4000
# However full the summary is, a last word as short as "Done." brings the words before it.
_LATEST_BYTES = 900
_LEAST_SPARE_BYTES = 200


def progress(messages: Sequence[Message], wanted: int) -> Iterator[Quote]:
    """Newest first: in brief, and more fully while that comes to less than `wanted` bytes."""
    recent = _recent(messages)
    brief = within(_BRIEF_BYTES, _in_brief(recent, messages[-1]))
    return _in_full(brief, recent, max(wanted - size(brief), _LATEST_BYTES - size(brief[:1])))


def _recent(messages: Sequence[Message]) -> list[Message]:
    """The reports of an unfinished turn, then the answers before it; newest first."""
    said = [message for message in reversed(messages) if message["role"] == "assistant"]
    reports = islice(takewhile(lambda message: not is_answer(message), said), RECENT_TURNS)
    return [*reports, *islice(filter(is_answer, said), RECENT_TURNS)]


def _in_brief(recent: list[Message], last: Message) -> Iterator[Quote]:
    """The last answer or an unfinished turn's last reports; then what was achieved before."""
    reports = [message for message in recent if not is_answer(message)]
    for age, report in enumerate(reports):
        if age < _RECENT_REPORTS:
            label = EARLIER if age else "latest"
            yield quoted(report, clip_middle(plain(report["text"]), 300 if age else 900), label)
        # The first report of a turn tends to give its plan.
        elif cues.reports_outcome(opener := _first_sentence(report)) or report is reports[-1]:
            yield quoted(report, opener, EARLIER)
    for age, answer in enumerate(recent[len(reports) :]):
        text = plain(answer["text"])
        if answer is last:
            without_offer = cues.split_offer(text, OFFER_BYTES)[0]
            yield quoted(answer, clip(without_offer, _ANSWER_BYTES), "last answer")
        elif age == 0:
            limit = 700 if len(reports) < _RECENT_REPORTS else 300
            yield quoted(answer, clip(text, limit), EARLIER)
        elif cues.reports_outcome(outcome := _headline(text)) or age == 1:
            yield quoted(answer, outcome, EARLIER)


def _in_full(brief: list[Quote], recent: list[Message], spare: int) -> Iterator[Quote]:
    """`brief`, with `spare` more bytes spent on what it shortened or left out, newest first."""
    by_source = {quote["sources"][0]: quote for quote in brief}
    for message in recent:
        quote = by_source.get(message["id"])
        shortened = quote["label"] == EARLIER if quote else message is not recent[0]
        if shortened and spare >= _LEAST_SPARE_BYTES:
            had = size(quote) if quote else 0
            text = clip(plain(message["text"]), min(had + spare, _ANSWER_BYTES))
            quote = quoted(message, text, EARLIER)
            spare -= size(quote) - had
        if quote:
            yield quote


def _first_sentence(message: Message) -> str:
    return clip("".join(sentences(plain(message["text"]))[:1]), 200)


def _headline(answer: str) -> str:
    """Its first sentences, enough of them to say more than "Done."."""
    end = 0
    for sentence in sentences(answer[:600]):
        end = answer.index(sentence, end) + len(sentence)
        if end >= 50 and not sentence.endswith(":"):
            break
    return clip(answer[:end], 200)
