"""What a hook does while its harness waits. Whatever can wait is left to worker.py."""

import json
import time
from contextlib import suppress
from typing import NamedTuple, TypeVar

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import Status
from heyaira.harness.adapters import adapter
from heyaira.harness.adapters.files import Json, json_object
from heyaira.harness.adapters.protocol import Adapter, Event
from heyaira.harness.adapters.turns import Record, Turns
from heyaira.harness.hooks.health import capture_was_off, note_capture_is_off, note_run, noting
from heyaira.harness.hooks.shared import must_pass
from heyaira.harness.hooks.whereabouts import journal_of
from heyaira.harness.thread_files import State, Thread
from heyaira.journal.connection import Connection, destination_of, load_connection, reminds
from heyaira.journal.place import Journal
from heyaira.journal.writing import end_run, write

T = TypeVar("T", bound=Turns)

_WRITES = ("task_create", "task_update", "work_start", "work_finish", "memory_add")


class Call(NamedTuple):
    harness: Adapter
    event: Event
    journal: Journal
    connection: Connection
    # Of the hook's process. They are the same when it does again what the resident left unfinished.
    pid: int
    began: float

    @property
    def thread(self) -> Thread:
        return Thread.of(self.journal, self.event.session)

    def state(self, *, working: bool, worked_at: float) -> State:
        return State(
            harness=self.harness.name,
            session=self.event.session,
            work_tree=str(self.journal.work_tree),
            transcript=self.event.transcript,
            turn=self.event.turn,
            working=working,
            worked_at=worked_at,
        )


def handle(harness_name: str, sent: bytes, pid: int, began: float) -> bytes | None:
    """What the hook is to print, or None if the event is none of its business.

    It never raises: failures are kept for `doctor`.
    """
    with suppress(Exception):
        harness = adapter(harness_name)
        if not harness.has_sent(payload := json_object(sent) or {}):
            return None  # if its own harness is connected, that one's hook takes it
        event = harness.event(payload)
        journal = journal_of(event)
        connection = load_connection(journal)
        if connection and not must_pass(journal, harness.name, sent):
            output = _attempt(Call(harness, event, journal, connection, pid, began))
            return f"{json.dumps(output)}\n".encode() if output else b""
    return None


def _attempt(call: Call) -> Json | None:
    event, advice = call.event, None
    with suppress(OSError):  # a full disk must not cost the thread its briefing
        note_run(call.journal, call.harness.name)
        if not call.connection["capture"]:
            note_capture_is_off(call.journal)
    told = None
    if event.needs_briefing and event.session.strip():
        with noting(call.journal, call.harness.name, "start"):  # the prompt is captured regardless
            told = _start(call)
    with noting(call.journal, call.harness.name, event.name if event.kind else "input"):
        if not event.name:
            raise HeyAiraError("invalid_input", "The input is no JSON object with an event's name.")
        if event.kind == "load":
            return call.harness.output(event)
        if event.kind and not event.session.strip():
            raise HeyAiraError("invalid_input", "The harness sent no session_id.")
        if event.kind == "start":
            return _start(call)
        if event.kind == "before_tool":
            return _name_the_thread(call)
        advice = _advice(call)
        if call.connection["capture"]:
            _capture(call, goes_on=bool(advice))
        elif event.kind == "tool" and event.own_tool in _WRITES:
            from heyaira.harness.errand import Errand
            from heyaira.harness.server_part import ask_again

            # Without capture there is no worker to do this.
            Errand(lambda: ask_again(call.journal, 1)).result(1)
    return call.harness.output(event, text=advice) if advice else told


def _start(call: Call) -> Json | None:
    from heyaira.harness.hooks.start import begin_thread  # far more than a prompt needs

    if call.event.of_subagent:
        return None
    state = call.state(working=False, worked_at=0)
    if call.event.kind == "start" and call.event.text:  # its prompt's hook runs at the same time
        state = call.state(working=True, worked_at=time.time())
        state["asked_at"] = call.event.position
    briefing = begin_thread(
        call.journal, call.connection, state, call.pid, goes_on=call.event.compacted
    )
    return call.harness.output(call.event, text=briefing)


def _name_the_thread(call: Call) -> Json | None:
    """For a harness that tells a server nothing of its thread. It grants no permission."""
    event, given = call.event, call.event.arguments
    if event.own_tool in ("context_probe", "work_start") and not given.get("session_ref"):
        return call.harness.output(event, arguments=given | {"session_ref": event.session})
    return None


def _advice(call: Call) -> str | None:
    """What the agent must hear about its handoff. None of this is capture."""
    event, journal, connection = call.event, call.journal, call.connection
    has_written = event.own_tool in ("work_start", "task_update", "work_finish")
    result = _own_result(call) if has_written else None
    may_remind = event.kind == "answer" and not (event.of_subagent or event.was_sent_back)
    if not (result or (may_remind and reminds(connection))):
        return None
    destination, thread = destination_of(connection), Thread.to_read(journal, event.session)
    if not (result or thread.open_work(destination)):
        return None
    with noting(journal, call.harness.name, "handoff"):
        from heyaira.harness.hooks.handoff import Handoff  # more than most hooks need

        handoff = Handoff(journal, call.thread, destination)
        if result:
            return handoff.after_write(event.own_tool, result)
        return handoff.reminder(event.session)
    return None


