"""`connect` succeeds or changes nothing, `doctor` tells the truth, and there is a way out."""

import errno
import os
import shutil
import signal
import subprocess
import sys

import pytest

from heyaira.continuity.errors import HeyAiraError
from heyaira.git.state import could_be_committed, is_tracked, remote_urls, work_trees
from heyaira.harness.hooks.health import note_outcome
from heyaira.journal.connection import connected_journals
from heyaira.journal.place import Journal
from smoke.rig.workers import wait_for_workers
from tests.cli.connecting.support import connect_as_of_old, problems, put, run, run_in
from tests.git.repositories import Repository, snapshot

# Ends itself with the signal, once it has replaced so many files.
_ENDED_PART_WAY = """
import os, sys
from heyaira.cli import main
replace, left = os.replace, [int(sys.argv[2])]
def counted(*paths):
    replace(*paths)
    left[0] -= 1
    if not left[0]:
        os.kill(os.getpid(), int(sys.argv[1]))
os.replace = counted
main(["connect"])
"""


@pytest.fixture
def no_credential(monkeypatch):
    """Getting one may start a server and create a project."""
    monkeypatch.setattr("heyaira.cli.repo.connect.credential", lambda *_: pytest.fail("Too soon"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".claude/settings.json", '{\n// A comment\n"model": "x",\n}'),
        ("../user/.claude/settings.json", "[1"),
        (".codex/hooks.json", "{,}"),
        ("../user/.codex/config.toml", "projects = 1\nhooks.state = 2"),
    ],
)
def test_a_file_that_it_need_not_write_does_not_stop_it(connect, repo, user, name, text):
    put(repo.folder / name, text)
    before = snapshot(repo.folder, user)
    assert "Nothing was changed" not in connect()
    run("disconnect")
    assert snapshot(repo.folder, user) == before


def test_what_needs_no_credential_is_checked_first(connect, repo, monkeypatch, no_credential):
    put(repo.folder / ".codex", "")
    assert "Nothing was changed" in connect(status=1)
    (repo.folder / ".codex").unlink()
    access = os.access  # root may write anywhere
    for folder in (repo.folder, repo.folder.parent):  # the second is to hold the data folder
        refused = (folder, os.W_OK)
        monkeypatch.setattr("os.access", lambda *a, refused=refused: a != refused and access(*a))
        assert "read-only" in connect(status=1)


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_failure_at_any_write_is_undone(
    connect, repo, user, new_project, monkeypatch, is_first, failure
):
    put(repo.folder / ".codex/config.toml", "# Mine\n")
    if not is_first:
        connect("--harness", "claude")
    token, replace = new_project().token(), os.replace

    def now():
        return snapshot(repo.folder, user, Journal().folder.parent)

    before = now()
    for name in ("registered.json", "hooks.json", "config.toml", ".claude.json", "connection.json"):
        failures = [failure]

        def failing(draft, path, name=name, failures=failures):
            if os.fspath(path).endswith(f"/{name}") and failures:
                raise failures.pop()
            replace(draft, path)

        monkeypatch.setattr("os.replace", failing)
        connect(token=token, status=1)
        assert now() == before, name


def test_a_sign_in_that_comes_to_nothing_is_revoked(browser, project, monkeypatch):
    def fail(*_, **__):
        raise HeyAiraError("unavailable", "The server has gone.")

    monkeypatch.setattr("heyaira.journal.connection.save_connection", fail)
    assert "Nothing was changed" in run("connect", project.url, status=1).output
    ended = "SELECT revoked_at IS NOT NULL AS ended FROM grants WHERE project_id = %s"
    assert project.sql(ended, project.id) == [{"ended": True}]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_an_end_part_way(client, repo, user, ending):
    before = snapshot(repo.folder, user)
    given = os.environ | {"HEYAIRA_URL": client.url, "HEYAIRA_TOKEN": client.token}
    command = [sys.executable, "-c", _ENDED_PART_WAY, str(int(ending)), "5"]
    assert subprocess.run(command, env=given).returncode == -ending
    assert bool(connected_journals()) is (ending == signal.SIGTERM)
    assert snapshot(repo.folder, user) != before
    run("disconnect", "--all")
    assert snapshot(repo.folder, user) == before


REFUSALS = {
    "another owner": lambda _, patch: patch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1"),
    "bad settings": lambda repo, _: put(repo.folder / ".git/config", "[core"),
    "bad index": lambda repo, _: put(repo.folder / ".git/index", "damaged"),
    "no git": lambda _, patch: patch.setenv("PATH", "/nowhere"),
}


