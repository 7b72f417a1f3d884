"""Calls for every tool, made from its schema, so that a new tool is tested or fails loudly."""

import asyncio
import json
import secrets
from concurrent.futures import ThreadPoolExecutor

from heyaira.remote.client import fetch
from heyaira.server import mcp
from tests.support import new_task, remember, start_work

ALL_SCOPES = ("read", "write", "admin")
REPOSITORY = "https://github.com/acme/app"


def _defined_tools():
    with ThreadPoolExecutor(1) as thread:
        tools = thread.submit(asyncio.run, mcp.local_provider.list_tools()).result()
    return {tool.name: tool for tool in tools}


# test_server.py holds these equal to what the running server lists.
TOOLS = _defined_tools()
WRITING = [name for name, tool in TOOLS.items() if not tool.annotations.read_only_hint]
ID_ARGUMENTS = ("task_id", "memory_id", "receipt_id", "item_id", "supersedes")


def schema_of(tool):
    return TOOLS[tool].parameters["properties"]


def seed(client, text="seeded"):
    """Make one record of each kind, and give the values of the arguments that have a form."""
    started = start_work(client, new_task(client, text, next_step=text), session=text)
    entry = remember(client, text, text, task_id=started["task"]["id"])
    return {
        "task_id": started["task"]["id"],
        "expected_version": started["task"]["version"],
        "receipt_id": started["receipt"]["id"],
        **dict.fromkeys(("memory_id", "item_id", "supersedes"), entry),
        **dict.fromkeys(("start_commit", "result_commit"), "abc1234"),
        **dict.fromkeys(("repository", "url"), REPOSITORY),
        "request_id": secrets.token_hex(4),
    }


def valid_calls(tool, seeded):
    """A write with all its arguments; a read with none of its optional ones, and with each."""
    values = {
        name: seeded.get(name) or _example(schema)
        for name, schema in schema_of(tool).items()
        if name != "cursor"
    }
    if tool in WRITING:
        return [values]
    required = {name: values[name] for name in TOOLS[tool].parameters.get("required", ())}
    return [required, *(required | {name: values[name]} for name in values if name not in required)]


def _example(schema):
    if "default" in schema:
        return schema["default"]
    if "enum" in schema:
        return schema["enum"][0]
    return {"string": "words", "boolean": True, "array": ["a.py"]}[schema["type"]]


def rpc(client, method, params=None, revision="2025-06-18"):
    """One request as a handshake revision makes it. What is not ASCII is sent escaped."""
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
    headers = {
        "Authorization": f"Bearer {client.token}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": revision,
    }
    status, text = fetch(client.url, json.dumps(request).encode(), headers, 60)
    assert status == 200, text
    return json.loads(text)["result"]


def reply_text(client, tool, arguments, **more):
    """The text that a model would read, whether result or error."""
    result = rpc(client, "tools/call", {"name": tool, "arguments": arguments, **more})
    return result["content"][0]["text"]


def reply(client, tool, arguments, **more):
    return json.loads(reply_text(client, tool, arguments, **more))
