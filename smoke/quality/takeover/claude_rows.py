"""The events in a Claude Code transcript."""

import re
from collections.abc import Iterator

from smoke.quality.takeover.events import Answer, Call, Event, Plan, Prompt, Reply, Result, Row

_EDITORS = {"Edit", "MultiEdit", "Write", "NotebookEdit"}
_REMINDER = re.compile(r"<system-reminder>.*?</system-reminder>", re.DOTALL)
_SLASH_COMMAND = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)
_NOT_TYPED = re.compile(r"<[a-z]+[-_][a-z_-]+[ >]|\[Request interrupted")
_REFUSAL = "The user doesn't want to proceed"


class ClaudeRows:
    def __init__(self) -> None:
        self._calls: dict[str, Call] = {}
        self._open_tasks: dict[str, str] = {}
        self._queued: list[str] = []

    def events(self, row: Row) -> Iterator[Event]:
        if any(row.get(mark) for mark in ("isSidechain", "isMeta", "isCompactSummary")):
            return
        if row.get("type") == "queue-operation":
            yield from self._queue(row)
        elif row.get("type") == "assistant":
            yield from self._assistant(row["message"]["content"])
        elif row.get("type") == "user":
            content = row["message"]["content"]
            yield from _prompt(_text(content))
            for block in _blocks(content, "tool_result"):
                if call := self._calls.get(block["tool_use_id"]):
                    yield from self._result(call, block, row.get("toolUseResult"))

    def _queue(self, row: Row) -> Iterator[Event]:
        """A prompt that is dequeued gets a row of its own. One that is removed joins the turn."""
        if row["operation"] == "enqueue":
            self._queued.append(_text(row.get("content", "")))
        elif self._queued:
            text = self._queued.pop(0)
            if row["operation"] == "remove":
                yield from _prompt(text)

    def _assistant(self, content: str | list[Row]) -> Iterator[Event]:
        if text := _text(content).strip():
            yield Reply(text)
        for block in _blocks(content, "tool_use"):
            tool, arguments = block["name"], block["input"]
            path = arguments.get("file_path") or arguments.get("notebook_path")
            self._calls[block["id"]] = call = Call(
                tool,
                arguments,
                command=arguments.get("command", "") if tool == "Bash" else "",
                edits=[path] if tool in _EDITORS and path else [],
            )
            yield call

    def _result(self, call: Call, block: Row, details: object) -> Iterator[Event]:
        output = _text(block.get("content", ""))
        details = details if isinstance(details, dict) else {}
        refused = output.startswith(_REFUSAL)
        no_end = refused or details.get("interrupted") or details.get("backgroundTaskId")
        yield Result(call, output, None if no_end else not block.get("is_error"))
        if refused and (words := output.partition("the user said:\n")[2].strip()):
            yield Answer(words)
        if block.get("is_error"):
            return
        yield from map(Answer, details.get("answers", {}).values())
        if call.tool == "TodoWrite":
            todos = call.arguments["todos"]
            yield Plan([todo["content"] for todo in todos if todo["status"] != "completed"])
        elif call.tool in ("TaskCreate", "TaskUpdate"):
            task = str(call.arguments.get("taskId") or re.findall(r"#(\w+)", output)[0])
            if "subject" in call.arguments:
                self._open_tasks[task] = call.arguments["subject"]
            if call.arguments.get("status") in ("completed", "deleted"):
                self._open_tasks.pop(task, None)
            yield Plan(list(self._open_tasks.values()))


def _prompt(text: str) -> Iterator[Prompt]:
    text = _REMINDER.sub("", text).strip()
    if text.startswith("<command-"):
        parts = dict(_SLASH_COMMAND.findall(text))
        text = parts.get("args", "").strip() or parts.get("name", "")
    if text and not _NOT_TYPED.match(text):
        yield Prompt(text)


def _blocks(content: str | list[Row], kind: str) -> list[Row]:
    return [] if isinstance(content, str) else [b for b in content if b["type"] == kind]


def _text(content: str | list[Row]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in _blocks(content, "text"))
