"""Who may call what. Each test walks every tool."""

import time

import pytest

from heyaira.remote.client import Client, TokenRefused, fetch
from heyaira.store.access import members
from tests.support import new_task, refused, remember
from tests.tool_walk import (
    ALL_SCOPES,
    ID_ARGUMENTS,
    TOOLS,
    WRITING,
    reply,
    reply_text,
    rpc,
    schema_of,
    seed,
    valid_calls,
)

PRIVATE = "words zanzibar"


@pytest.mark.parametrize("tool", TOOLS)
def test_another_projects_token_reads_and_changes_nothing(new_project, tool):
    ours, theirs = new_project(), new_project()
    owner, stranger = (each.client(scopes=ALL_SCOPES) for each in (ours, theirs))
    ours.bind("https://github.com/acme/app", "zanzibar")
    seeded = seed(owner, PRIVATE)
    calls = valid_calls(tool, seeded)
    before = ours.stored()

    for arguments in calls:
        if any(name in arguments for name in ID_ARGUMENTS):
            assert refused(stranger, tool, **arguments).code == "not_found"
    # With the same subject and the same ids in both projects, the calls reach the stranger's own.
    assert seed(stranger)["task_id"] == seeded["task_id"]
    for arguments in calls:
        result = stranger.call(tool, **arguments)
        assert result["project"] == theirs.name
        assert "zanzibar" not in str(result)
    assert ours.stored() == before

    results = [owner.call(tool, **arguments) for arguments in calls]
    assert ours.stored() != before if tool in WRITING else "zanzibar" in str(results)


def test_a_cursor_serves_only_its_project_and_subject(project, new_project):
    owner, stranger = project.client(), new_project().client()
    for client in (owner, stranger):
        seed(client)
    for number in range(25):
        new_task(owner, f"Task {number}")
        remember(owner)
        change = {"expected_version": number + 2, "next_step": f"{number} " + "step " * 200}
        owner.call("task_update", task_id="T-1", **change)
    extra = {"task_get": {"task_id": "T-1", "history": True}}
    others = (stranger, project.client("teammate"))
    for tool in (tool for tool in TOOLS if "cursor" in schema_of(tool)):
        arguments = extra.get(tool, {})
        arguments |= {"cursor": owner.call(tool, **arguments)["next_cursor"]}
        assert arguments["cursor"], tool
        owner.call(tool, **arguments)
        for other in others:
            assert refused(other, tool, **arguments).code == "invalid_input"


@pytest.mark.parametrize(
    ("role", "scopes"), [("viewer", ALL_SCOPES), ("viewer", ("read", "write")), ("admin", ["read"])]
)
def test_a_viewer_or_a_read_token_reads_all_and_writes_nothing(project, role, scopes):
    seeded = seed(project.client())
    reader = project.client("teammate", role, scopes)
    listed = {tool["name"] for tool in rpc(reader, "tools/list")["tools"]}
    before = project.stored()
    for tool in TOOLS:
        for arguments in valid_calls(tool, seeded):
            if tool not in listed:
                assert "Unknown tool" in reply_text(reader, tool, arguments)
            else:
                expected = "forbidden" if tool in WRITING else None
                assert reply(reader, tool, arguments).get("error") == expected, tool
    assert project.stored() == before


def test_a_token_without_the_read_scope_reads_nothing(project):
    seeded, writer = seed(project.client()), project.client(scopes=["write"])
    for tool in TOOLS.keys() - WRITING:
        assert refused(writer, tool, **valid_calls(tool, seeded)[0]).code == "forbidden"


@pytest.mark.parametrize("header", [None, "Bearer", "Bearer hya_unknown", "Basic b3duZXI6"])
def test_there_is_no_way_in_without_a_token(server, header):
    assert fetch(server.url, b"{}", {"Authorization": header} if header else {}, 30)[0] == 401


def test_a_token_is_stored_hashed_and_expires(project):
    lasting, brief = project.token(days=1), project.token(days=0.01 / 86400)
    assert lasting.removeprefix("hya_") not in str(project.stored())
    time.sleep(0.02)
    Client(project.url, lasting).call("task_list")
    assert isinstance(refused(Client(project.url, brief), "task_list"), TokenRefused)


def test_the_role_counts_at_each_request_and_revoking_is_for_good(project):
    teammate = project.client("teammate")

    def make(role):
        project.change(lambda write: members.set_role(write, "teammate", role))

    new_task(teammate)
    make("viewer")
    assert refused(teammate, "task_create", title="No").code == "forbidden"
    for role in ("none", "contributor"):
        make(role)
        assert isinstance(refused(teammate, "task_list"), TokenRefused)


def test_who_may_set_which_role(project):
    owner = project.client(scopes=ALL_SCOPES)
    admin = project.client("teammate", "admin", ALL_SCOPES)
    contributor = project.client("thread-a", "contributor", ALL_SCOPES)
    for client, subject, role in [
        (contributor, "thread-b", "viewer"),
        (admin, "thread-b", "admin"),
        (admin, "teammate", "owner"),
        (admin, "owner", "none"),
        (owner, "owner", "none"),
        (owner, "owner", "admin"),
    ]:
        assert refused(client, "member_set", subject=subject, role=role).code == "forbidden"
    assert refused(contributor, "repository_set", url="github.com/a/b").code == "forbidden"
    admin.call("member_set", subject="thread-a", role="none")
    assert isinstance(refused(contributor, "task_list"), TokenRefused)
    owner.call("member_set", subject="teammate", role="owner")
    assert admin.call("member_set", subject="owner", role="none")["member"]["role"] == "none"


def test_a_credential_in_any_text_is_neither_stored_nor_logged(project, server):
    admin, secret = project.client(scopes=ALL_SCOPES), "ghp_" + "aB3dE6gH9jK2" * 3
    for tool in WRITING:
        (arguments,) = valid_calls(tool, seed(admin))
        arguments |= {name: f"use {secret}" for name, v in arguments.items() if v == "words"}
        assert secret not in reply_text(admin, tool, arguments)
    admin.call("repository_set", url=f"https://user:{secret}@github.com/acme/other.git")
    assert "github.com/acme/other" in str(project.stored())
    assert secret not in str(project.stored()) + server.log.read_text()
    assert admin.token not in server.log.read_text()


def test_a_clients_trace_headers_are_not_read(client, server):
    trace = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01", "tracestate": "not a member," * 20}
    assert reply(client, "task_list", {}, _meta=trace)["total"] == 0
    assert "opentelemetry" not in server.log.read_text()
