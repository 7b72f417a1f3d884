"""Which work a fresh thread should take up, and which it must leave alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from heyaira.continuity import ids
from heyaira.continuity.briefing.situation import LocalThread, OpenTask, Situation, Thread
from heyaira.continuity.briefing.standing import is_merged
from heyaira.continuity.briefing.succession import joined
from heyaira.continuity.checkpoints.cues import is_question
from heyaira.continuity.checkpoints.quotes import last_prompt, open_requests
from heyaira.continuity.checkpoints.taking_up import Offer, offer
from heyaira.continuity.limits import UNFINISHED_DAYS
from heyaira.continuity.records import Match

# After this long a thread shrinks to a line.
IN_FRONT = {"unfinished": timedelta(days=UNFINISHED_DAYS), "finished": timedelta(days=3)}
_LINES = {"live": 6, "unfinished": 6, "finished": 2}
_RANKS: dict[Match, int] = {"session": 0, "task": 1, "branch": 2, "work tree": 2, "candidate": 3}


@dataclass(frozen=True, kw_only=True)
class Choice:
    now: datetime  # by the server's clock, if it answered
    task: OpenTask | None = None  # the one in hand
    thread: Thread | None  # the one that is told in full
    thread_leads: bool
    task_is_anothers: bool = False  # the asker has work of its own, and did not start this task
    held_tasks: Sequence[OpenTask] = ()  # live threads are at them
    other_tasks: Sequence[OpenTask] = ()
    other_threads: Sequence[Thread] = ()  # each gets a line
    unlisted: int = 0  # unfinished threads beyond those

    @property
    def work(self) -> Thread | OpenTask | None:
        """What to take up."""
        if self.thread and self.thread_leads and open_requests(self.thread.checkpoint):
            return self.thread
        return self.task

    @property
    def threads(self) -> list[Thread]:
        return [*filter(None, [self.thread]), *self.other_threads]

    @property
    def offers(self) -> list[Offer]:
        """By which to tell, later, whether the asker took up one of these threads' work."""
        first = self.thread
        # A task may lead, and "continue" still mean what this thread was doing about it.
        is_meant = first and (self.thread_leads or first.match == "task" or first.names_no_work)
        return [
            offer(one.checkpoint, is_in_front=bool(is_meant) and one is first)
            for one in self.threads
            if one.state == "unfinished"
        ]


def choose(situation: Situation) -> Choice:
    now = situation.project.now if situation.project else situation.now
    tasks = situation.project.tasks if situation.project else []
    known = joined(_known_threads(situation, now))
    held = [one for one in tasks if _is_held(one, known, situation)]
    task, *other_tasks = [one for one in tasks if one not in held] or (None,)
    threads = [replace(one, match=_match(one, task, situation)) for one in known]
    threads = [one for one in threads if one.match == "session" or not _is_over(one, situation)]
    threads.sort(key=lambda one: one.at, reverse=True)
    threads.sort(key=_place)
    thread = next((one for one in threads if _may_be_in_front(one, now, situation.session)), None)
    others = [one for one in threads if one is not thread]
    is_own = thread is not None and thread.match == "session"
    anothers = is_own and task is not None and not task.is_askers
    return Choice(
        now=now,
        task=task,
        thread=thread,
        thread_leads=thread is not None and (anothers or _leads(thread, task, situation)),
        task_is_anothers=anothers,
        held_tasks=held,
        other_tasks=list(filter(None, other_tasks)),
        other_threads=[
            one
            for state, most in _LINES.items()
            for one in [other for other in others if other.state == state][:most]
        ],
        unlisted=len([one for one in others if one.state == "unfinished"][_LINES["unfinished"] :]),
    )


def _known_threads(situation: Situation, now: datetime) -> list[Thread]:
    project = situation.project
    threads = {(one.author, one.session): one for one in project.threads} if project else {}
    for local in situation.threads:
        # The journal has all that the server has of its threads, and what is not yet synced.
        key = (project.subject if project else None, local.session)
        # Times are compared on the server's clock, which dated the handoffs.
        local = replace(local, at=min(local.at, situation.now) + (now - situation.now))
        if synced := threads.get(key):
            local = replace(
                local,
                at=synced.at if synced.checkpoint["id"] == local.checkpoint["id"] else local.at,
                author=synced.author,
                task=synced.task,
                left_task_at=synced.left_task_at,
                task_ended_at=synced.task_ended_at,
            )
        threads[key] = local
    return list(threads.values())


