"""OpenAI's Responses API, as far as Codex uses it."""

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

LIMIT = {"error": {"type": "usage_limit_reached", "message": "Usage limit reached."}}


def read(body: dict[str, Any]) -> Request:
    prompt, output, context = "", "", [body.get("instructions", "")]
    for item in body["input"]:
        if item.get("type") == "custom_tool_call_output":
            # The first text is Codex's own note on how long the JavaScript ran.
            output = _texts(item["output"])[-1]
        elif item.get("type") == "message" and item["role"] != "assistant":
            context += _texts(item["content"])
            if item["role"] == "user":
                prompt, output = context[-1], ""
    return Request(prompt, "\n".join(context), output, body)


def events(request: Request, steps: Iterable[Step]) -> Iterator[dict[str, Any]]:
    response = {"id": f"resp_{uuid4().hex}"}
    yield {"type": "response.created", "response": response}
    for step in steps:
        yield {"type": "response.output_item.done", "item": _item(step)}
    usage = {"input_tokens": 1000, "output_tokens": 1, "total_tokens": 1001}
    yield {"type": "response.completed", "response": response | {"usage": usage}}


def _texts(content: str | list[dict[str, Any]]) -> list[str]:
    return [content] if isinstance(content, str) else [part.get("text", "") for part in content]


def _item(step: Step) -> dict[str, Any]:
    match step:
        case Say(text) | Progress(text):
            return {
                "type": "message",
                "id": f"msg_{uuid4().hex}",
                "role": "assistant",
                "phase": "final_answer" if isinstance(step, Say) else "commentary",
                "content": [{"type": "output_text", "text": text}],
            }
        case Call(tool, arguments):
            call = f"tools.mcp__{SERVER_NAME}__{tool}({json.dumps(arguments)})"
            return _javascript(
                f"const r = await {call}; text(r.structuredContent ?? r.content[0].text)"
            )
        case Shell(command):
            arguments = {"cmd": command, "login": False, "yield_time_ms": 30_000}
            return _javascript(f"text((await tools.exec_command({json.dumps(arguments)})).output)")
        case Write(path, line):
            patch = f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch"
            return _javascript(f"text(await tools.apply_patch({json.dumps(patch)}))")
        case Plan(items):
            plan = [{"step": item, "status": "pending"} for item in items]
            return _javascript(f"text(await tools.update_plan({{plan: {json.dumps(plan)}}}))")
    raise TypeError(f"{step!r} is not a step.")


def _javascript(source: str) -> dict[str, Any]:
    return {
        "type": "custom_tool_call",
        "call_id": f"call_{uuid4().hex}",
        "name": "exec",
        "input": source,
    }
