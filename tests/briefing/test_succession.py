"""Unfinished work passes from thread to thread, and stays in front until one finishes it."""

import json

from tests.briefing.clones import REQUEST
from tests.support import new_task


def test_work_keeps_its_request_plan_and_edits_across_harnesses_and_clones(here, new_clone):
    there = new_clone()
    first = here.working(REQUEST, "upload.py", is_briefed=False)
    first.plan("Wrap the call", "Cap the delay")
    first.kill()
    here.settle()
    here.killed("continue", "retry.py", harness="claude")
    there.killed("Mach bitte weiter")
    last = there.working(REQUEST.lower(), harness="claude")
    compacted = last.start("compact")
    assert there.brief().states == {last.session: "live"}
    last.kill()
    there.settle()
    for clone in (here, there):
        assert clone.brief().work == (last.session, REQUEST)
        assert clone.brief().states == {last.session: "unfinished"}
    for text in (
        compacted,
        here.brief().text,
        there.brief().text,
        json.dumps(here.first_of_probe()),
    ):
        assert all(one in text for one in (REQUEST, "Cap the delay", "upload.py", "retry.py"))
    assert here.brief("--thread", first.session).work == (last.session, REQUEST)

    there.answered("继续")
    there.settle()
    for clone in (here, there):
        assert clone.brief().work is None
        assert "unfinished" not in clone.brief().states.values()


def test_questions_a_greeting_and_another_edit_leave_the_work_in_front(here):
    first = here.killed(REQUEST, "upload.py", is_briefed=False)
    here.answered("What does the uploader do on a time-out?")
    here.answered("Fix the typo", "upload.py", harness="claude")
    greeted = here.working("hi")
    assert here.brief().work == (first.session, REQUEST)
    greeted.answer("Hello.")
    cut = here.killed("Which retries does the uploader have?")
    assert here.brief().work == (first.session, REQUEST)
    assert here.first_of_probe(branch="main")["session"] == first.session
    assert here.json("journal", "probe")["checkpoints"][0]["session"] == first.session

    greeted.prompt("Please carry on.")
    greeted.answer("The uploader retries now.")
    here.settle()
    assert first.session not in here.brief().states
    listed = {one["session"]: one for one in here.json("journal", "sessions")}
    assert [listed[one.session]["state"] for one in (first, cut, greeted)] == [
        "continued",
        "unfinished",
        "finished",
    ]
    (row,) = (row for row in here.run("journal", "sessions").splitlines() if first.session in row)
    assert all(word in row for word in ("continued", "main", "Add retries"))


def test_a_thread_that_is_resumed_has_its_work_back_from_its_successor(here):
    first = here.killed(is_briefed=False)
    second = here.killed("continue", "retry.py")
    resumed = here.thread()
    resumed.session, resumed.transcript = first.session, first.transcript
    assert "retry.py" in resumed.start("resume")
    here.settle()
    assert here.brief().work == (second.session, REQUEST)
    resumed.prompt("Go on, and log each try.")
    assert (here.brief().work, here.brief().states) == (None, {first.session: "live"})
    resumed.answer("Done.")
    assert (here.brief().work, here.brief().states) == (None, {first.session: "finished"})


def test_a_thread_that_was_only_told_to_go_on_does_not_displace_its_task(here, client):
    new_task(client, "Make uploads reliable", next_step="Cap the delay.")
    here.killed("continue", "retry.py")
    told = here.brief()
    assert told.work == ("T-1", "Make uploads reliable")
    assert told.text.index("Cap the delay.") < told.text.index("Edited for that request")


def test_a_forgotten_predecessor_leaves_no_word_in_its_successor(here, new_clone):
    first = here.killed(REQUEST, "upload.py", is_briefed=False)
    second = here.killed("continue", "retry.py")
    here.run("journal", "forget", first.session)
    for clone in (here, new_clone()):
        told = clone.brief()
        assert told.states == {second.session: "unfinished"} and "request_unknown" in told.codes
        assert "back-off" not in told.text + json.dumps(here.first_of_probe())
