"""The ways in which work ends without a successor, and how it fades."""

import re

import pytest

from heyaira.continuity.text import seconds_ago
from tests.briefing.clones import REQUEST
from tests.briefing.simulated import Simulated
from tests.support import finish_work, new_task, start_work


def resumed(clone, dead):
    thread = clone.thread()
    thread.session, thread.transcript = dead.session, dead.transcript
    thread.start("resume")
    return thread


def from_the_past(clone, days, request, answer=None):
    thread = clone.thread()
    thread.prompt(request, hook=False)
    if answer:
        thread.say(answer, final=True)
    then = f'"timestamp": "{seconds_ago(days * 86400)}"'
    thread.transcript.write_text(
        re.sub('"timestamp": "[^"]+"', then, thread.transcript.read_text())
    )
    thread.start("resume")
    return thread


def merge(clone, way):
    clone.git("switch", "main")
    clone.git("merge", way, "topic")
    if way == "--squash":
        clone.git("commit", "--message=Squashed")
    clone.git("push", "origin", "main")


def test_work_ends_with_its_task_and_a_new_request_does_not(here, new_clone, client):
    first = here.working(is_briefed=False)
    task = first.take(client, new_task(client))["task"]
    first.answer("Started.")
    first.prompt("Now cap the delay.")
    first.kill()
    here.settle()
    client.call("task_update", task_id="T-1", expected_version=task["version"], status="done")
    for clone in (here, new_clone()):
        assert (clone.brief().work, clone.brief().states) == (None, {})
    assert not client.call("context_probe")["checkpoints"]

    again = resumed(here, first)
    again.prompt("Document the flags.")
    again.kill()
    assert here.brief().work[0] == first.session


def test_a_task_that_was_given_back_neither_is_the_threads_nor_ends_its_work(here, client):
    first = here.working(REQUEST, "upload.py", is_briefed=False)
    started = first.take(client, new_task(client, "Translate the manual"))
    task = finish_work(client, started, update_task=False)["task"]
    first.kill()
    here.settle()
    assert "of this task" not in here.brief().text
    assert "has not started" in here.brief("--thread", first.session).text
    client.call("task_update", task_id="T-1", expected_version=task["version"], status="done")
    assert here.brief().work == (first.session, REQUEST)


def test_a_task_that_nobody_began_does_not_push_dead_work_aside(here, client):
    first = here.killed(REQUEST, "upload.py", is_briefed=False)
    new_task(client, "Translate the manual")
    task = client.call("task_update", task_id="T-1", expected_version=1, title="Translate")["task"]
    assert here.brief().work == (first.session, REQUEST)
    finish_work(client, start_work(client, task), update_task=False)
    assert here.brief().work == (first.session, REQUEST)


def test_a_handoff_is_no_newer_for_its_task_being_given_back(here, client):
    started = start_work(client, new_task(client, "Translate the manual"))
    task = finish_work(client, started, next_step="Translate chapter two")["task"]
    first = here.killed(REQUEST, "upload.py", is_briefed=False)
    finish_work(client, start_work(client, task, "by-mistake"), update_task=False)
    assert here.brief().work == (first.session, REQUEST)


def test_dismissed_work_is_gone_in_every_clone_until_its_thread_is_asked_again(here, new_clone):
    there, first = new_clone(), here.killed(is_briefed=False)
    there.run("journal", "dismiss", first.session)
    assert there.brief().work is None and here.brief().work
    here.run("journal", "dismiss", first.session)
    for clone in (here, new_clone()):
        assert (clone.brief().work, clone.brief().states) == (None, {})
    assert not here.client.call("context_probe")["checkpoints"]
    assert here.json("journal", "sessions")[0]["state"] == "dismissed"

    again = resumed(here, first)
    again.prompt("Go on after all.")
    again.kill()
    here.settle()
    assert here.brief().work == there.brief().work == (first.session, REQUEST)


@pytest.mark.parametrize("way", ["--no-ff", "--squash"])
def test_work_ends_when_its_branch_is_merged(here, way):
    here.git("switch", "-c", "topic")
    first = here.killed(REQUEST, "upload.py", is_briefed=False)
    here.commit({})
    assert here.brief().work == (first.session, REQUEST)
    merge(here, way)
    assert (here.brief().work, here.brief().states) == (None, {})


def test_many_merged_threads_do_not_pass_one_off_as_open(here):
    here.git("switch", "-c", "topic")
    here.commit({"upload.py": "better\n"})
    for number in range(9):
        (thread := Simulated(here)).prompt(f"Rewrite part{number}.")
        thread.die()
    merge(here, "--no-ff")
    assert (here.brief().work, here.brief().states) == (None, {})


@pytest.mark.parametrize("way", ["--no-ff", "--ff-only", "--squash", None])
def test_a_branch_that_was_merged_before_the_request_or_has_no_commits_ends_nothing(
    here, monkeypatch, way
):
    with monkeypatch.context() as patch:
        patch.setenv("GIT_COMMITTER_DATE", seconds_ago(60))
        here.git("switch", "-c", "topic")
        if way:
            here.commit({"upload.py": "better\n"})
            merge(here, way)
            here.git("switch", "topic")
    first = here.working(is_briefed=False)
    here.synced(first, branch="topic")
    first.kill()
    assert here.brief().work == (first.session, REQUEST)


def test_a_merged_task_says_so_first(here, client):
    here.git("switch", "-c", "topic")
    started = start_work(
        client, new_task(client), branch="topic", start_commit=here.git("rev-parse", "@")
    )
    assert "merged" not in here.brief().codes
    commit = here.commit({"upload.py": "better\n"})
    finish_work(client, started, result_commit=commit, next_step="Open the PR.")
    merge(here, "--squash")
    told = here.brief()
    assert told.codes[0] == "merged" and "squash-merged" in told.warning("merged")
    assert told.text.index("squash-merged") < told.text.index("Open the PR.")
    assert "Next step" not in told.text


def test_old_threads_shrink_to_a_line(here):
    for number in range(12):
        (here.folder / f"an untracked file with a long name {number}").touch()
    done = [from_the_past(here, 200, f"{n}: {REQUEST * 40}", "It is done. " * 400) for n in "ab"]
    told = here.brief()
    assert told.work is None and told.states == {one.session: "finished" for one in done}
    assert len(told.text.encode()) < 1000

    old = from_the_past(here, 15, "Translate the manual.")
    told = here.brief()
    assert told.work is None and told.states[old.session] == "unfinished"
    assert told.text.count("Translate the manual.") == 1 and "No open task" not in told.text
    recent = from_the_past(here, 13, REQUEST)
    assert here.brief().work == (recent.session, REQUEST)
