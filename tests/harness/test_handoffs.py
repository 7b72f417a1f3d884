import json
import subprocess
import sys
import time

import pytest

from heyaira.harness.hooks.health import hook_health
from heyaira.harness.thread_files import Thread
from heyaira.journal.connection import (
    destination_of,
    load_connection,
    save_connection,
    write_connection,
)
from tests.harness.test_hooks import both, run_statuses, server_replaced
from tests.journal.support import files_holding, git, texts
from tests.support import finish_work, new_task, start_work


@pytest.fixture
def brief(place, heyaira):
    return lambda: json.loads(heyaira("brief", "--json", cwd=place.folder).stdout)


@pytest.fixture
def origin(place, tmp_path):
    git(tmp_path, "init", "--bare", "--initial-branch=main", "origin.git")
    git(place.folder, "remote", "add", "origin", str(tmp_path / "origin.git"))
    git(place.folder, "push", "origin", "main")
    return tmp_path / "origin.git"


def commit(place):
    (place.folder / "work.txt").write_text(git(place.folder, "rev-parse", "HEAD"))
    git(place.folder, "add", "work.txt")
    git(place.folder, "commit", "--message=Work")
    return git(place.folder, "rev-parse", "HEAD")


def at_work(place, client, harness="codex", task=None, **more):
    thread = place.thread(harness)
    thread.prompt("Add retries.")
    started = start_work(client, task or new_task(client), thread.session, **more)
    assert thread.use("mcp__heyaira__work_start", started) is None
    return thread, started


def finish(thread, client, started, **more):
    told = thread.use("mcp__heyaira__work_finish", finish_work(client, started, **more))
    return told and told["additionalContext"]


def stop(thread, text="Done.", again=False):
    thread.say(text, final=True)
    return thread.fire("Stop", last_assistant_message=text, stop_hook_active=again)


def save_progress(client, version=2):
    return client.call("task_update", task_id="T-1", expected_version=version, next_step="Test.")


def codes(told):
    return [warning["code"] for warning in told["warnings"]]


def test_a_new_branch_is_not_given_with_the_commit_of_the_last(place, client, brief):
    thread, started = at_work(place, client, branch="first")
    old = commit(place)
    finish(thread, client, started, result_commit=old)
    thread.answer("Handed off.")
    assert f"Left at: branch first, commit {old}\n" in brief()["text"]
    task = client.call("task_get", task_id="T-1")["task"]
    thread, started = at_work(place, client, task=task, branch="second")
    finish(thread, client, started)
    thread.answer("Handed off.")
    assert "Left at: branch second\n" in brief()["text"]


def test_a_task_that_was_taken_by_mistake_is_offered_as_it_was(place, client, brief):
    first, started = at_work(place, client, branch="retries")
    left = commit(place)
    finish(first, client, started, result_commit=left, status="blocked")
    first.answer("Handed off.")
    task = client.call("task_get", task_id="T-1")["task"]
    place_of_mistake = {"branch": "other", "start_commit": commit(place), "next_step": "Wrong."}
    second, started = at_work(place, client, "claude", task, **place_of_mistake)
    assert finish(second, client, started, update_task=False) is None
    second.answer("That was not my task.")
    told = brief()
    assert told["work"]["id"] == "T-1"
    for part in ("status blocked", '"Do the rest."', f"branch retries, commit {left}", "id R-1"):
        assert part in told["text"]
    assert "Wrong." not in told["text"]


@both
def test_an_agent_is_sent_back_once_and_is_live_meanwhile(place, client, brief, harness):
    thread, started = at_work(place, client, harness)
    made = commit(place)
    told = stop(thread)
    assert told["decision"] == "block"
    for part in (made, "receipt_id=R-1", "task_id=T-1", "expected_version=2"):
        assert part in told["reason"]
    assert brief()["threads"] == [{"id": thread.session, "state": "live"}]
    finish(thread, client, started, result_commit=made)
    assert stop(thread, "Saved.", again=True) is None
    assert brief()["threads"] == [{"id": thread.session, "state": "finished"}]
    assert texts(place.journal, thread.session) == ["Add retries.", "Done.", "Saved."]
    assert run_statuses(place) == ["complete"] and not files_holding(place.home, "out of date")
    assert not hook_health(place.journal, harness).error


def test_never_twice_for_one_commit_and_never_in_a_loop(place, client):
    thread, _ = at_work(place, client)
    commit(place)
    assert stop(thread)
    assert not stop(thread, again=True)
    thread.prompt("Explain it.")
    assert not stop(thread)
    thread.prompt("Add a test.")
    commit(place)
    assert stop(thread)
    unsaved = commit(place)
    assert not stop(thread, again=True)
    thread.prompt("Thanks.")
    assert unsaved in stop(thread)["reason"]


def test_saved_progress_counts_until_the_next_commit(place, client):
    thread, _ = at_work(place, client)
    commit(place)
    thread.use("mcp__heyaira__task_update", save_progress(client))
    assert not stop(thread)
    commit(place)
    other = new_task(client)
    changed = client.call("task_update", task_id=other["id"], expected_version=1, title="Other")
    thread.use("mcp__heyaira__task_update", changed)
    assert "expected_version=3" in stop(thread)["reason"]


