"""What a hook does while its harness waits. Whatever can wait is left to hook_worker.py."""

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import Role, Status
from heyaira.harness.hooks.events import TOOL_PREFIX, note_capture_is_off, note_outcome, note_run
from heyaira.harness.hooks.threads import State, Thread, file_size
from heyaira.journal.connection import Connection, destination_of, load_connection
from heyaira.journal.place import Journal
from heyaira.journal.writing import end_run, record_tool_use, write

Payload = dict[str, Any]


class Call(NamedTuple):
    harness: str
    payload: Payload
    journal: Journal
    connection: Connection

    def text(self, key: str) -> str:
        value = self.payload.get(key)
        return value if isinstance(value, str) else ""

    @property
    def session(self) -> str:
        if not self.text("session_id").strip():
            raise HeyAiraError("invalid_input", "The harness sent no session_id.")
        return self.text("session_id")

    @property
    def turn(self) -> str:
        return self.text("turn_id") or self.text("prompt_id")

    @property
    def thread(self) -> Thread:
        return Thread.of(self.journal, self.session)

    def state(self, *, working: bool, worked_at: float) -> State:
        return State(
            harness=self.harness,
            session=self.session,
            work_tree=str(self.journal.work_tree),
            transcript=self.text("transcript_path"),
            turn=self.turn,
            working=working,
            worked_at=worked_at,
        )


def handle(harness: str, sent: bytes) -> Payload | None:
    """What to tell the harness, if anything. It never raises: failures are kept for `doctor`."""
    with suppress(Exception):
        payload = _parse(sent)
        journal = _journal(harness, payload)
        if connection := load_connection(journal):
            return _attempt(Call(harness, payload, journal, connection))
    return None


def _parse(sent: bytes) -> Payload:
    try:
        payload = json.loads(sent.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return payload if isinstance(payload, dict) else {}


def _journal(harness: str, payload: Payload) -> Journal:
    here = Journal(payload.get("cwd") or ".")
    # Claude Code's `cwd` follows its shell. A thread stays with the repository that it began in.
    if harness == "claude" and (began := os.environ.get("CLAUDE_PROJECT_DIR")):
        own = Journal(began)
        return here if here.repository == own.repository else own
    return here


def _attempt(call: Call) -> Payload | None:
    event = call.text("hook_event_name")
    output, error = None, None
    with suppress(OSError):  # a full disk must not cost the thread its briefing
        note_run(call.journal, call.harness)
        if not call.connection["capture"]:
            note_capture_is_off(call.journal)
    try:
        if not event:
            raise HeyAiraError("invalid_input", "The input is no JSON object with an event's name.")
        if event in _ANSWERS:
            output = _ANSWERS[event](call)
        elif event in _CAPTURES and call.connection["capture"]:
            _CAPTURES[event](call)
    except Exception as failure:
        error = str(failure) or type(failure).__name__
    with suppress(OSError):
        work = event if event in _ANSWERS or event in _CAPTURES else "input"
        note_outcome(call.journal, call.harness, work, error)
    return output and {"hookEventName": event, **output}


def _start(call: Call) -> Payload | None:
    from heyaira.harness.hooks.start import begin_thread  # far more than a prompt needs

    if call.text("agent_id"):
        return None
    state = call.state(working=False, worked_at=0)
    goes_on = call.text("source") == "compact"
    briefing = begin_thread(call.journal, call.connection, state, goes_on=goes_on)
    return {"additionalContext": briefing}


def _name_the_thread(call: Call) -> Payload | None:
    """Claude Code tells a server nothing of its thread. The user's permissions stay as they are."""
    given = call.payload.get("tool_input")
    tools = (f"{TOOL_PREFIX}context_probe", f"{TOOL_PREFIX}work_start")
    if call.text("tool_name") in tools and isinstance(given, dict) and not given.get("session_ref"):
        return {"updatedInput": given | {"session_ref": call.session}}
    return None


def _prompt(call: Call) -> None:
    prompt = call.text("prompt")
    if call.harness == "claude" and prompt.lstrip().startswith("<"):
        from heyaira.harness.adapters.claude import typed

        prompt = typed([prompt])
    try:
        _store(call, "user", prompt)
    finally:
        _report(call, working=True)


def _answer(call: Call) -> None:
    try:
        _store(call, "assistant", call.text("last_assistant_message"))
    finally:
        _end_turn(call, "complete")


def _tool_used(call: Call) -> None:
    tool, given = call.text("tool_name"), call.payload.get("tool_input")
    if tool == f"{TOOL_PREFIX}work_start":
        _link_receipt(call)
    _report(call, working=True)
    about = (given.get("file_path") or given.get("command")) if isinstance(given, dict) else ""
    record_tool_use(call.journal, call.session, tool, about if isinstance(about, str) else "")


def _link_receipt(call: Call) -> None:
    # Codex passes on the whole MCP result, and Claude Code its text.
    result: Any = call.payload.get("tool_response")
    with suppress(ValueError, LookupError, TypeError):  # the call was refused
        result = json.loads(result) if isinstance(result, str) else result["structuredContent"]
        if result["project"] == call.connection["project"]:
            call.thread.link_receipt(destination_of(call.connection), result["receipt"]["id"])


def _session_ended(call: Call) -> None:
    state = call.thread.state()
    if state and state["working"]:
        _end_turn(call, "partial")
    else:
        call.thread.wake()


def _end_turn(call: Call, status: Status) -> None:
    _report(call, working=False)
    if not call.text("agent_id"):
        end_run(call.journal, call.session, status)


def _report(call: Call, *, working: bool) -> None:
    thread = call.thread
    if not call.text("agent_id"):
        thread.report(call.state(working=working, worked_at=time.time()))
    elif state := thread.state():  # a subagent changes files, but its turns are not the thread's
        thread.report({**state, "worked_at": time.time()})


def _store(call: Call, role: Role, text: str) -> None:
    from heyaira.harness.transcripts.turns import hook_message

    if not text.strip() or call.text("agent_id"):
        return
    if call.turn:
        write(call.journal, [hook_message(call.harness, call.session, call.turn, role, text)])
    elif not file_size(call.text("transcript_path")):
        from heyaira.harness.transcripts.unnamed_turns import store_unnamed

        store_unnamed(call.journal, call.harness, call.session, role, text)


_ANSWERS: dict[str, Callable[[Call], Payload | None]] = {
    "SessionStart": _start,
    "PreToolUse": _name_the_thread,
}
_CAPTURES: dict[str, Callable[[Call], None]] = {
    "UserPromptSubmit": _prompt,
    "PostToolUse": _tool_used,
    "Stop": _answer,
    "StopFailure": lambda call: _end_turn(call, "failed"),
    "Interrupt": lambda call: _end_turn(call, "partial"),
    "PreCompact": lambda call: call.thread.wake(),
    "SessionEnd": _session_ended,
}
