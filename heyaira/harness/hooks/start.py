"""The start of a thread: catch up on earlier ones, and brief it."""

from contextlib import suppress
from dataclasses import replace

from heyaira.continuity.briefing.as_text import as_text
from heyaira.continuity.briefing.order import arrange
from heyaira.continuity.briefing.situation import Situation
from heyaira.continuity.briefing.situation import Thread as Known
from heyaira.continuity.checkpoints.quotes import open_requests
from heyaira.harness.errand import Errand
from heyaira.harness.handing_over import asker_of
from heyaira.harness.hooks.behind import catch_up_on, threads_behind
from heyaira.harness.hooks.health import note_outcome
from heyaira.harness.liveness import note_owner
from heyaira.harness.server_part import Asker
from heyaira.harness.starting import start_and_gather
from heyaira.harness.thread_files import State, Thread
from heyaira.journal.connection import Connection
from heyaira.journal.place import Journal
from heyaira.journal.writing import end_run


def begin_thread(
    journal: Journal,
    connection: Connection | None,
    state: State,
    hook_pid: int | None = None,
    *,
    goes_on: bool = False,
) -> str:
    """The thread's briefing. One that `goes_on` was compacted, perhaps in mid-turn."""
    session, capture = state["session"], not connection or connection["capture"]
    own = [state] if capture else []
    behind = threads_behind(journal, connection, session) if capture else {}
    states = [*own, *behind.values()]
    asker = Asker(session) if goes_on else asker_of(journal, state["harness"], session, hook_pid)
    is_new = state["working"] and not Thread.of(journal, session).state()
    situation = start_and_gather(journal, asker, lambda: catch_up_on(journal, connection, states))
    is_outrun = not goes_on and _is_outrun(situation, is_new)
    if is_outrun:
        situation = _without_itself(situation)
    failure = situation.absence or situation.journal_failure
    briefing = arrange(situation)
    with suppress(OSError):
        note_outcome(journal, state["harness"], "briefing", failure)
        if capture:
            # For a thread that is resumed, what it was told at first still counts.
            if not (goes_on or _own_copies(situation)):
                Thread.of(journal, session).set_offers(briefing.choice.offers)
            _register(journal, state, hook_pid, goes_on or is_outrun)
        for earlier in behind:
            earlier.wake()
    return as_text(briefing).text


def _own_copies(situation: Situation) -> list[Known]:
    known = [*situation.threads, *(situation.project.threads if situation.project else ())]
    return [one for one in known if one.session == situation.session]


def _is_outrun(situation: Situation, is_new: bool) -> bool:
    """Whether all that is known of it is its first prompt, whose hook ran before this one."""
    return any(
        (is_new or own.is_live)
        and len(open_requests(own.checkpoint)) == 1
        and not ("activity" in own.checkpoint or own.checkpoint["summary"]["progress"])
        for own in _own_copies(situation)[:1]
    )


def _without_itself(situation: Situation) -> Situation:
    project, session = situation.project, situation.session
    if project:
        project = replace(project, threads=[t for t in project.threads if t.session != session])
    threads = [t for t in situation.threads if t.session != session]
    return replace(situation, project=project, threads=threads)


def _register(journal: Journal, state: State, hook_pid: int | None, goes_on: bool) -> None:
    thread = Thread.of(journal, state["session"])
    before = thread.state()
    note_owner(thread, hook_pid)
    if before and goes_on:
        thread.wake()
        return
    thread.report(state)
    if before and before["working"] and not state["working"]:
        Errand(lambda: end_run(journal, state["session"], "partial")).result(0.1)
