"""What was said in a thread, as quotations chosen by their place in it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from heyaira.continuity.checkpoints import quotes as label
from heyaira.continuity.checkpoints.cues import is_question, says_nothing
from heyaira.continuity.checkpoints.orders import constraints
from heyaira.continuity.checkpoints.prose import clip, clip_middle, named_items, plain, split_end
from heyaira.continuity.checkpoints.quotes import quoted
from heyaira.continuity.checkpoints.turns import Happening, Turn, is_answer
from heyaira.continuity.records import GUESSED, Message, Quote, Summary
from heyaira.continuity.text import first_within

# In characters: a prompt this short may mean nothing without the answer before it.
_SHORT_PROMPT, _BARE_PROMPT = 60, 24

# More than a briefing shows of it, so that it is the briefing that says where the rest is.
_REQUEST_BYTES = 7_000
_OFFER_BYTES = 600
_ADDITIONS = 8
_REPORTS = 8


def summarize(turns: Sequence[Turn]) -> Summary:
    """At most 52,000 bytes as JSON, and usually a fifth of that."""
    typed = [one for turn in turns for one in turn.prompts]
    opening = next((one for one in typed if not says_nothing(one["text"])), None)
    requests = list(_requests(turns[-1]))
    orders = constraints(typed, typed.index(opening) if opening else None)
    dialogs = (_dialog(one) for one in reversed(typed) if "replies_to" in one)
    return Summary(
        goals=first_within(_goals(turns, requests), 20_000),
        constraints=first_within(orders, 2_700),
        decisions=first_within(dialogs, 4_000),
        blockers=[],
        next_steps=[] if turns[-1].answer else first_within(requests, 17_000),
        progress=first_within(_progress(turns), 8_000),
    )


def _requests(turn: Turn) -> Iterator[Quote]:
    """The words that began the turn, then the user's later choices and corrections."""
    if not turn.requests:
        return
    first, *later = turn.requests
    request = _prompt(first, turn.previous, _REQUEST_BYTES, _OFFER_BYTES)
    yield request | {"label": _standing(turn)}
    stopped = {after["id"] for before, after in pairwise(turn.happenings) if _stop(before)}
    for prompt in later[-_ADDITIONS:]:
        if "replies_to" in prompt:
            yield _dialog(prompt)
        else:
            text = clip_middle(prompt["text"], 2_500 if prompt is later[-1] else 500)
            yield quoted(
                prompt, text, label.AFTER_A_STOP if prompt["id"] in stopped else label.ADDED
            )


def _standing(turn: Turn) -> str:
    if turn.answer:
        return label.LAST_ANSWERED
    if len(turn.happenings) == len(turn.prompts):
        return "last request, unanswered"
    failed = _stop(turn.happenings[-1]) == "failed"
    return "last request, turn failed" if failed else "last request, unfinished"


def _stop(happening: Happening) -> str | None:
    """How the agent was stopped here, if it was."""
    if happening["kind"] == "step":
        return happening["result"] if happening["action"] == "stop" else None
    return "failed" if happening["status"] == "failed" else None


def _prompt(prompt: Message, previous: Message | None, limit: int, offer_limit: int) -> Quote:
    """A short one comes with the items that it picks, or else the end of what it replies to."""
    if "replies_to" in prompt:
        return _dialog(prompt)
    quote = quoted(prompt, clip_middle(prompt["text"], limit))
    if (
        previous
        and not previous.get("is_plan")
        and (offer := _offer(prompt, previous, offer_limit))
    ):
        quote["text"] += f" [{offer}]"
        quote["sources"].append(previous["id"])
    return quote


def _offer(prompt: Message, answer: Message, limit: int) -> str:
    if len(prompt["text"]) > _SHORT_PROMPT or is_question(prompt["text"].strip()):
        return ""
    text = plain(answer["text"])
    if picked := named_items(prompt["text"], text)[:4]:
        items = "\n".join(clip(item, max(limit // len(picked), 130)) for item in picked)
        return f"replying to: {items}"
    if not (end := split_end(text, limit)[1]):
        return ""
    if text.endswith(("?", "？")):
        return f"replying to: {end}"
    # "ship it" need not be about those words, and a wrong guess would put them in the user's mouth.
    return f"said after: {end}" if len(prompt["text"]) <= _BARE_PROMPT else ""


def _dialog(prompt: Message) -> Quote:
    text = f"{clip_middle(prompt['text'], 600)} [replying to: {clip(prompt['replies_to'], 250)}]"
    return quoted(prompt, text, label.DIALOG)


def _goals(turns: Sequence[Turn], requests: list[Quote]) -> Iterator[Quote]:
    """The last request, the last plan, the first request, then the others, newest first."""
    yield from requests if turns[-1].answer else requests[:1]
    plans = [(turn, one) for turn in turns for one in turn.messages if one.get("is_plan")]
    for turn, plan in plans[-1:]:
        is_recent = any(turn is one for one in turns[-2:])
        text = clip_middle(plain(plan["text"]), _REQUEST_BYTES if is_recent else 2_000)
        yield quoted(plan, text, label.PLAN if is_recent else label.EARLIER_PLAN)
    earlier = [
        (prompt, turn.previous if number == 0 else None)
        for turn in turns[:-1]
        for number, prompt in enumerate(turn.requests)
        if "replies_to" not in prompt and (turn.previous or not says_nothing(prompt["text"]))
    ]
    for prompt, previous in earlier[:1]:
        yield _prompt(prompt, previous, 1_200, 200) | {"label": label.FIRST_REQUEST}
    for age, (prompt, previous) in enumerate(reversed(earlier[1:])):
        yield _prompt(prompt, previous, 300 if age else 1_200, 200)


def _progress(turns: Sequence[Turn]) -> Iterator[Quote]:
    """The last answer or an open turn's last reports; then earlier answers. Newest first."""
    turn = turns[-1]
    said = [one for one in turn.messages if one["role"] == "assistant" and not one.get("is_plan")]
    for age, message in enumerate(reversed(said[-_REPORTS:])):
        text = plain(message["text"])
        if message is turn.answer:
            is_sure = message["revision"] != GUESSED or not turn.steps
            name = label.LAST_ANSWER if is_sure else label.LAST_WORDS
            yield quoted(message, clip_middle(text, 2_500), name)
        elif is_answer(message) and turn.answer:  # a hook or a notice sent it back to work
            yield quoted(message, clip_middle(text, 900), label.FIRST_ANSWER)
        else:
            yield quoted(
                message, clip_middle(text, 300 if age else 900), "earlier" if age else "latest"
            )
    if turn.previous and not turn.previous.get("is_plan"):
        text = plain(turn.previous["text"])
        start, end = split_end(text, _OFFER_BYTES)
        # Its end may stand beside the request already.
        if text := start if end == _offer(turn.requests[0], turn.previous, _OFFER_BYTES) else text:
            yield quoted(turn.previous, clip_middle(text, 2_500), label.BEFORE_REQUEST)
    for earlier in reversed(turns[:-2]):
        if earlier.answer and earlier.prompts:
            quote = quoted(earlier.answer, clip(plain(earlier.answer["text"]), 200))
            quote["sources"].append(earlier.requests[0]["id"])
            yield quote | {"label": label.EARLIER_ANSWER}
