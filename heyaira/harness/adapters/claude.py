"""Claude Code transcripts: one row for each prompt, content block, tool result or notice."""

import re

from heyaira.harness.transcripts.turns import Row, Turns, string

_SILENT = frozenset(
    {
        "agent-name",
        "ai-title",
        "api-request",
        "api-request-blob",
        "api-request-route",
        "api-request-shape",
        "atis-latch",
        "call-started",
        "cost-state",
        "custom-title",
        "file-history-snapshot",
        "last-prompt",
        "mode",
        "permission-mode",
        "pr-link",
        "progress",
        "queue-operation",
        "summary",
        "system",
        "tools-used",
    }
)
_FINAL_BY_STOP_REASON = {"end_turn": True, "stop_sequence": True, "tool_use": False}
_INTERRUPTED = "[Request interrupted by user"
# What Claude Code or an editor writes in the user's name.
_INJECTED = re.compile(
    r"\s*<(command-(name|message)|local-command-\w+|bash-(input|stdout|stderr)|task-notification"
    r"|system-reminder|user-prompt-submit-hook|ide_\w+)>"
)
# A command that goes to the model begins with its message; a local one, with its name.
_COMMAND_WITH_WORDS = re.compile(
    r"<command-message>[^<]*</command-message>\s*<command-name>([^<]+)</command-name>\s*"
    r"<command-args>(.+)</command-args>",
    re.DOTALL,
)


def recognizes(row: Row) -> bool:
    return "sessionId" in row and "type" in row


def read_row(row: Row, turns: Turns) -> bool:
    """False for a row of an unknown type."""
    kind = row["type"]
    if kind not in ("user", "assistant", "attachment"):
        return kind in _SILENT
    # A sidechain is a subagent's conversation, which the user does not see.
    if row.get("isSidechain") or turns.has_met(row.get("uuid")):
        return True
    transcript = turns.transcript
    transcript.session = string(row["sessionId"])
    transcript.cwd = transcript.cwd or string(row.get("cwd") or "") or None
    if kind == "user":
        _read_user(row, turns)
    elif kind == "assistant":
        _read_assistant(row, turns)
    else:
        _read_attachment(row, turns)
    return True


def _read_user(row: Row, turns: Turns) -> None:
    blocks = _blocks(row["message"]["content"])
    texts = _texts(blocks)
    if any(text.startswith(_INTERRUPTED) for text in texts):
        turns.end("partial")
        return
    hidden = row.get("isMeta") or row.get("isCompactSummary")
    if any(block["type"] == "tool_result" for block in blocks):
        turns.work()
    elif row.get("turnPromptId") or not hidden:
        # A fork overwrites `promptId` in the rows that it copies, and leaves `turnPromptId`.
        turns.begin(string(row.get("turnPromptId") or row.get("promptId") or row["uuid"]))
    if not hidden:
        turns.prompt(typed(texts), row["timestamp"])


def _read_assistant(row: Row, turns: Turns) -> None:
    message = row["message"]
    if not turns.turn and row.get("requestSessionId", row["sessionId"]) != row["sessionId"]:
        return  # A fork of a compacted thread copied it without its prompt; the parent has both.
    if row.get("isApiErrorMessage"):
        turns.end("failed")
    elif message.get("model") != "<synthetic>":  # Claude Code's filler, not the model's words
        blocks = _blocks(message["content"])
        final = _FINAL_BY_STOP_REASON.get(message.get("stop_reason"))
        turns.reply("\n".join(_texts(blocks)), row["timestamp"], final=final)
        if any(block["type"] == "tool_use" for block in blocks):
            turns.work()


def _read_attachment(row: Row, turns: Turns) -> None:
    """A prompt typed while the agent works reaches it as an attachment."""
    attachment = row["attachment"]
    if attachment["type"] == "queued_command" and not attachment.get("isMeta"):
        turns.prompt(typed(_texts(_blocks(attachment["prompt"]))), row["timestamp"])


def _blocks(content: str | list[Row]) -> list[Row]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _texts(blocks: list[Row]) -> list[str]:
    return [string(block["text"]) for block in blocks if block["type"] == "text"]


def typed(texts: list[str]) -> str:
    """The user's own words."""
    kept = []
    for text in texts:
        if command := _COMMAND_WITH_WORDS.match(text):
            kept.append(f"{command[1]} {command[2]}")
        elif not _INJECTED.match(text):
            kept.append(text)
    return "\n".join(kept)
