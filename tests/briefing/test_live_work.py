"""A live thread's work is left to it, until it dies or is stopped."""

import json

import pytest

from smoke.rig.workers import eventually
from tests.briefing.clones import REQUEST
from tests.support import new_task


def test_a_thread_is_live_from_its_prompt_until_the_instant_it_is_killed(here):
    first = here.working()
    assert REQUEST not in here.thread("claude").start()
    first.edit("upload.py")
    told = here.brief()
    assert (told.work, told.states) == (None, {first.session: "live"})
    assert "this work tree, editing upload.py" in told.warning("thread_live")
    probed = here.json("journal", "probe")
    assert first.session in probed["warnings"][0]["text"] and not probed["checkpoints"]
    assert REQUEST not in told.text + json.dumps(probed)

    here.kill_workers()
    first.kill()
    told = here.brief()
    assert told.work == (first.session, REQUEST) and "thread_live" not in told.codes
    assert here.json("journal", "probe")["checkpoints"][0]["state"] == "unfinished"


def test_a_live_threads_task_is_offered_in_no_clone_and_to_no_teammate(
    here, new_clone, project, client
):
    mine, theirs = new_clone(), new_clone(client=project.client("mate"))
    new_task(client, "Translate the manual")
    first = here.working(REQUEST, "upload.py")
    first.take(client, new_task(client, "Make uploads reliable"), branch="main")
    here.synced(first, state="live", task_id="T-2", edited=["upload.py"])
    for clone in (here, mine, theirs):
        told, probed = clone.brief(), clone.client.call("context_probe", branch="main")
        assert told.work == ("T-1", "Translate the manual")
        assert "T-2" in told.warning("thread_live") and "T-2" in probed["warnings"][0]
        assert [task["id"] for task in probed["tasks"]] == ["T-1"]
        all_told = told.text + json.dumps(probed)
        assert REQUEST not in all_told
        assert ("upload.py" in all_told) == (first.session in all_told) == (clone is not theirs)
    assert "thread_live" in mine.brief("--task", "T-2").codes

    first.kill()
    assert mine.brief().work == (first.session, REQUEST)
    eventually(lambda: theirs.brief().work == ("T-2", "Make uploads reliable"))

    second = here.working("continue", harness="claude")
    here.synced(second, state="live")
    for clone in (here, mine, theirs):
        assert clone.brief().work == ("T-1", "Translate the manual")


@pytest.mark.parametrize("harness, other", [("codex", "claude"), ("claude", "codex")])
def test_a_usage_limit_leaves_the_work_unfinished_though_the_window_is_open(here, harness, other):
    first = here.working(REQUEST, "upload.py", harness=harness)
    first.reach_the_limit()
    started = here.thread(other).start()
    told = here.brief()
    assert first.process.poll() is None
    assert told.work == (first.session, REQUEST) and told.states == {first.session: "unfinished"}
    for text in (started, told.text):
        assert "Why it stopped" in text and "right now" not in text
    here.synced(first, state="unfinished")
    assert here.first_of_probe()["stopped"] in told.text

    first.prompt("Try again.")
    assert here.brief().states == {first.session: "live"}


def test_a_journal_that_cannot_be_read_does_not_pass_for_an_empty_one(here):
    with here.entered():
        here.journal.database.mkdir()
    told = here.brief()
    assert told.codes == ["journal_away"] and "No open task" not in told.text


def test_work_is_taken_from_the_instant_that_its_successor_is_told_to_go_on(here):
    here.killed(is_briefed=False)
    second = here.thread("claude")
    second.start()
    with here.entered(), second.without_a_worker(here.journal):
        second.prompt("continue")
        told = here.brief()
        assert (told.work, told.states) == (None, {second.session: "live"})
        second.kill()
        assert here.brief().work == (second.session, REQUEST)