def test_a_change_that_no_hook_saw_counts_too(place, client):
    thread, _ = at_work(place, client)
    commit(place)
    save_progress(client)
    assert not stop(thread)
    save_progress(client, 3)
    time.sleep(3)  # Git's times are whole seconds
    commit(place)
    assert "expected_version=4" in stop(thread)["reason"]


@pytest.mark.parametrize("end", ["finished", "overtaken"])
def test_a_receipt_that_is_no_longer_open_needs_no_reminder(place, client, end):
    thread, started = at_work(place, client)
    if end == "finished":
        finish_work(client, started)
    else:
        start_work(client, started["task"], "another")
    time.sleep(2)  # or the task's change would count as saving the commit
    commit(place)
    assert not stop(thread)


def test_a_commit_that_was_only_checked_out_or_made_earlier_is_not_new(place, client):
    git(place.folder, "switch", "--create", "earlier")
    commit(place)
    git(place.folder, "switch", "main")
    thread, _ = at_work(place, client)
    git(place.folder, "merge", "--ff-only", "earlier")
    assert not stop(thread)


def test_another_threads_commit_in_the_same_work_tree_is_not_its_own(place, client):
    def commit_elsewhere():
        call = {"tool_name": "Bash", "tool_input": {"command": "git commit -m Work"}}
        made = commit(place)
        printed = {"stdout": f"[main {made[:7]}] Work"}
        other.fire("PostToolUse", **call, tool_use_id=made, tool_response=printed)

    thread, _ = at_work(place, client)
    (other := place.thread("claude")).prompt("Fix the typo.")
    commit_elsewhere()
    assert not stop(thread)
    own = commit(place)
    commit_elsewhere()
    assert own in stop(thread)["reason"]
    assert not stop(thread)


def test_a_subagent_is_not_sent_back(place, client):
    thread, _ = at_work(place, client)
    commit(place)
    assert not thread.fire("Stop", last_assistant_message="Found.", agent_id="subagent")
    assert stop(thread)


@pytest.mark.parametrize("behaviour", ["refuses", "hangs", "dribbles"])
def test_with_the_server_away_the_turn_ends_and_the_reminder_waits(place, client, behaviour):
    save_connection(place.journal, client, capture=False)  # no worker competes for the socket
    thread, _ = at_work(place, client)
    commit(place)
    connection, files = load_connection(place.journal), Thread.of(place.journal, thread.session)
    work = files.open_work(destination_of(connection))
    with server_replaced(place, behaviour):
        files.set_open_work(destination_of(load_connection(place.journal)), work)
        assert not stop(thread)
        work = files.open_work(destination_of(load_connection(place.journal)))
    write_connection(place.journal, connection)
    files.set_open_work(destination_of(connection), work)
    assert stop(thread)
    assert not place.journal.database.exists()


def test_only_a_new_commit_of_an_open_receipt_costs_a_request(place, client, monkeypatch):
    monkeypatch.setenv("HEYAIRA_RESIDENT", "off")

    def loaded(thread, event="Stop", **more):
        payload = {"hook_event_name": event, "session_id": thread.session, "cwd": str(place.folder)}
        command = [sys.executable, "-X", "importtime", "-m", "heyaira", "hook", "codex"]
        sent = json.dumps(payload | more)
        done = subprocess.run(command, input=sent, capture_output=True, text=True, check=True)
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    assert not {"subprocess", "http.client"} & loaded(place.thread())
    thread, started = at_work(place, client)
    assert "http.client" not in loaded(thread)
    call = {"tool_name": "mcp__heyaira__work_start", "tool_response": json.dumps(started)}
    assert not {"dataclasses", "msgspec"} & loaded(thread, "PostToolUse", **call)
    commit(place)
    assert "http.client" in loaded(thread)


def test_the_reminder_can_be_off_and_is_on_for_an_earlier_releases_connection(place, client):
    thread, _ = at_work(place, client)
    commit(place)
    connection = save_connection(place.journal, client, remind=False)
    assert not stop(thread)
    del connection["remind"]
    write_connection(place.journal, connection)
    assert stop(thread)


@both
def test_an_unpushed_handoff_is_told_at_once_and_to_the_next_thread(
    place, client, origin, brief, harness
):
    git(place.folder, "switch", "--create", "retries")
    thread, started = at_work(place, client, harness, branch="retries")
    made = commit(place)
    told = finish(thread, client, started, result_commit=made)
    assert made[:12] in told and "has not been pushed" in told
    thread.answer("Handed off.")
    assert "commit_unpushed" in codes(brief())
    git(place.folder, "push", "origin", "retries")
    assert "commit_unpushed" not in codes(brief())


@pytest.mark.parametrize("case", ["pushed", "no remote", "one branch", "unknown", "only filed"])
def test_nothing_is_said_of_a_push_unless_git_knows_that_it_is_missing(place, client, origin, case):
    thread, started = at_work(place, client)
    made = commit(place)
    if case == "pushed":
        git(place.folder, "push", "origin", "main:retries")
    elif case == "no remote":
        git(place.folder, "remote", "remove", "origin")
    elif case == "one branch":
        git(place.folder, "remote", "set-branches", "origin", "main")
    given = {"result_commit": "a" * 40 if case == "unknown" else made}
    assert finish(thread, client, started, **given, update_task=case != "only filed") is None
    assert not hook_health(place.journal, "codex").error
