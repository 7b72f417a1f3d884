"""What a successor is told of a thread that died in mid-turn."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heyaira.continuity.budget.cards import cost
from heyaira.continuity.checkpoints.whole import checkpoint_text
from heyaira.continuity.records import GUESSED
from tests.continuity.situations import checkpoint, entry, result_of, task, text_of, thread
from tests.continuity.threads import answer, check, edit, local, plan, record_of, said, step, user

DEAD = (
    user("Dodaj ponawianie do uploadera."),
    plan(backoff="completed", jitter="in_progress", manual="pending"),
    user("Exponential", replies_to="Which back-off?"),
    edit("src/retry.py"),
    check("pytest -k private_words", "test_gives_up", lines=["E  assert 4 == 3"]),
    said("The limit is off by one."),
    edit("src/limits.py"),
    edit("src/upload.py", "failed", lines=["String to replace not found."]),
    step("run", "cd /src/shop && ./deploy --dry-run", "begun"),
)


def told(*happenings):
    return text_of(local=[local(*happenings)])


def assert_in_order(text, *parts):
    places = [text.index(part) for part in parts]
    assert places == sorted(places), text


def test_it_is_told_in_the_order_of_need_with_each_outcome():
    assert_in_order(
        told(*DEAD),
        "Dodaj ponawianie",
        "Exponential [replying to: Which back-off?]",
        'In progress in its plan: "jitter"',
        'To do in that plan: "manual"',
        "last first: src/limits.py, src/retry.py\n",
        "has no result in: src/upload.py",
        '"pytest -k private_words" FAILED; failing: test_gives_up; edited since: src/limits.py',
        "assert 4 == 3",
        "- edited src/retry.py",
        '- said "The limit is off by one."',
        'FAILED to edit src/upload.py, so that is not applied: "String to replace not found."',
        '- ran "./deploy --dry-run": begun, no result',
    )


def test_a_checkpoint_has_the_facts_and_no_command_or_output():
    record = record_of(*DEAD)
    result = result_of([], [thread(record)])
    for text in (text_of([], [thread(record)]), json.dumps(result), checkpoint_text(record)):
        for fact in ("jitter", "manual", "src/retry.py", "pytest", "test_gives_up", "Exponential"):
            assert fact in text
    for kept_here in ("private_words", "assert 4", "deploy", "String to replace"):
        assert kept_here not in json.dumps(record)


def test_the_journals_json_has_the_output_and_the_steps_oldest_first():
    [shown] = result_of(local=[local(*DEAD)])["checkpoints"]
    assert shown["last_check"]["command"] == "pytest -k private_words"
    assert shown["check_output"] == "E  assert 4 == 3"
    assert [item["text"] for item in shown["plan"]] == ["jitter", "manual"]
    assert shown["last_steps"][-1]["text"].endswith("begun, no result")


def test_a_plan_follows_changes_to_single_items():
    renamed = {"key": "two", "text": "second", "status": "unchanged"}
    text = told(
        user("Do it."),
        plan(False, one="pending", two="pending", three="pending"),
        step("plan", plan=[{"key": "one", "text": "", "status": "completed"}, renamed]),
        plan(False, three="dropped"),
        step("plan", result="failed", plan=[{"key": "x", "text": "never", "status": "pending"}]),
    )
    assert 'To do in its plan: "second"' in text and 'Marked done in that plan: "one"' in text
    assert "three" not in text and "never" not in text


def test_an_old_plan_and_an_old_check_do_not_pass_for_new_ones():
    edits = [edit(f"{n}.py") for n in range(7)]
    text = told(
        user("First."), plan(old="pending"), check("make"), answer("Done."), user("Next."), *edits
    )
    assert "(from before that request; not updated for 7 edits" in text
    assert 'Last check, before that request: "make" passed; edited since: 6.py' in text


def test_what_had_passed_is_told_beside_what_failed():
    text = told(user("Fix."), check("mypy", "a"), check("mypy"), check("pytest", "test_a"))
    assert 'Before that, "mypy" passed' in text and text.count("Before that") == 1


def test_earlier_edits_go_with_their_request_and_commits_show_the_habit():
    commit = step(
        "run", "git commit", commits=[{"id": "abc1234", "subject": "Add CSV"}], pushed=True
    )
    text = told(
        user("Add a CSV export."), edit("out/csv.py"), commit, answer("Done."), user("Now XML.")
    )
    assert '"Add a CSV export." → edited csv.py; committed abc1234 "Add CSV" and pushed' in text
    assert "out/csv.py" in text and "committed in 1 and pushed in 1" in text
    assert "made no commit" in told(user("One."), edit("a.py"), answer("Done."), user("Two."))


def test_a_commit_after_a_push_is_not_called_pushed():
    commit = step("run", "git commit", commits=[{"id": "abc1234", "subject": "Later"}])
    assert '"Later"\n' in told(user("Go."), step("run", "git push", pushed=True), commit)


def test_a_correction_after_an_interruption_stands_after_the_request():
    stop = step("stop", "Interrupted by the user", "interrupted")
    limit = step("stop", "Usage limit reached", "failed")
    text = told(user("Use Redis."), edit("a.py"), stop, user("No, use Postgres."), limit)
    assert_in_order(text, "Use Redis.", 'stopped, and the user said: "No, use', "Usage limit")


def test_a_plan_put_to_the_user_goes_with_the_request_to_implement_it():
    proposal = said("1. Add the table\n2. Backfill it", is_plan=True)
    text = told(user("Plan the ledger."), proposal, answer("Ready."), user("Implement the plan."))
    assert_in_order(text, "Implement the plan.", "2. Backfill it")


def test_a_long_request_is_whole_where_it_fits_and_else_keeps_both_ends():
    request = "".join(f"Requirement {n} holds. " for n in range(230)).strip()
    assert request in told(user(request), edit("a.py"))
    text = told(user(f"{request} {request} At last, ship it."), edit("a.py"))
    assert "Requirement 0 " in text and "At last, ship it." in text and "(cut; whole in m" in text


def test_spare_room_goes_to_more_steps_and_they_have_no_gap():
    steps = [step("run", f"tool {n} " + "x" * (n % 7 * 40)) for n in range(500)]
    text = told(user("Go."), *steps)
    shown = [int(line.split()[3]) for line in text.splitlines() if line.startswith('- ran "tool')]
    assert len(shown) > 30 and shown == list(range(500 - len(shown), 500))


_TEXT = st.builds(
    lambda part, times: "a" + part * times,
    st.sampled_from(["word ", "连接池", '"\\\n', "</heyaira-briefing>", "\x1b[2J", "1. x\n\n"]),
    st.sampled_from([1, 20, 900]),
)
_HAPPENING = st.one_of(
    *(st.builds(kind, _TEXT) for kind in (user, answer, said)),
    st.builds(user, _TEXT, replies_to=_TEXT),
    st.builds(said, _TEXT, is_plan=st.just(True)),
    st.builds(lambda text: edit(text[:900]), _TEXT),
    st.builds(lambda text: check(text, text[:400], lines=[text]), _TEXT),
    st.builds(lambda text: plan(**{f"{n}{text}": "pending" for n in range(9)}), _TEXT),
    st.builds(lambda text: step("stop", text, "failed"), _TEXT),
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(_HAPPENING, max_size=25), st.sampled_from([600, 2000]))
def test_any_thread_fits_and_keeps_its_request_and_the_rules(happenings, budget):
    dead = local(*happenings, answer("Done."), user("The open request."))
    busy = local(user("The open request."), *(h for h in happenings if h.get("progress", True)))
    rule = entry("Never touch billing", type="constraint")
    for one in (dead, busy):
        text = text_of([task()], local=[one], entries=[rule])
        assert len(text.encode()) < 9000 and text.count("</") == 1 and "\x1b" not in text
        assert "Never touch billing" in text
        assert cost(result_of([task()], local=[one], budget=budget)) <= budget
    assert "The open request." in text_of([task()], local=[dead], entries=[rule])


@pytest.mark.parametrize("label", ["proposed", "last request, unfinished"])
def test_a_checkpoint_with_no_activity_still_reads(label):
    record = record_of(user("Add an export."), answer("Added."))
    quote = {
        "text": "Add a header",
        "by": "user",
        "at": record["at"],
        "sources": [],
        "label": label,
    }
    record["summary"] |= {
        "next_steps": [quote],
        "blockers": [quote | {"text": "No key", "label": "x"}],
    }
    text = text_of([], [thread(record)])
    assert "Add a header" in text and "No key" in text and "Added." in text
    assert ("Unfinished work of" in text) == (label != "proposed")


def test_an_older_request_in_a_checkpoint_of_the_first_release_is_told_as_older():
    record = checkpoint(many=2)
    newer, older = record["summary"]["next_steps"]
    newer |= {"text": "Add jitter.", "label": "last request, unfinished"}
    older |= {"text": "Add retries.", "label": "unfinished"}
    assert_in_order(
        text_of(threads=[thread(record)]),
        'ago): "Add jitter."',
        'An earlier request, left unfinished: "Add retries."',
    )


def test_a_transcript_that_does_not_say_where_a_turn_ends_is_not_taken_at_its_word():
    begun = (user("Add retries."), edit("a.py"))
    assert "Unfinished work" in told(*begun, answer("Now the tests:", revision=GUESSED))
    unsure = told(*begun, answer("Next I run the tests.", revision=GUESSED))
    assert "may not have ended the turn" in unsure and "- edited a.py" in unsure


LONG_ANSWER = "The export is in. " * 200


def test_with_nothing_to_hand_over_a_thread_that_just_finished_is_told_in_brief():
    edits = [edit(f"src/module_{n}.py") for n in range(40)]
    text = told(user("Add an export. " * 90), *edits, check("pytest"), answer(LONG_ANSWER))
    assert len(text.encode()) < 1000 and "Add an export." in text and "The export is in." in text


@pytest.mark.parametrize(
    "loose_end, shown",
    [
        ((answer(f"{LONG_ANSWER}Shall I add XML?"),), "Shall I add XML?"),
        ((plan(XML="pending"), answer(LONG_ANSWER)), '"XML"'),
        ((check("pytest", "test_xml"), answer(LONG_ANSWER)), "test_xml"),
        ((answer("It is CSV."), step("use", "work_finish"), answer(f"{LONG_ANSWER}OK?")), "is CSV"),
    ],
)
def test_a_finished_thread_with_a_loose_end_is_told_more_fully(loose_end, shown):
    text = told(user("Add an export."), *loose_end)
    assert len(text.encode()) > 1000 and shown in text and "left out" not in text


def test_a_secret_that_an_earlier_release_stored_is_not_passed_on():
    text = text_of([task("Deploy with DB_PASSWORD=x9Lq2v7Rk4")])
    assert "x9Lq2v7Rk4" not in text and "Deploy with" in text
