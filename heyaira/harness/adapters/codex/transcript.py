"""Codex rollouts: lines of `{timestamp, type, payload}`, or until September 2025 bare items."""

import glob
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from heyaira.harness.adapters.codex import scripts, tools
from heyaira.harness.adapters.codex.opening import is_subagent, opening_of
from heyaira.harness.adapters.codex.prompts import read_prompt
from heyaira.harness.adapters.files import Json, json_object
from heyaira.harness.adapters.protocol import Event, Transcripts
from heyaira.harness.adapters.turns import string, words_id
from heyaira.harness.adapters.work import INTERRUPTED, Outcome, Work, ended, other_call

_SILENT = frozenset({"compacted", "retained_context", "token_usage_record", "world_state"})
_FINAL_BY_PHASE = {"final_answer": True, "commentary": False}
_FOLDER = r"<environment_context>\s*(?:<cwd>|Current working directory: )([^<\n]+)"
_REQUEST = re.compile(rb'"(?:user_message|UserMessage|task_started|turn_started|turn_context)"')


class CodexTranscripts(Transcripts):
    def candidates(self, home: Path, trees: Sequence[Path]) -> Iterator[Path]:
        for name in ("sessions", "archived_sessions"):
            for pattern in ("rollout-*.jsonl", "rollout-*.jsonl.zst"):
                yield from (home / name).rglob(pattern)

    def recognizes(self, row: Json) -> bool:
        is_wrapped = isinstance(row.get("payload"), dict)
        return _opens_bare(row) or (is_wrapped and row.get("type") in ("session_meta", "event_msg"))

    def may_hold_request(self, opening: bytes) -> bool:
        return bool(_REQUEST.search(opening, 0, 400))

    def origin(self, path: Path) -> int:
        return opening_of(path).origin

    def taken_back(self, path: Path) -> list[tuple[Path, int]]:
        opening = opening_of(path)
        if not opening.base:
            return []
        is_filed_by_day = path.parent.name.isdigit()
        pattern = f"{'../../../*/*/*/' * is_filed_by_day}rollout-*{glob.escape(opening.session)}*"
        files = sorted(path.parent.glob(pattern), key=lambda file: file.name)
        base = next((file for file in files if f"{opening.base}.jsonl" in file.name), None)
        between = [(file, 0) for file in files if base and base.name < file.name < path.name]
        return [(base, opening.base_offset), *between] if base else []

    def read_row(self, row: Json, work: Work) -> bool:
        if _opens_bare(row) or ("bare" in work.notes and "payload" not in row):
            _read_bare(row, work)
            return True
        match row["type"]:
            case "session_meta":
                _read_session(row["payload"], work)
            case "turn_context":
                work.folder = string(row["payload"].get("cwd") or "")
                if turn := row["payload"].get("turn_id"):
                    work.begin(string(turn))
            case "event_msg":
                _read_event(row["payload"], work)
            case "response_item":
                _read_tool_row(row["payload"], work)
            case other:
                return other in _SILENT
        return True

    def read_tool(self, event: Event, work: Work) -> None:
        """A hook gets a command's output, but not its status."""
        if event.tool in tools.POLLS:
            return
        call, name = tools.call_of(event.tool, event.arguments), event.call
        if call.action == "plan" and name.startswith("exec-"):
            name = tools.plan_name(call, work)
        text = event.result if isinstance(event.result, str) else ""
        work.start(name, call)
        if call.action == "run":
            work.finish(name, ended(text, None))
        elif not text:
            is_error = isinstance(event.result, dict) and event.result.get("isError")
            work.finish(name, Outcome("failed" if is_error else "done", text))
        else:
            tools.read_output(name, text, work)


def _read_session(meta: Json, work: Work) -> None:
    # Before turns had ids the thread stands in. An old fork repeats its parent's record after its
    # own, so the history that it copied keeps the parent's ids.
    work.begin(string(meta["id"]))
    work.notes["thread"] = work.turn
    if not work.began:
        work.session, work.is_subagent = work.turn, is_subagent(meta)
        work.introduce(meta.get("cwd"))
    if meta.get("history_mode") == "paginated":
        work.notes["lists commands"] = "yes"


def _opens_bare(row: Json) -> bool:
    return {"id", "timestamp"} <= row.keys() <= {"id", "timestamp", "instructions", "git"}


