"""What clients see of the tools. HEYAIRA_UPDATE_SNAPSHOTS=1 rewrites the snapshots."""

import json
import os
from pathlib import Path

import pytest
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from heyaira.continuity.text import size
from smoke import multi_client_smoke
from tests.support import new_task, refused
from tests.tool_walk import ALL_SCOPES, TOOLS, reply, rpc, seed, valid_calls

SNAPSHOTS = Path(__file__).parent / "snapshots"
UPDATE = os.environ.get("HEYAIRA_UPDATE_SNAPSHOTS")


def listed(client):
    return {tool["name"]: tool for tool in rpc(client, "tools/list")["tools"]}


def test_every_tool_matches_its_snapshot(project):
    tools = listed(project.client(scopes=ALL_SCOPES))
    assert tools.keys() == TOOLS.keys()
    for name, tool in tools.items():
        shown = {key: tool[key] for key in ("name", "description", "inputSchema", "annotations")}
        if UPDATE:
            (SNAPSHOTS / f"{name}.json").write_text(json.dumps(shown, indent=2) + "\n")
        assert shown == json.loads((SNAPSHOTS / f"{name}.json").read_text())
    assert {file.stem for file in SNAPSHOTS.glob("*.json")} == tools.keys()


def test_the_eleven_tools_take_at_most_8000_bytes(client):
    tools = listed(client)
    assert tools.keys() == multi_client_smoke.TOOLS
    keys = ("name", "description", "inputSchema")
    assert size([{key: tool[key] for key in keys} for tool in tools.values()]) <= 8000


def test_codex_may_run_each_tool_unasked_and_claude_code_loads_the_probe(client):
    tools = listed(client)
    for tool in tools.values():
        assert tool["annotations"]["destructiveHint"] is False
        assert tool["annotations"]["openWorldHint"] is False
    assert tools["context_probe"]["_meta"]["anthropic/alwaysLoad"] is True


def test_every_result_is_the_same_json_twice_and_names_the_project(project):
    admin = project.client(scopes=ALL_SCOPES)
    for tool in TOOLS:
        arguments = valid_calls(tool, seed(admin))[0]
        result = rpc(admin, "tools/call", {"name": tool, "arguments": arguments})
        assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        assert result["structuredContent"]["project"] == project.name


@pytest.mark.parametrize("revision", HANDSHAKE_PROTOCOL_VERSIONS)
def test_each_handshake_revision_is_served(client, revision):
    hello = {
        "protocolVersion": revision,
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    welcome = rpc(client, "initialize", hello, revision)
    assert welcome["protocolVersion"] == revision
    assert "context_probe" in welcome["instructions"][:250]
    assert len(rpc(client, "tools/list", revision=revision)["tools"]) == 11
    call = {"name": "task_create", "arguments": {"title": revision}}
    result = rpc(client, "tools/call", call, revision)
    assert json.loads(result["content"][0]["text"])["task"]["title"] == revision


@pytest.mark.parametrize("revision", MODERN_PROTOCOL_VERSIONS)
async def test_each_later_revision_is_served(client, revision):
    async with multi_client_smoke.sdk_client(client.url, client.token, revision) as sdk:
        result = await sdk.call_tool("task_create", {"title": revision})
        assert sdk.protocol_version == revision
    assert result.structured_content["task"]["title"] == revision


def starting(client, **more):
    return {"task_id": new_task(client)["id"], "expected_version": 1, "harness": "codex", **more}


def test_a_receipt_records_the_thread_and_model_that_the_client_sends(client):
    meta = {"threadId": "thread-1", "x-codex-turn-metadata": {"model": "the-real-model"}}
    receipt = reply(client, "work_start", starting(client, model="a guess"), _meta=meta)["receipt"]
    assert receipt["session_ref"] == receipt["thread_id"] == "thread-1"
    assert receipt["model"] == "the-real-model"
    named = reply(client, "work_start", starting(client, session_ref="mine"), _meta=meta)["receipt"]
    assert (named["session_ref"], named["thread_id"]) == ("mine", "thread-1")


@pytest.mark.parametrize(
    "meta",
    [
        {"threadId": 7, "x-codex-turn-metadata": "text"},
        {"threadId": "x" * 501, "x-codex-turn-metadata": {"model": [], "workspaces": {"a": 1}}},
    ],
)
def test_odd_metadata_is_ignored(client, meta):
    receipt = reply(client, "work_start", starting(client, session_ref="a"), _meta=meta)["receipt"]
    assert not {"thread_id", "model"} & receipt.keys()


def test_session_ref_is_required_when_the_client_sends_no_thread(client):
    error = refused(client, "work_start", **starting(client))
    assert error.code == "invalid_input"
    assert "session_ref" in error.message
