"""Codex rollouts: lines of `{timestamp, type, payload}`."""

from heyaira.harness.transcripts.turns import Row, Turns, string

# `response_item` repeats the visible messages among context that Codex injects.
_SILENT = frozenset({"response_item", "compacted", "token_usage_record", "world_state"})
_FINAL_BY_PHASE = {"final_answer": True, "commentary": False}


def recognizes(row: Row) -> bool:
    return row.get("type") in ("session_meta", "event_msg") and isinstance(row.get("payload"), dict)


def read_row(row: Row, turns: Turns) -> bool:
    """False for a row of an unknown type."""
    match row["type"]:
        case "session_meta":
            _read_session(row["payload"], turns)
        case "turn_context":
            turns.folder = string(row["payload"].get("cwd") or "")
            if turn := row["payload"].get("turn_id"):
                turns.begin(string(turn))
        case "event_msg":
            _read_event(row["payload"], row["timestamp"], turns)
        case other:
            return other in _SILENT
    return True


def _read_session(meta: Row, turns: Turns) -> None:
    session = string(meta["id"])
    # Before turns had ids the thread stands in. An old fork repeats its parent's record after its
    # own, so the history that it copied keeps the parent's ids.
    turns.begin(session)
    if not turns.transcript.session:
        turns.transcript.session = session
        turns.transcript.cwd = string(meta.get("cwd") or "") or None


def _read_event(event: Row, at: str, turns: Turns) -> None:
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


def _read_item(item: Row, at: str, turns: Turns) -> None:
    match item["type"]:
        case "UserMessage":
            turns.prompt(_text(item), at)
        case "AgentMessage":
            turns.reply(_text(item), at, final=_FINAL_BY_PHASE.get(item.get("phase", "")))
        case "CommandExecution" | "FileChange" | "McpToolCall":
            turns.work()


def _text(item: Row) -> str:
    return "".join(part["text"] for part in item["content"] if part["type"].lower() == "text")
