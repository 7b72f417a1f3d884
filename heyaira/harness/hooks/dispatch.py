"""What a hook does while its harness waits. Whatever can wait is left to worker.py."""

import json
import time
from contextlib import suppress
from typing import NamedTuple

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import Role, Status
from heyaira.harness.adapters.protocol import Adapter, Event, Json, json_object
from heyaira.harness.hooks.health import note_capture_is_off, note_run, noting
from heyaira.harness.hooks.threads import State, Thread, file_size
from heyaira.journal.connection import Connection, destination_of, load_connection
from heyaira.journal.place import Journal
from heyaira.journal.writing import end_run, write


class Call(NamedTuple):
    harness: Adapter
    event: Event
    journal: Journal
    connection: Connection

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


def handle(harness: Adapter, sent: bytes) -> Json | None:
    """What to tell the harness, if anything. It never raises: failures are kept for `doctor`."""
    with suppress(Exception):
        event = harness.event(json_object(sent) or {})
        journal = Journal(event.folder or ".")
        if event.began_in and (own := Journal(event.began_in)).repository != journal.repository:
            journal = own
        if connection := load_connection(journal):
            return _attempt(Call(harness, event, journal, connection))
    return None


def _attempt(call: Call) -> Json | None:
    event = call.event
    with suppress(OSError):  # a full disk must not cost the thread its briefing
        note_run(call.journal, call.harness.name)
        if not call.connection["capture"]:
            note_capture_is_off(call.journal)
    with noting(call.journal, call.harness.name, event.name if event.kind else "input"):
        if not event.name:
            raise HeyAiraError("invalid_input", "The input is no JSON object with an event's name.")
        if event.kind and not event.session.strip():
            raise HeyAiraError("invalid_input", "The harness sent no session_id.")
        if event.kind == "start":
            return _start(call)
        if event.kind == "before_tool":
            return _name_the_thread(call)
        if call.connection["capture"]:
            _capture(call)
    return None


def _start(call: Call) -> Json | None:
    from heyaira.harness.hooks.start import begin_thread  # far more than a prompt needs

    if call.event.of_subagent:
        return None
    state = call.state(working=False, worked_at=0)
    briefing = begin_thread(call.journal, call.connection, state, goes_on=call.event.compacted)
    return call.harness.output(call.event, briefing=briefing)


def _name_the_thread(call: Call) -> Json | None:
    """For a harness that tells a server nothing of its thread. It grants no permission."""
    event, given = call.event, call.event.arguments
    takes_it = event.own_tool in ("context_probe", "work_start") and isinstance(given, dict)
    if takes_it and not given.get("session_ref"):
        return call.harness.output(event, arguments=given | {"session_ref": event.session})
    return None


def _capture(call: Call) -> None:
    match call.event.kind:
        case "prompt":
            try:
                _store(call, "user")
            finally:
                _report(call, working=True)
        case "answer":
            try:
                _store(call, "assistant")
            finally:
                _end_turn(call, "complete")
        case "tool":
            _tool_used(call)
        case "failure":
            _end_turn(call, "failed")
        case "interrupt":
            _end_turn(call, "partial")
        case "end" if (state := call.thread.state()) and state["working"]:
            _end_turn(call, "partial")
        case "compaction" | "end":
            call.thread.wake()


def _tool_used(call: Call) -> None:
    if call.event.own_tool == "work_start":
        _link_receipt(call)
    _report(call, working=True)


def _link_receipt(call: Call) -> None:
    result = call.event.result
    with suppress(ValueError, LookupError, TypeError):  # the call was refused
        result = json.loads(result) if isinstance(result, str) else result["structuredContent"]
        if result["project"] == call.connection["project"]:
            call.thread.link_receipt(destination_of(call.connection), result["receipt"]["id"])


def _end_turn(call: Call, status: Status) -> None:
    _report(call, working=False)
    if not call.event.of_subagent:
        end_run(call.journal, call.event.session, status)


def _report(call: Call, *, working: bool) -> None:
    thread = call.thread
    if not call.event.of_subagent:
        thread.report(call.state(working=working, worked_at=time.time()))
    elif state := thread.state():  # a subagent changes files, but its turns are not the thread's
        thread.report({**state, "worked_at": time.time()})


def _store(call: Call, role: Role) -> None:
    from heyaira.harness.adapters.turns import hook_message

    harness, event = call.harness.name, call.event
    if not event.text.strip() or event.of_subagent:
        return
    if event.turn:
        write(call.journal, [hook_message(harness, event.session, event.turn, role, event.text)])
    elif not file_size(event.transcript):
        from heyaira.harness.transcripts.unnamed_turns import store_unnamed

        store_unnamed(call.journal, harness, event.session, role, event.text)
