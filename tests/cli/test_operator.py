"""The `project`, `member`, `repo` and `token` commands."""

import json
import secrets

import pytest
from click.testing import CliRunner

from heyaira.cli import main
from heyaira.remote.client import Client, TokenRefused
from tests.support import new_task, refused


@pytest.fixture
def run(server, database_url):
    def invoke(*arguments, status=0):
        result = CliRunner().invoke(
            main, arguments, env={"HEYAIRA_DATABASE_URL": database_url}, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments else result

    return invoke


def test_from_a_new_project_to_a_working_token_and_its_end(run, server):
    name = f"Équipe [b]{secrets.token_hex(4)}"
    assert run("project", "create", name, "--owner", "owner", "--json")["name"] == name
    assert name in run("project", "list").stdout
    run("member", "add", name, "teammate", "--role", "Contributor")
    roles = {m["subject"]: m["role"] for m in run("member", "list", name, "--json")}
    assert roles == {"owner": "owner", "teammate": "contributor"}

    (secret,) = run("token", "create", name, "teammate").stdout.splitlines()
    assert new_task(Client(server.url, secret))["updated_by"] == "teammate"
    reader = run("token", "create", name, "teammate", "--scope", "read", "--expires", "7", "--json")
    listed = run("token", "list", name, "--json")
    assert [token["scopes"] for token in listed] == [["read", "write"], ["read"]]
    assert [bool(token["expires_at"]) for token in listed] == [False, True]
    assert secret not in str(listed)

    run("token", "revoke", listed[0]["id"])
    assert isinstance(refused(Client(server.url, secret), "task_list"), TokenRefused)
    Client(server.url, reader["token"]).call("task_list")
    run("member", "revoke", name, "teammate")
    assert isinstance(refused(Client(server.url, reader["token"]), "task_list"), TokenRefused)


@pytest.mark.parametrize("origin", ["http://127.0.0.1:8765", "https://mcp.example.org"])
def test_an_invitation_warns_of_an_address_that_nobody_else_can_reach(
    run, project, monkeypatch, origin
):
    monkeypatch.setenv("HEYAIRA_PUBLIC_URL", origin)
    added = run("member", "add", project.name, "teammate", "--role", "viewer")
    assert ("Only this machine" in added.stderr) == ("127.0.0.1" in origin)


def test_every_form_of_a_url_is_one_binding_without_credentials(run, project):
    def bind(*arguments):
        return run("repo", "bind", project.name, *arguments, "--json")

    options = ("--default-branch", "trunk", "--installation", "42", "--permission", "contents=read")
    bind("git@github.com:acme/app.git", *options)
    bind("ssh://git@github.com/Acme/app/")
    bind("https://someone:hunter2@github.com/acme/app.git?token=hunter2")
    assert run("repo", "list", project.name, "--json") == [
        {
            "repository": "github.com/acme/app",
            "url": "https://github.com/acme/app",
            "default_branch": "trunk",
            "installation": "42",
            "permissions": {"contents": "read"},
        }
    ]
    assert "contents=read" in run("repo", "list", project.name).stdout
    assert "hunter2" not in str(project.stored())
    assert "permissions" not in bind("github.com/acme/app", "--installation", "43")
    run("repo", "revoke", project.name, "git@github.com:acme/app")
    assert run("repo", "list", project.name, "--json") == []


def test_each_mistake_gets_one_message_and_changes_nothing(run, project):
    name, before = project.name, project.stored()
    for expected, *arguments in [
        ("exists already", "project", "create", name, "--owner", "owner"),
        ("one line", "project", "create", "a\x1b[2J", "--owner", "owner"),
        ("80 bytes", "project", "create", "a" * 81, "--owner", "owner"),
        ("no project named", "member", "list", "missing"),
        ("UTF-8", "member", "list", "caf\udce9"),
        ("last owner", "member", "revoke", name, "owner"),
        ("not a member", "member", "revoke", name, "teammate"),
        ("not a member", "token", "create", name, "teammate"),
        ("No token", "token", "revoke", "tk-0"),
        ("not a repository", "repo", "bind", name, "https://me:hunter2@github.com/acme"),
        ("installation", "repo", "bind", name, "github.com/a/b", "--permission", "issues=read"),
        ("not bound", "repo", "revoke", name, "github.com/a/b"),
    ]:
        (message,) = run(*arguments, status=1).stderr.splitlines()
        assert expected in message
        assert "hunter2" not in message
    for days in ("0", "nan", "1e9"):
        assert (
            "--expires" in run("token", "create", name, "owner", "--expires", days, status=2).stderr
        )
    assert project.stored() == before
