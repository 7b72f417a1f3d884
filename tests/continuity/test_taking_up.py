import pytest

from heyaira.continuity.checkpoints.taking_up import offer, taken_up
from heyaira.continuity.checkpoints.turns import split_turns
from tests.continuity.threads import answer, edit, record_of, user

REQUEST = "Add retries with jitter to the uploader."
DONE = answer("Done.")
SAME, OTHER = edit("upload.py"), edit("README.md")


def takes_up(*happenings, is_in_front=True, request=REQUEST):
    work = offer(record_of(user(request), SAME), is_in_front=is_in_front)
    said = [user(one) if isinstance(one, str) else one for one in happenings]
    return taken_up(split_turns(said), [work]) is not None


@pytest.mark.parametrize(
    "prompt",
    [
        "continue",
        "Can you pick up where Codex left off?",
        "Continue, and keep the API as it is.",
        "Continue s'il te plaît",
        "Bitte weitermachen",
        "Continúa por favor",
        "Продолжай, пожалуйста",
        "続けてください",
        "请继续",
        "계속해 주세요",
        "Finish the retries",
        REQUEST.upper(),
    ],
)
def test_a_fresh_thread_that_is_told_to_go_on_takes_the_work_up(prompt):
    assert takes_up(prompt) and takes_up(prompt, DONE) and takes_up(prompt, SAME, DONE)


@pytest.mark.parametrize(
    "prompt",
    [
        "Codex hit its usage limit, please continue",
        "Claude crashed. Continue.",
        "I ran out of credits in Codex. Pick up where it left off.",
        "Continue from where we left off yesterday",
        "pick it back up",
        "keep working",
        "complete the remaining work",
        "continue with the plan",
        "continue until the tests pass",
        "take it from here",
        "try again",
        "请继续",
    ],
)
def test_a_plain_go_ahead_counts_whichever_files_come_next(prompt):
    assert takes_up(prompt) and takes_up(prompt, OTHER, DONE)


@pytest.mark.parametrize(
    "prompt",
    [
        "fix #123",
        "implement 42",
        "/review",
        "continue with T-12",
        "Finish the login page",
        "add a resume page",
        "don't continue",
        "go ahead, delete the branch",
        "Rewrite the README. Go ahead.",
        "Fix the job that crashed",
    ],
)
def test_other_work_does_not_count_even_in_the_same_file(prompt):
    assert not (takes_up(prompt) or takes_up(prompt, OTHER, DONE) or takes_up(prompt, SAME, DONE))


@pytest.mark.parametrize(
    "prompt",
    [
        "hi",
        "Good morning!",
        "Привет",
        "Fix the typo",
        "Update the README",
        "Does the uploader have retries with jitter?",
        "Add retries with jitter to the downloader.",
        "Fix the retry comment in the uploader",
        "Go ahead and rename the module",
        "Weiterleitung reparieren",
        "修复登录页面的样式",
    ],
)
def test_other_words_do_not(prompt):
    assert not (takes_up(prompt) or takes_up(prompt, DONE) or takes_up(prompt, OTHER, DONE))


@pytest.mark.parametrize(
    "happenings",
    [
        ["hi", answer("Hello."), "continue"],
        ["Where were we?", answer("At the retries."), "continue", DONE],
        ["continue", answer("Shall I cap the delay?"), "yes", OTHER, DONE],
        ["What is jitter?", DONE, "continue", SAME],
        ["endelea"],
        ["endelea", SAME, DONE],
        ["Add retries with jitter to the uploader, please hurry", SAME, DONE],
        ["Uploader retries", SAME, DONE],
    ],
)
def test_what_follows_may_show_that_it_did(happenings):
    assert takes_up(*happenings)


@pytest.mark.parametrize(
    "happenings",
    [
        ["Fix the typo", SAME, DONE],
        ["Fix the retry comment in the uploader", SAME, DONE],
        ["Explain how to add retries with jitter to the uploader.", DONE],
        ["Finish the README of the uploader", OTHER, DONE],
        ["修复登录页面继续按钮的样式", OTHER, DONE],
        ["continue", answer("What should I go on with?")],
        ["ok", answer("Ready.")],
        ["Sigue fallando", OTHER, DONE],
        ["fix it", OTHER, DONE],
        ["继续写文档", OTHER, DONE],
        ["Resume: fix the PDF layout", OTHER, DONE],
        ["commit", DONE],
        ["Plan a new logo.", answer("Here is a plan."), "continue", DONE],
        ["Rename the module.", SAME, DONE, "continue", SAME, DONE],
    ],
)
def test_or_that_it_did_not(happenings):
    assert not takes_up(*happenings)


def test_work_that_got_only_a_line_must_be_named():
    assert not takes_up("continue", is_in_front=False)
    assert takes_up("Continue with the retries", is_in_front=False)


def test_a_thread_that_implements_a_plan_of_its_own_takes_up_no_other():
    bare, titled = "Implement the plan.", "Implement the following plan: # Cart {}"
    assert not takes_up("Plan a logo.", answer("1. Draw it."), bare, SAME, DONE, request=bare)
    assert not takes_up(titled.format("page"), SAME, DONE, request=titled.format("totals"))
    assert takes_up(titled.format("totals"), request=titled.format("totals"))
