"""Claude Code transcripts: one row for each prompt, content block, tool result or notice."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from heyaira.harness.adapters.claude import tools
from heyaira.harness.adapters.claude.prompts import formerly_typed, read_prompt, typed
from heyaira.harness.adapters.files import Json
from heyaira.harness.adapters.protocol import Event, Transcripts
from heyaira.harness.adapters.turns import string, words_id
from heyaira.harness.adapters.work import INTERRUPTED, Call, Work, ended

_SILENT = frozenset(
    {
        "agent-name",
        "ai-title",
        "api-request",
        "api-request-blob",
        "api-request-route",
        "api-request-shape",
        "atis-latch",
        "bridge-session",
        "call-started",
        "cost-state",
        "custom-title",
        "file-history-snapshot",
        "last-prompt",
        "mode",
        "permission-mode",
        "pr-link",
        "progress",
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

    def may_hold_request(self, opening: bytes) -> bool:
        return b'"user"' in opening and b'"tool_result"' not in opening

    def read_row(self, row: Json, work: Work) -> bool:
        kind = row["type"]
        if kind == "queue-operation":
            _read_queue(row, work)
            return True
        # A sidechain is a subagent's conversation, which the user does not see.
        if row.get("isSidechain") or row.get("uuid") in work.rows:
            return True
        _follow(row, work)
        if kind not in ("user", "assistant", "attachment"):
            return kind in _SILENT
        work.session = string(row["sessionId"])
        work.introduce(row.get("cwd"))
        if kind == "user":
            _read_user(row, work)
        elif kind == "assistant":
            _read_assistant(row, work)
        elif row["attachment"]["type"] == "queued_command":
            queued = row["attachment"]
            texts = _texts(queued["prompt"])
            _read_delivery(texts, "attachment", work, is_theirs=_is_theirs(queued))
        return True

    def read_tool(self, event: Event, work: Work) -> None:
        tools.read_call(event.call, event.tool, event.arguments, event.folder, work)
        if event.payload.get("error"):
            tools.read_failure(event.call, event.text, event.payload, work)
        else:
            text = event.result if isinstance(event.result, str) else ""
            tools.read_result(event.call, text, event.result, work)


def _plain(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", path)


def _follow(row: Json, work: Work) -> None:
    """Note for each row the last one before it that was said or done, which a prompt follows."""
    if name := string(row.get("uuid") or ""):
        parent = string(row.get("parentUuid") or "")
        is_own = row["type"] == "assistant" or "toolUseResult" in row or "logicalParentUuid" in row
        work.rows[name] = name if is_own else work.rows.get(parent, parent)
        if parent:
            work.notes["rows have parents"] = "yes"


def _note_request(row: Json, work: Work) -> None:
    """A prompt that follows what an earlier one followed has taken its place."""
    if name := row.get("uuid"):
        follows, work.rows[name] = work.rows[name], name
        if follows in work.requests and "rows have parents" in work.notes:
            work.rewind(work.requests[follows])
        work.requests[follows] = work.position


def _read_user(row: Json, work: Work) -> None:
    texts, results = _texts(row["message"]["content"]), _results(row)
    _read_results(row, work)
    if any(text.startswith(_INTERRUPTED) for text in texts):
        work.stop("interrupted", INTERRUPTED)
        return
    hidden = row.get("isMeta") or row.get("isCompactSummary")
    if results:
        work.go_on()
        texts = [text for text in texts if tools.own_words(text)]
    elif row.get("turnPromptId") or not hidden:
        # A fork overwrites `promptId` in the rows that it copies, and leaves `turnPromptId`.
        work.begin(string(row.get("turnPromptId") or row.get("promptId") or row["uuid"]))
    whole = "\n".join(texts)
    work.queued = {place: text for place, text in work.queued.items() if text != whole}
    tools.read_notification(whole, work)
    _read_own_command(whole, row, work)
    if _is_theirs(row):
        if typed(texts).strip() and not results:
            _note_request(row, work)
        read_prompt(texts, work)
    elif row.get("turnPromptId") or row.get("origin"):
        work.disown(formerly_typed(texts))


def _read_results(row: Json, work: Work) -> None:
    for result in _results(row):
        name, text = result["tool_use_id"], "\n".join(_texts(result.get("content") or ""))
        if name not in work.open and f"poll {name}" not in work.links:
            work.early[name] = (work.position, row)
        if result.get("is_error"):
            tools.read_failure(name, text, row, work)
        else:
            tools.read_result(name, text, row.get("toolUseResult"), work)


def _is_theirs(row: Json) -> bool:
    """Whether the person sent it, and not a timer, a hook or another agent."""
    origin = (row.get("origin") or {}).get("kind", "human")
    hidden = row.get("isMeta") or row.get("isCompactSummary")
    return not hidden and origin in ("human", "unclassified")


def _read_own_command(text: str, row: Json, work: Work) -> None:
    """One that the user ran with `!`."""
    if command := re.match(r"(?s)<bash-input>(.*?)</bash-input>", text):
        work.notes["own command"] = string(row["uuid"])
        work.start(row["uuid"], Call("run", "Bash", command[1], "Run by the user"))
    if re.match("<bash-(input|stdout|stderr)>", text) and "<bash-std" in text:
        output = re.sub(r"(?s)<bash-input>.*?</bash-input>|</?bash-std\w+>", "\n", text)
        work.finish(work.notes.get("own command", ""), ended(output, None))


def _read_assistant(row: Json, work: Work) -> None:
    message = row["message"]
    if not work.turn and row.get("requestSessionId", row["sessionId"]) != row["sessionId"]:
        return  # A fork of a compacted thread copied it without its prompt; the parent has both.
    text = "\n".join(_texts(message["content"]))
    if row.get("isApiErrorMessage"):
        work.stop("failed", text)
    elif message.get("model") != "<synthetic>":  # Claude Code's filler, not the model's words
        work.reply(text, final=_FINAL_BY_STOP_REASON.get(message.get("stop_reason")))
        for use in _blocks(message["content"]):
            if use["type"] == "tool_use":
                name, folder = string(use["id"]), string(row.get("cwd") or "")
                tools.read_call(name, string(use["name"]), use["input"], folder, work)
                if early := work.early.pop(name, None):
                    _read_results(early[1], work)


def _read_queue(row: Json, work: Work) -> None:
    """A prompt waits here until it is dequeued to begin a turn, or removed into the open one."""
    text = "\n".join(_texts(row.get("content") or ""))
    if row["operation"] == "enqueue":
        work.queued[work.position] = text
        tools.read_notification(text, work)
    elif row["operation"] == "popAll":  # back into the editor
        work.queued.clear()
    else:
        first = next((at for at, queued in work.queued.items() if text in ("", queued)), -1)
        text = work.queued.pop(first, text)
        if row["operation"] == "remove" and row.get("reason", "absorbed").startswith("absorbed"):
            _read_delivery([text], "queue", work)


def _read_delivery(texts: list[str], source: str, work: Work, *, is_theirs: bool = True) -> None:
    """The queue and an attachment may each tell of one prompt, in either order."""
    tools.read_notification("\n".join(texts), work)
    words = words_id(work.harness, "", "user", typed(texts))
    if not is_theirs:
        work.disown(formerly_typed(texts))
    elif work.count(f"{source} {words}") > work.said[work.turn].get(f"told {words}", 0):
        work.count(f"told {words}")
        read_prompt(texts, work)


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _results(row: Json) -> list[Json]:
    return [block for block in _blocks(row["message"]["content"]) if block["type"] == "tool_result"]


def _texts(content: str | list[Json]) -> list[str]:
    return [string(block["text"]) for block in _blocks(content) if block["type"] == "text"]
