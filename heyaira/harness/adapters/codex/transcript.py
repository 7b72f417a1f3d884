"""Codex rollouts: lines of `{timestamp, type, payload}`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from heyaira.harness.adapters.protocol import Json, Transcripts
from heyaira.harness.adapters.turns import Turns, string

# `response_item` repeats the visible messages among context that Codex injects.
_SILENT = frozenset({"response_item", "compacted", "token_usage_record", "world_state"})
_FINAL_BY_PHASE = {"final_answer": True, "commentary": False}


class CodexTranscripts(Transcripts):
    def candidates(self, home: Path, trees: Sequence[Path]) -> Iterator[Path]:
        for name in ("sessions", "archived_sessions"):
            yield from (home / name).rglob("rollout-*.jsonl")

    def recognizes(self, row: Json) -> bool:
        kind = row.get("type")
        return kind in ("session_meta", "event_msg") and isinstance(row.get("payload"), dict)

    def read_row(self, row: Json, turns: Turns) -> bool:
        match row["type"]:
            case "session_meta":
                _read_session(row["payload"], row.get("timestamp"), turns)
            case "turn_context":
                turns.folder = string(row["payload"].get("cwd") or "")
                if turn := row["payload"].get("turn_id"):
                    turns.begin(string(turn))
            case "event_msg":
                _read_event(row["payload"], row["timestamp"], turns)
            case other:
                return other in _SILENT
        return True


def _read_session(meta: Json, at: str | None, turns: Turns) -> None:
    turns.introduce(meta["id"], meta.get("cwd"), at)
    # Before turns had ids the thread stands in. An old fork repeats its parent's record after its
    # own, so the history that it copied keeps the parent's ids.
    turns.begin(string(meta["id"]))


def _read_event(event: Json, at: str, turns: Turns) -> None:
    match event["type"]:
        case "task_started" | "turn_started" if event.get("turn_id"):
            turns.begin(string(event["turn_id"]))
        case "user_message":
            turns.prompt(string(event["message"]), at)
        case "agent_message":
            final = _FINAL_BY_PHASE.get(event.get("phase", ""))
            turns.reply(string(event["message"]), at, final=final)
        case "item_completed":
            _read_item(event["item"], at, turns)
        case "exec_command_end" | "patch_apply_end" | "mcp_tool_call_end":
            turns.work()
        case "task_complete" | "turn_complete":
            turns.end("failed" if event.get("error") else "complete")
        case "error":
            turns.end("failed")
        case "turn_aborted":
            turns.end("partial")


def _read_item(item: Json, at: str, turns: Turns) -> None:
    match item["type"]:
        case "UserMessage":
            turns.prompt(_text(item), at)
        case "AgentMessage":
            turns.reply(_text(item), at, final=_FINAL_BY_PHASE.get(item.get("phase", "")))
        case "CommandExecution" | "FileChange" | "McpToolCall":
            turns.work()


def _text(item: Json) -> str:
    return "".join(part["text"] for part in item["content"] if part["type"].lower() == "text")
