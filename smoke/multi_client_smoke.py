"""Two independent MCP clients share one project: `python -m smoke.multi_client_smoke`.

It starts a throw-away server, or tests HEYAIRA_URL with HEYAIRA_TOKEN. In a real project it leaves
one finished task, and one note that replaces the note of the run before.
"""

import asyncio
import json
import os
import secrets
import ssl
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client

from heyaira.continuity.errors import HeyAiraError
from heyaira.remote.client import LOOPBACK_HOSTS, Client, client_from_environment
from smoke.rig.servers import throwaway_server

TOOLS = {
    *("context_probe", "context_expand", "memory_add", "memory_get", "memory_search"),
    *("task_create", "task_get", "task_list", "task_update", "work_start", "work_finish"),
}
TITLE = "HeyAira smoke check (not project work)"

Result = dict[str, Any]


class CheckFailed(Exception):
    pass


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise CheckFailed(otherwise)


def http_client(url: str, token: str | None) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {token}"} if token else {},
        verify=ssl.create_default_context(),  # OpenSSL reads SSL_CERT_FILE
        trust_env=urlsplit(url).hostname not in LOOPBACK_HOSTS,
        timeout=30,
    )


@asynccontextmanager
async def sdk_client(url: str, token: str, mode: str) -> AsyncIterator[mcp.Client]:
    """The SDK's client on connections of its own. `mode` is "legacy" or a later revision."""
    async with (
        http_client(url, token) as http,
        mcp.Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


async def attempt(client: mcp.Client, tool: str, **arguments: Any) -> Result:
    """A tool's result, or its error."""
    reply = await client.call_tool(tool, arguments)
    result: Result = json.loads(reply.content[0].text)
    expect(reply.is_error or result == reply.structured_content, f"{tool}: text and JSON differ")
    return result


async def call(client: mcp.Client, tool: str, **arguments: Any) -> Result:
    result = await attempt(client, tool, **arguments)
    expect("error" not in result, f"{tool}: {result.get('message')}")
    return result


async def check_rejection(url: str) -> str:
    for token in (None, f"hya_{secrets.token_hex(24)}"):
        async with http_client(url, token) as http:
            reply = await http.post(url, json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
        expect(reply.status_code == 401, f"HTTP {reply.status_code} without a valid token")
        expect("www-authenticate" in reply.headers, "the 401 has no WWW-Authenticate")
    return "rejection: 401 with no token, and with an unknown one"


async def check_discovery(a: mcp.Client, b: mcp.Client) -> str:
    for client in (a, b):
        missing = TOOLS - {tool.name for tool in (await client.list_tools()).tools}
        expect(not missing, f"{client.protocol_version} does not list {sorted(missing)}")
    return f"discovery: {len(TOOLS)} tools on {a.protocol_version} and on {b.protocol_version}"


async def check_memory(a: mcp.Client, b: mcp.Client, task_id: str) -> str:
    word = f"smoke{secrets.token_hex(8)}"
    body = f"Left by a connection check; there is nothing to act on. Its random word is {word}."
    notes = (await call(a, "memory_search", query=TITLE, type="note"))["entries"]
    earlier = next((note["id"] for note in notes if note["title"] == TITLE), None)
    note = {"type": "note", "title": TITLE, "body": body, "source": "smoke check"}
    added = await call(a, "memory_add", **note, task_id=task_id, supersedes=earlier)
    found = [entry["id"] for entry in (await call(b, "memory_search", query=word))["entries"]]
    expect(added["id"] in found, "B's search does not find A's note")
    entry = (await call(b, "memory_get", memory_id=added["id"]))["entry"]
    expect(entry["body"] == body, "B reads another text than A wrote")
    return f"memory recovery: B finds and reads A's {added['id']}"


async def check_task(a: mcp.Client, b: mcp.Client, task: Result) -> str:
    next_step, commit = f"Nothing to do ({secrets.token_hex(8)}).", secrets.token_hex(20)
    started = await call(
        a,
        "work_start",
        task_id=task["id"],
        expected_version=task["version"],
        harness="smoke",
        session_ref=f"smoke-{secrets.token_hex(4)}",
    )
    await call(
        a,
        "work_finish",
        receipt_id=started["receipt"]["id"],
        expected_version=started["task"]["version"],
        completed_work="Checked a handoff. The commit is made up.",
        next_step=next_step,
        result_commit=commit,
    )
    seen = (await call(b, "context_probe", task_id=task["id"]))["tasks"][0]
    expect(seen["next_step"] == next_step, "B's probe lacks A's next step")
    expect(seen["commit"] == commit, "B's probe lacks A's commit")
    return f"task recovery: B's probe has A's next step and commit for {task['id']}"


async def check_conflict(a: mcp.Client, b: mcp.Client, task_id: str) -> str:
    version = (await call(a, "task_get", task_id=task_id))["task"]["version"]
    change = {"task_id": task_id, "expected_version": version}
    results = await asyncio.gather(
        attempt(a, "task_update", **change, completed_work="A was first."),
        attempt(b, "task_update", **change, completed_work="B was first."),
    )
    won, lost = sorted(results, key=lambda result: "error" in result)
    outcomes = [won.get("error"), lost.get("error")]
    expect(outcomes == [None, "version_conflict"], f"the two updates ended in {outcomes}")
    expect(lost["current"] == won["task"], "the conflict does not show the winner's task")
    return f"conflict: of two updates from version {version}, one wins and one is told"


def close_task(target: Client, task_id: str) -> None:
    """Not through the SDK, whose clients are closed after a network error."""
    version = target.call("task_get", task_id=task_id)["task"]["version"]
    target.call(
        "task_update", task_id=task_id, expected_version=version, status="done", next_step=""
    )


async def check(target: Client) -> None:
    target.call("task_list", limit=1)  # says plainly what is wrong with the URL or the token
    print("ok", await check_rejection(target.url))
    async with (
        sdk_client(target.url, target.token, "legacy") as a,
        sdk_client(target.url, target.token, "2026-07-28") as b,
    ):
        print("ok", await check_discovery(a, b))
        task = (await call(a, "task_create", title=TITLE))["task"]
        try:
            print("ok", await check_memory(a, b, task["id"]))
            print("ok", await check_task(a, b, task))
            print("ok", await check_conflict(a, b, task["id"]))
        finally:
            close_task(target, task["id"])
    print(f"All five checks passed at {target.url}.")


def main() -> None:
    error: BaseException | None = None
    try:
        if target := client_from_environment():
            asyncio.run(check(target))
        elif os.environ.get("HEYAIRA_URL"):
            # A pass on a throw-away server would be taken for a pass on the one that was named.
            raise CheckFailed("HEYAIRA_URL is set, but HEYAIRA_TOKEN is not.")
        else:
            with throwaway_server() as server:
                asyncio.run(check(Client(server.url, server.first_token)))
    except* (CheckFailed, HeyAiraError, httpx2.HTTPError) as errors:
        error = errors
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if error:  # exiting within except* gives a traceback on Python 3.11.2
        print(f"FAILED: {error}", file=sys.stderr)
        sys.exit(1)


if __name__ == "__main__":
    main()
