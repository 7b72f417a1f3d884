"""The events in a Codex rollout."""

import json
import re
from collections.abc import Iterator

from smoke.quality.takeover.events import Call, Event, Plan, Prompt, Reply, Result, Row

_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_EXITED = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\d+)$", re.MULTILINE)


class CodexRows:
    """A call's end may be written twice, as an event and as its output. The first one counts."""

    def __init__(self) -> None:
        self._unfinished: dict[str, Call] = {}
        self._processes: dict[str, str] = {}  # the id of the call that started each
        self._polls: dict[str, str] = {}  # the process that each `write_stdin` waits for
        self._printed: dict[str, str] = {}

    def events(self, row: Row) -> Iterator[Event]:
        item = row.get("payload", {})
        match item.get("type"):
            case "user_message":
                yield Prompt(item["message"].rpartition("## My request for Codex:")[2].strip())
            case "agent_message":
                yield Reply(item["message"])
            case "function_call":
                yield from self._begin(item, json.loads(item["arguments"]))
            case "custom_tool_call":
                yield from self._begin(item, {"input": item["input"]})
            case "exec_command_end":
                output = item["aggregated_output"]
                yield from self._end(item["call_id"], output, item["exit_code"] == 0)
            case "patch_apply_end":
                output = item["stdout"] + item["stderr"]
                yield from self._end(item["call_id"], output, item["success"])
            case "function_call_output" | "custom_tool_call_output":
                yield from self._output(item["call_id"], str(item["output"]))

    def _begin(self, item: Row, arguments: Row) -> Iterator[Event]:
        tool = item["name"]
        if tool == "write_stdin":
            self._polls[item["call_id"]] = str(arguments["session_id"])
            return
        self._unfinished[item["call_id"]] = call = Call(
            tool,
            arguments,
            command=arguments.get("cmd") or arguments.get("command", ""),
            edits=_PATCHED.findall(arguments["input"]) if tool == "apply_patch" else [],
        )
        yield call

    def _output(self, call_id: str, output: str) -> Iterator[Event]:
        call_id = self._processes.get(self._polls.get(call_id, ""), call_id)
        if not (call := self._unfinished.get(call_id)):
            return
        header, _, printed = output.partition("\nOutput:\n")
        self._printed[call_id] = printed = self._printed.get(call_id, "") + printed
        if running := _RUNNING.search(header):
            self._processes[running[1]] = call_id
        elif exited := _EXITED.search(header):
            yield from self._end(call_id, printed, exited[1] == "0")
        elif call.command:
            yield from self._end(call_id, output, None)
        else:
            yield from self._end(call_id, output, not call.edits or "Success. Updated" in output)

    def _end(self, call_id: str, output: str, succeeded: bool | None) -> Iterator[Event]:
        if not (call := self._unfinished.pop(call_id, None)):
            return
        yield Result(call, output, succeeded)
        if call.tool == "update_plan":
            plan = call.arguments["plan"]
            yield Plan([item["step"] for item in plan if item["status"] != "completed"])
