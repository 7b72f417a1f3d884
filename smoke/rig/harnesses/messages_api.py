"""Anthropic's Messages API, as far as Claude Code uses it."""

import json
from collections.abc import Iterable, Iterator
from typing import Any
from uuid import uuid4

from smoke.rig.harnesses.script import (
    SERVER_NAME,
    Call,
    Plan,
    Progress,
    Request,
    Say,
    Shell,
    Step,
    Write,
)

LIMIT = {"type": "error", "error": {"type": "rate_limit_error", "message": "Usage limit reached."}}


def read(body: dict[str, Any]) -> Request:
    prompt, output, context = "", "", [_text(body.get("system", ""))]
    for message in body["messages"]:
        if message["role"] == "assistant":
            continue
        for block in _blocks(message["content"]):
            if block["type"] == "tool_result":
                output = _text(block["content"]).partition("<system-reminder>")[0].rstrip()
            elif block["type"] == "text":
                context.append(block["text"])
                if message["role"] == "user" and not block["text"].startswith("<system-reminder>"):
                    prompt, output = block["text"], ""
    return Request(prompt, "\n".join(context), output, body)


def events(request: Request, steps: Iterable[Step]) -> Iterator[dict[str, Any]]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    yield {
        "type": "message_start",
        "message": {
            "id": f"msg_{uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": [],
            "stop_reason": None,
            "usage": usage,
        },
    }
    stop_reason = "end_turn"
    for index, (block, delta) in enumerate(each for step in steps for each in _blocks_of(step)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
        if block["type"] == "tool_use":
            stop_reason = "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}
    yield {"type": "message_stop"}


def _blocks(content: str | list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(content: str | list[dict[str, Any]]) -> str:
    return "\n".join(block.get("text", "") for block in _blocks(content))


def _blocks_of(step: Step) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each content block as it starts, and the one delta that fills it."""
    match step:
        case Say(text) | Progress(text):
            return [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})]
        case Call(tool, arguments):
            return [_tool_use(f"mcp__{SERVER_NAME}__{tool}", arguments)]
        case Shell(command):
            return [_tool_use("Bash", {"command": command})]
        case Write(path, line):
            return [_tool_use("Write", {"file_path": str(path), "content": f"{line}\n"})]
        case Plan(items):
            return [_tool_use("TaskCreate", {"subject": i, "description": i}) for i in items]
    raise TypeError(f"{step!r} is not a step.")


def _tool_use(name: str, arguments: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    return (
        {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": name, "input": {}},
        {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
    )
