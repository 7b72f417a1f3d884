"""Work that passed from thread to thread, told as one."""

from collections.abc import Sequence
from dataclasses import replace

from heyaira.continuity.briefing.situation import LocalThread, Thread
from heyaira.continuity.briefing.trail import Trail
from heyaira.continuity.checkpoints import quotes as label
from heyaira.continuity.checkpoints.going_on import names_no_work
from heyaira.continuity.checkpoints.quotes import last_prompt, open_requests
from heyaira.continuity.records import Activity, Checkpoint, Quote, Summary


def joined(threads: Sequence[Thread]) -> list[Thread]:
    """Each line of succession as its last thread, which keeps all that the earlier ones had."""
    by_session = {one.session: one for one in threads}

    def named(thread: Thread) -> Thread | None:
        link = thread.checkpoint.get("continues")
        return by_session.get(link["session"]) if link else None

    def predecessor(thread: Thread) -> Thread | None:
        # One that was resumed since has work of its own again.
        if not (earlier := named(thread)) or earlier.state != "unfinished":
            return None
        stands = last_prompt(earlier.checkpoint) == thread.checkpoint["continues"]["last_prompt"]
        return earlier if stands else None

    taken = {earlier.session for earlier in map(predecessor, threads) if earlier}
    works = []
    for last in (one for one in threads if one.session not in taken):
        line = [last]
        while (earlier := predecessor(line[-1])) and not any(earlier is one for one in line):
            line.append(earlier)
        resumed = named(line[-1])
        is_one_work = all(is_same_work(one.checkpoint) for one in line)
        is_back = is_one_work and resumed and resumed.at >= last.at
        work = line.pop()
        while line:
            work = _after(work, line.pop())
        works.append(replace(work, was_taken_back=True) if is_back else work)
    return works


def is_same_work(checkpoint: Checkpoint) -> bool:
    """Whether its last request is the one with which it took up another thread's work."""
    link, goals = checkpoint.get("continues"), checkpoint["summary"]["goals"]
    return bool(link and goals and goals[0]["sources"][:1] == [link["request"]])


def _after(earlier: Thread, later: Thread) -> Thread:
    before, after = earlier.checkpoint, later.checkpoint
    is_same = is_same_work(after)
    checkpoint: Checkpoint = {**after, "summary": _summary(before, after, is_same)}
    if activity := _activity(before.get("activity"), after.get("activity"), is_same):
        checkpoint["activity"] = activity
    thread = replace(
        later, checkpoint=checkpoint, predecessors=(*earlier.predecessors, earlier.session)
    )
    if not is_same:
        return thread
    if later.task is None:
        thread = replace(
            thread,
            task=earlier.task,
            left_task_at=earlier.left_task_at,
            task_ended_at=earlier.task_ended_at,
        )
    if isinstance(thread, LocalThread) and isinstance(earlier, LocalThread):
        first, then = earlier.trail, thread.trail
        thread = replace(
            thread, trail=Trail([*first.steps, *then.steps], then.checks or first.checks)
        )
    return thread


def _summary(before: Checkpoint, after: Checkpoint, is_same: bool) -> Summary:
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
    if is_same:
        taking_up, *later = new["goals"]
        additions = [one for one in additions if not _is_bare(one)]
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


def _is_bare(said: Quote) -> bool:
    return said.get("label") == label.TAKEN_UP and names_no_work(said["text"])


def _as_earlier(said: Quote) -> Quote:
    return said | {"label": label.EARLIER_PLAN if said["by"] == "assistant" else "earlier thread"}


def _activity(before: Activity | None, after: Activity | None, is_same: bool) -> Activity | None:
    if before is None or (after is None and not is_same):
        return after
    if after is None:
        after = before.copy()
        after.pop("stopped", None)
        return after
    activity = after | {"earlier": after["earlier"] + before["earlier"]}
    old, new = before["changes"], after["changes"]
    if not is_same:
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
