"""Work that passes from thread to thread: telling who took it up, and telling it as one."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypedDict

from heyaira.continuity.briefing.situation import LocalThread, Thread
from heyaira.continuity.briefing.trail import Trail
from heyaira.continuity.checkpoints import quotes as label
from heyaira.continuity.checkpoints.activity import edited_by
from heyaira.continuity.checkpoints.cues import asks_to_go_on, is_go_ahead, is_question
from heyaira.continuity.checkpoints.quotes import last_prompt, open_requests
from heyaira.continuity.checkpoints.turns import Turn
from heyaira.continuity.records import Activity, Checkpoint, Quote, Succession, Summary
from heyaira.continuity.search.terms import terms

_REQUEST_CHARACTERS = 2_000
# A prompt this short names no work of its own, in any language.
_BARE_WORDS, _BARE_CHARACTERS = 3, 24


class Offer(TypedDict):
    """Unfinished work that a thread was told of. With digests it holds no text to forget."""

    session: str
    last_prompt: str
    is_in_front: bool
    paths: list[int]
    terms: list[int]


def offer(thread: Thread, *, is_in_front: bool) -> Offer:
    request = open_requests(thread.checkpoint)[0]["text"]
    return Offer(
        session=thread.session,
        last_prompt=last_prompt(thread.checkpoint),
        is_in_front=is_in_front,
        paths=sorted(_digests(thread.edited)),
        terms=sorted(_terms(request)),
    )


def taken_up(turns: Sequence[Turn], offers: Sequence[Offer]) -> Succession | None:
    """The work that a thread went on with. In doubt none, since that would hide the work."""
    for number, turn in enumerate(turns if offers else ()):
        for one in offers if turn.requests else ():
            if _takes_up(turn, one, is_first=not number):
                return Succession(
                    session=one["session"],
                    last_prompt=one["last_prompt"],
                    request=turn.requests[0]["id"],
                )
    return None


def _takes_up(turn: Turn, work: Offer, *, is_first: bool) -> bool:
    prompt = turn.requests[0]["text"].strip()
    is_bare = len(prompt) <= _BARE_CHARACTERS and len(prompt.split()) <= _BARE_WORDS
    edited, shared = _digests(edited_by(turn.steps)), _terms(prompt).intersection(work["terms"])
    same_files = len(edited.intersection(work["paths"]))
    if same_files and same_files * 2 >= min(len(edited), len(work["paths"])):
        return is_bare or asks_to_go_on(prompt) or len(shared) >= 2
    if is_question(prompt):
        return False
    is_asked_again = len(shared) >= 2 and len(shared) >= 0.7 * len(work["terms"])
    if is_asked_again or (shared and asks_to_go_on(prompt)):
        return bool(edited) or not turn.answer or is_first
    # Until the turn is answered nothing can be lost, so any bare prompt will do.
    return (
        is_first and work["is_in_front"] and (is_go_ahead(prompt) or (is_bare and not turn.answer))
    )


def _terms(text: str) -> set[int]:
    return _digests(terms(text[:_REQUEST_CHARACTERS]))


def _digests(texts: Iterable[str]) -> set[int]:
    return {zlib.crc32(text.encode()) for text in texts}


def joined(threads: Sequence[Thread]) -> list[Thread]:
    """Each line of succession as its last thread, which keeps all that the earlier ones had."""
    by_session = {one.session: one for one in threads}

    def predecessor(thread: Thread) -> Thread | None:
        link = thread.checkpoint.get("continues")
        earlier = by_session.get(link["session"]) if link else None
        # One that was resumed since has work of its own again.
        stands = link and earlier and last_prompt(earlier.checkpoint) == link["last_prompt"]
        return earlier if stands and earlier and earlier.state == "unfinished" else None

    taken = {earlier.session for earlier in map(predecessor, threads) if earlier}
    works = []
    for last in (one for one in threads if one.session not in taken):
        line = [last]
        while (earlier := predecessor(line[-1])) and not any(earlier is one for one in line):
            line.append(earlier)
        work = line.pop()
        while line:
            work = _after(work, line.pop())
        works.append(work)
    return works


def _after(earlier: Thread, later: Thread) -> Thread:
    before, after = earlier.checkpoint, later.checkpoint
    goals = after["summary"]["goals"]
    # Else the later thread has finished that work, and gone on to other requests.
    is_same_work = bool(goals) and goals[0]["sources"][:1] == [after["continues"]["request"]]
    checkpoint: Checkpoint = {**after, "summary": _summary(before, after, is_same_work)}
    if activity := _activity(before.get("activity"), after.get("activity"), is_same_work):
        checkpoint["activity"] = activity
    thread = replace(
        later, checkpoint=checkpoint, predecessors=(*earlier.predecessors, earlier.session)
    )
    if not is_same_work:
        return thread
    if later.task is None:
        thread = replace(thread, task=earlier.task, task_ended_at=earlier.task_ended_at)
    if isinstance(thread, LocalThread) and isinstance(earlier, LocalThread):
        first, then = earlier.trail, thread.trail
        thread = replace(
            thread, trail=Trail([*first.steps, *then.steps], then.checks or first.checks)
        )
    return thread


def _summary(before: Checkpoint, after: Checkpoint, is_same_work: bool) -> Summary:
    old, new = before["summary"], after["summary"]
    request, *additions = open_requests(before)
    older = [one for one in old["goals"] if one != request]
    summary = new | Summary(
        goals=[*new["goals"], *map(_as_earlier, [*reversed(additions), request, *older])],
        constraints=new["constraints"] + old["constraints"],
        decisions=new["decisions"] + old["decisions"],
        blockers=new["blockers"],
        next_steps=new["next_steps"],
        progress=new["progress"],
    )
    if is_same_work:
        taking_up, *later = new["goals"]
        additions.append(taking_up | {"label": label.TAKEN_UP})
        summary["progress"] = new["progress"] + old["progress"]
        if new["next_steps"]:
            summary["next_steps"] = [request, *additions, *new["next_steps"][1:]]
            summary["goals"] = [request, *later, *older]
        else:
            summary["goals"] = [
                request | {"label": label.LAST_ANSWERED},
                *additions,
                *later,
                *older,
            ]
    return summary


def _as_earlier(said: Quote) -> Quote:
    return said | {"label": label.EARLIER_PLAN if said["by"] == "assistant" else "earlier thread"}


def _activity(
    before: Activity | None, after: Activity | None, is_same_work: bool
) -> Activity | None:
    if before is None or (after is None and not is_same_work):
        return after
    if after is None:
        after = before.copy()
        after.pop("stopped", None)
        return after
    activity = after | {"earlier": after["earlier"] + before["earlier"]}
    old, new = before["changes"], after["changes"]
    if not is_same_work:
        activity["earlier"].insert(len(after["earlier"]), old)
        return activity
    edited = list(dict.fromkeys(new["edited"] + old["edited"]))
    unlisted = sum(one["edited_total"] - len(one["edited"]) for one in (old, new))
    activity["changes"] = old | {
        "edited": edited,
        "edited_total": len(edited) + unlisted,
        "commits": old["commits"] + new["commits"],
        "pushed": new["pushed"] or (old["pushed"] and not new["commits"]),
    }
    still_unapplied = [path for path in before["unapplied"] if path not in new["edited"]]
    activity["unapplied"] = list(dict.fromkeys(still_unapplied + after["unapplied"]))
    if not after["plan"]:
        activity["plan"], activity["plan_is_earlier"] = before["plan"], before["plan_is_earlier"]
        activity["edits_since_plan"] += before["edits_since_plan"]
    if "check" in before and "check" not in after:
        since = dict.fromkeys(new["edited"] + before["check"]["edited_since"])
        activity["check"] = before["check"] | {"edited_since": list(since)}
    return activity