def _read_bare(row: Json, work: Work) -> None:
    """Such a rollout has only what the model is sent, and no time but that of its start."""
    work.at = work.at or work.began
    if _opens_bare(row):
        work.notes["bare"] = "yes"
        _read_session(row, work)
    elif "record_type" in row or row["type"] != "message":
        _read_tool_row(row, work)
    elif row["role"] == "assistant":
        work.reply("".join(_texts(row["content"])), final=None)
    elif row["role"] == "user":
        text = "".join(_texts(row["content"]))
        if folder := re.match(_FOLDER, text):
            work.introduce(folder[1])
        work.begin(f"{work.session} {work.position}")
        read_prompt(text, work)


def _read_event(event: Json, work: Work) -> None:
    match event["type"]:
        case "task_started" | "turn_started" if event.get("turn_id"):
            work.begin(string(event["turn_id"]))
        case "user_message":
            _read_request(string(event["message"]), work)
        case "thread_goal_updated":
            _read_goal(event, work)
        case "agent_message":
            work.reply(string(event["message"]), final=_FINAL_BY_PHASE.get(event.get("phase", "")))
        case "item_completed":
            _read_item(event["item"], work)
        case "exec_command_end" | "patch_apply_end":
            scripts.read_end(string(event["call_id"]), event, work)
        case "task_complete" | "turn_complete" if not event.get("error"):
            work.end("complete")
        case "task_complete" | "turn_complete" | "error":
            error = event.get("error") or event
            work.stop("failed", str(error.get("message", "") if isinstance(error, dict) else error))
        case "turn_aborted":
            reason = event.get("reason", "interrupted")
            work.stop("interrupted", INTERRUPTED if reason == "interrupted" else f"Ended: {reason}")
        case "thread_rolled_back" if event["num_turns"] > 0:
            if undone := list(work.requests)[-event["num_turns"] :]:
                work.rewind(min(work.requests.pop(turn) for turn in undone))


def _read_item(item: Json, work: Work) -> None:
    match item["type"]:
        case "UserMessage":
            _read_request("".join(_texts(item["content"])), work)
        case "AgentMessage":
            # A question that does not wait for its answer is filed as final.
            final = not item.get("questions") and _FINAL_BY_PHASE.get(item.get("phase", ""))
            work.reply("".join(_texts(item["content"])), final=final)
        case "Plan":
            work.propose(string(item["text"]))
        case "CommandExecution" | "FileChange":
            scripts.read_end(string(item["id"]), item, work)
        case "McpToolCall":
            tool = f"mcp__{item['server']}__{item['tool']}"
            work.start(string(item["id"]), other_call("use", tool, item.get("arguments") or {}))
            work.finish(item["id"], Outcome("failed" if item.get("status") == "failed" else "done"))


def _read_request(text: str, work: Work) -> None:
    has_own_turn = work.turn != work.notes.get("thread", "")
    work.requests.setdefault(work.turn if has_own_turn else str(work.position), work.position)
    read_prompt(text, work)


def _read_goal(event: Json, work: Work) -> None:
    """A goal starts turns with no prompt. One that is set outside a turn is the user's."""
    objective = string(event["goal"]["objective"])
    name = words_id(work.harness, "goal", "user", objective)
    if work.notes.get("goal") != name and not event.get("turnId"):
        work.prompt(objective)
    work.notes["goal"] = name


def _read_tool_row(item: Json, work: Work) -> None:
    """Of the rows that the model is sent. Its messages are repeats, among injected context."""
    match item.get("type"), item.get("name"):
        case "custom_tool_call", "exec":
            work.links[f"script {item['call_id']}"] = ""
            scripts.read_script(string(item["call_id"]), string(item["input"]), work)
        case "function_call" | "custom_tool_call" | "local_shell_call", tool:
            name, tool = string(item["call_id"]), string(tool or "local_shell")
            arguments = json_object(string(item.get("arguments") or "").encode())
            given = arguments or item.get("action") or item.get("input") or {}
            if tool not in tools.POLLS:
                work.start(name, tools.call_of(tool, given))
            elif process := work.links.get(f"process {given.get('session_id')}"):
                work.links[f"poll {name}"] = process
        case "function_call_output" | "custom_tool_call_output", _ if "call_id" in item:
            name, texts = string(item["call_id"]), _texts(item["output"])
            if f"script {name}" in work.links:
                scripts.read_script_output(name, texts, work)
            else:
                tools.read_output(name, "\n".join(texts), work)


def _texts(content: str | list[Json]) -> list[str]:
    if isinstance(content, str):
        return [string(content)]
    return [string(part["text"]) for part in content if part["type"].lower().endswith("text")]