def _is_own(thread: Thread, situation: Situation) -> bool:
    if situation.wanted_thread:
        return situation.wanted_thread in (thread.session, *thread.predecessors)
    is_mine = not situation.project or thread.author in (None, situation.project.subject)
    return is_mine and thread.session == situation.session


def is_at(thread: Thread, task: OpenTask) -> bool:
    receipt = task.receipt
    if thread.task == task.task.number:
        return True
    if receipt is None or thread.author not in (None, receipt.author):
        return False
    linked = ids.parse_number(ids.RECEIPT, thread.checkpoint.get("receipt", ""))
    return linked == receipt.number or thread.session in (receipt.session_ref, receipt.thread_id)


def _is_held(task: OpenTask, threads: Sequence[Thread], situation: Situation) -> bool:
    if task.is_askers:
        return False
    return task.has_live_teammate or any(holders(task, threads, situation))


def holders(task: OpenTask, threads: Sequence[Thread], situation: Situation) -> list[Thread]:
    """The live threads that are at a task. One that has handed it off is not."""
    is_taken = task.receipt is not None and task.receipt.state == "open"
    live = [one for one in threads if one.is_live and one.session != situation.session]
    return [one for one in live if is_taken and is_at(one, task) and not one.left_task_at]


def _match(thread: Thread, task: OpenTask | None, situation: Situation) -> Match:
    if _is_own(thread, situation):
        return "session"
    if task and is_at(thread, task):
        return "task"
    if thread.branch and situation.branch:
        return "branch" if thread.branch == situation.branch else "candidate"
    is_here = isinstance(thread, LocalThread) and thread.work_tree == situation.work_tree
    return "work tree" if is_here else "candidate"


def _is_over(thread: Thread, situation: Situation) -> bool:
    """Whether it was dismissed, or its work ended without it."""
    if thread.state != "unfinished":
        return False
    checkpoint = thread.checkpoint
    is_dismissed = checkpoint.get("dismissed") or last_prompt(checkpoint) in situation.dismissed
    if is_dismissed or thread.was_taken_back:
        return True
    # A task that it had left, or that had ended, before the user last asked is not this work's.
    asked_at = datetime.fromisoformat(open_requests(checkpoint)[-1]["at"])
    began = thread.at - (datetime.fromisoformat(checkpoint["at"]) - asked_at)
    ended = thread.task_ended_at
    if ended and min(ended, thread.left_task_at or ended) >= began:
        return True
    return is_merged(thread, situation)


def _place(thread: Thread) -> tuple[bool, bool, bool, int]:
    """Unfinished work goes first; then what may be no work at all; then finished threads."""
    is_aside = _is_cut_question(thread) or (thread.names_no_work and thread.match != "task")
    return thread.match != "session", thread.state == "finished", is_aside, _RANKS[thread.match]


def _is_cut_question(thread: Thread) -> bool:
    requests = open_requests(thread.checkpoint)
    return len(requests) == 1 and not thread.edited and is_question(requests[0]["text"].strip())


def _may_be_in_front(thread: Thread, now: datetime, asker: str | None) -> bool:
    if thread.is_live and thread.session != asker:
        return False
    if thread.match == "session":
        return True
    if thread.names_no_work and "activity" not in thread.checkpoint and thread.match != "task":
        return False
    bears_on_us = thread.state == "unfinished" or thread.match != "candidate"
    return bears_on_us and now - thread.at <= IN_FRONT[thread.state]


def _leads(thread: Thread, task: OpenTask | None, situation: Situation) -> bool:
    if task is None:
        return True
    if task.rule == "task_id" and thread.match != "task":
        return False
    if not open_requests(thread.checkpoint) or thread.match == "candidate":
        return False
    if thread.names_no_work or (_is_cut_question(thread) and thread.match != "session"):
        return False
    # A thread that went on after the handoff knows more. A task that nobody began is no handoff.
    is_begun = task.receipt or task.task.completed_work or task.task.status != "todo"
    is_handoff = is_begun and not is_merged(task, situation)
    return thread.at > task.task.updated_at or not is_handoff
