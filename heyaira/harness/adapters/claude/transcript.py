"""Claude Code transcripts: one row for each prompt, content block, tool result or notice."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from heyaira.harness.adapters.claude.prompts import typed
from heyaira.harness.adapters.protocol import Json, Transcripts
from heyaira.harness.adapters.turns import Turns, string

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
# Claude Code names a project's folder after its path, and shortens a name longer than this.
_LONGEST_NAME = 200


class ClaudeTranscripts(Transcripts):
    def candidates(self, home: Path, trees: Sequence[Path]) -> Iterator[Path]:
        names = tuple(_plain(str(tree)[:_LONGEST_NAME]) for tree in trees)
        for folder in home.glob("projects/*"):
            if _plain(folder.name).startswith(names):
                yield from folder.glob("*.jsonl")

    def recognizes(self, row: Json) -> bool:
        return "sessionId" in row and "type" in row

    def read_row(self, row: Json, turns: Turns) -> bool:
        kind = row["type"]
        if kind not in ("user", "assistant", "attachment"):
            return kind in _SILENT
        # A sidechain is a subagent's conversation, which the user does not see.
        if row.get("isSidechain") or turns.has_met(row.get("uuid")):
            return True
        turns.introduce(row["sessionId"], row.get("cwd"), row.get("timestamp"))
        if kind == "user":
            _read_user(row, turns)
        elif kind == "assistant":
            _read_assistant(row, turns)
        else:
            _read_attachment(row, turns)
        return True


def _plain(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", path)


def _read_user(row: Json, turns: Turns) -> None:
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


def _read_assistant(row: Json, turns: Turns) -> None:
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


def _read_attachment(row: Json, turns: Turns) -> None:
    """A prompt typed while the agent works reaches it as an attachment."""
    attachment = row["attachment"]
    if attachment["type"] == "queued_command" and not attachment.get("isMeta"):
        turns.prompt(typed(_texts(_blocks(attachment["prompt"]))), row["timestamp"])


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _texts(blocks: list[Json]) -> list[str]:
    return [string(block["text"]) for block in blocks if block["type"] == "text"]