def _own_result(call: Call) -> Json | None:
    """None if the call was refused, or went to another project."""
    given = call.event.result
    with suppress(ValueError, LookupError, TypeError):
        result: Json = json.loads(given) if isinstance(given, str) else given["structuredContent"]
        if result["project"] == call.connection["project"] and "task" in result:
            return result
    return None


def _capture(call: Call, *, goes_on: bool) -> None:
    match call.event.kind:
        case "prompt":
            try:
                _store_words(call)
            finally:
                _report(call, working=True)
        case "answer":
            try:
                _store_words(call)
            finally:
                if goes_on:
                    _report(call, working=True)
                else:
                    _end_turn(call, "complete")
        case "tool":
            _tool_used(call)
        case "failure" | "interrupt":
            _stop(call)
        case "end" if (state := call.thread.state()) and state["working"]:
            _end_turn(call, "partial")
        case "compaction" | "end":
            call.thread.wake()


def _tool_used(call: Call) -> None:
    from heyaira.harness.adapters.work import FROM_HOOK, Work  # more than a prompt needs

    event, work = call.event, Work(call.harness.name, revision=FROM_HOOK)
    try:
        if event.call:
            work.cwd = str(call.journal.work_tree)
            call.harness.transcripts().read_tool(event, _in_the_turn(work, event))
            _store_tool_use(call, work.take(event.session))
    finally:
        _report(call, working=True)


def _store_tool_use(call: Call, records: list[Record]) -> None:
    if call.event.of_subagent:
        # Only what it changes is the thread's work, at the place where the thread is now.
        state = call.thread.state()
        changes = [r for r in records if r["kind"] == "step" and (r.get("paths") or "commits" in r)]
        end = call.harness.position(state["transcript"]) if state else 0
        records = [{**step, "position": end} for step in changes if state]
    if records:
        write(call.journal, records)


def _end_turn(call: Call, status: Status) -> None:
    _report(call, working=False)
    if call.event.of_subagent:
        return
    try:
        if _is_left_to_transcript(call.event):  # or a short turn would end before it had begun
            from heyaira.harness.hooks.catching_up import CatchUp

            CatchUp(call.journal, call.state(working=False, worked_at=0)).store(call.connection)
    finally:
        end_run(call.journal, call.event.session, status)


def _is_left_to_transcript(event: Event) -> bool:
    """With no turn's id, a hook cannot give a record the id that the transcript will."""
    return not event.turn and event.position > 0


def _report(call: Call, *, working: bool) -> None:
    thread = call.thread
    if not call.event.of_subagent:
        if working and not thread.has_looked_for_owner():  # its start was not seen
            from heyaira.harness.liveness import note_owner

            note_owner(thread, call.pid)
        now, before = call.state(working=working, worked_at=time.time()), thread.state()
        is_asked = call.event.kind == "prompt"
        now["asked_at"] = (
            call.event.position if is_asked or not before else before.get("asked_at", 0)
        )
        thread.report(now)
    elif state := thread.state():  # a subagent changes files, but its turns are not the thread's
        thread.report({**state, "worked_at": time.time()})


def _store_words(call: Call) -> None:
    event = call.event
    if event.of_subagent:
        return
    if event.kind == "prompt" and capture_was_off(call.journal):
        call.thread.note_capture(call.connection["since"], event.position)
    if _is_left_to_transcript(event):
        return
    turns = _in_the_turn(Turns(call.harness.name), event)
    if event.kind == "answer":
        turns.reply(event.text, final=True)
    else:
        call.harness.read_prompt(event.text, turns)
    messages = [record for record in turns.take(event.session) if record["kind"] == "message"]
    if not event.turn:
        from heyaira.harness.transcripts.earlier_copies import store_unnamed

        for message in messages:
            store_unnamed(call.journal, message, call.began)
    elif messages:
        write(call.journal, messages)


def _stop(call: Call) -> None:
    from heyaira.harness.adapters.work import FROM_HOOK, INTERRUPTED, Work

    event, has_failed = call.event, call.event.kind == "failure"
    work = _in_the_turn(Work(call.harness.name, revision=FROM_HOOK), event)
    work.stop("failed" if has_failed else "interrupted", event.text if has_failed else INTERRUPTED)
    try:
        if event.turn and not event.of_subagent:
            write(call.journal, work.take(event.session))
    finally:
        _end_turn(call, "failed" if has_failed else "partial")


def _in_the_turn(turns: T, event: Event) -> T:
    turns.begin(event.turn)
    turns.position = event.position
    return turns