@pytest.mark.parametrize("refuse", REFUSALS.values(), ids=REFUSALS)
def test_gits_refusal_is_not_untracked(connect, repo, user, monkeypatch, refuse, no_credential):
    repo.commit({".codex/config.toml": "# The team's\n"})
    refuse(repo, monkeypatch)
    before = snapshot(repo.folder, user)
    assert "Git" in connect(status=1)
    assert snapshot(repo.folder, user) == before
    assert could_be_committed(repo.folder / "new")


def test_gits_refusal_is_no_answer_and_no_bar_to_leaving(connect, repo, user, monkeypatch):
    before = snapshot(repo.folder, user)
    connect()
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    for ask in (remote_urls, work_trees, lambda folder: is_tracked(folder, folder / "a")):
        with pytest.raises(HeyAiraError, match=r"safe\.directory"):
            ask(repo.folder)
    assert "safe.directory" in problems()
    run("disconnect")
    assert snapshot(repo.folder, user) == before


def test_a_tracked_file_that_was_deleted_is_not_written(connect, repo):
    repo.commit({".codex/config.toml": "", ".claude/.gitignore": ""})
    shutil.rmtree(repo.folder / ".codex")
    shutil.rmtree(repo.folder / ".claude")
    assert "Git tracks" in connect()
    assert len(repo.git("ls-files", "--deleted").split()) == 2


def test_doctor_fails_when_tracked_files_keep_codex_away(connect, client, repo, user):
    repo.commit({".codex/config.toml": "", ".codex/hooks.json": "{}"})
    connect_as_of_old(repo.folder, client)
    assert "Git tracks" in problems()
    lines = connect().partition("config.toml:\n")[2].partition("\n  - ")[0]
    assert "Git tracks" in problems()
    put(user / ".codex/config.toml", lines.replace("127.0.0.1", "elsewhere.example"))
    assert "Git tracks" in problems()
    put(user / ".codex/config.toml", lines)
    assert "Git tracks" not in problems()
    repo.commit({".codex/config.toml": "[mcp_servers.heyaira]\nenabled = false\n"})
    assert "Git tracks" in problems()


def test_doctor_passes_for_a_viewer(connect, project, repo, thread_in, home):
    connect("--harness", "claude", token=project.token("reader", "viewer", ["read"]))
    thread = thread_in(repo.folder, "claude")
    thread.prompt("What is open?")
    thread.answer("Nothing.")
    wait_for_workers(home)
    assert "may only read" in run("doctor").output
    note_outcome(Journal(), "claude", "checkpoint", "It broke.")
    note_outcome(Journal(), "claude", "sync", "It was refused.")
    assert "It broke" in problems()


def test_disconnect_all(connect, client, user, tmp_path, monkeypatch):
    put(user / ".claude/.claude.json", '{"a":1}')
    before, folders = snapshot(user), []
    for number in range(6):
        folders.append(Repository(tmp_path / f"repository {number}").folder)
        monkeypatch.chdir(folders[-1])
        connect_as_of_old(folders[-1], client) if number % 2 else connect()
    moved = [folder.rename(f"{folder}, moved") for folder in folders[2:4]]
    for folder in folders[4:]:  # one of which is the current folder
        shutil.rmtree(folder)
    said = run("disconnect", "--all").output
    assert all(f"{folder}:" in said for folder in folders) and said.count("It has gone") == 4
    assert connected_journals() == [] and snapshot(user) == before
    assert not any(folder.exists() for folder in folders[2:])
    assert ":\n" not in run("disconnect", "--all").output
    for folder in moved:
        run_in(folder, "disconnect")
    for folder in (*folders[:2], *moved):
        assert list(folder.iterdir()) == [folder / ".git"]


def test_one_failure_does_not_stop_the_rest(connect, repo, user, tmp_path, monkeypatch):
    other = Repository(tmp_path / "other")
    connect()
    monkeypatch.chdir(other.folder)
    connect()
    broken = put(other.folder / ".claude/settings.local.json", "{,")
    assert f"Cannot use {broken}" in run("disconnect", "--all", status=1).output
    assert connected_journals() == [] and not (repo.folder / ".codex").exists()
    broken.unlink()
    run("disconnect", "--all")
    assert not list(other.folder.glob(".c*")) and not (user / ".codex/hooks.json").exists()
    assert "heyaira" not in str([content for _, content in snapshot(user).values()])
