import json

import pytest

from tests.support import finish_work, new_task, remember, start_work

HOSTILE = "[bold red]loud[/] \x1b]0;title\x07\x1b[2J \x9b31m \u202e"


@pytest.fixture
def ask(heyaira, client):
    def run(*arguments):
        return heyaira(*arguments, HEYAIRA_URL=client.url, HEYAIRA_TOKEN=client.token)

    return run


def test_status_show_and_search_tell_the_story(client, ask):
    task = new_task(client, "Parse dates", next_step="Read the spec.")
    remember(client, "Use ISO dates", type="decision", task_id=task["id"])
    finish_work(client, start_work(client, task), next_step="Add zones.", result_commit="abc1234")

    status = ask("status").stdout
    assert all(text in status for text in ("Add zones.", "R-1", "abc1234", "Use ISO dates"))
    timeline = ask("show", "t-1").stdout.partition("Timeline")[2]
    steps = ["Read the spec.", "Use ISO dates", "version 2 started", "abc1234", "version 3"]
    assert sorted(steps, key=timeline.index) == steps
    assert "It is simplest." in ask("show", "M-1").stdout
    assert "Result commit: abc1234" in ask("show", "R-1").stdout
    found = json.loads(ask("search", "ISO", "--force", "--json").stdout)
    assert [item["id"] for item in found["items"]] == ["M-1"]


@pytest.mark.parametrize("command", ["status", "show T-1", "show M-1", "search loud", "show R-1"])
def test_stored_text_stays_text(client, ask, command):
    remember(client, HOSTILE, HOSTILE, "decision")
    started = start_work(client, new_task(client, HOSTILE), HOSTILE, harness=HOSTILE)
    finish_work(client, started, completed_work=HOSTILE, next_step=HOSTILE)
    printed = ask(*command.split()).stdout
    assert "[bold red]loud[/]" in printed
    assert not set(printed) & set("\x1b\x07\x9b\u202e")


def test_status_says_when_there_is_nothing_yet(ask):
    assert "No receipts yet\n\nNo decisions yet" in ask("status").stdout


def test_failures_are_one_clear_line(heyaira, ask):
    for done, says in ((heyaira("status"), "heyaira connect"), (ask("show", "T-9"), "no task T-9")):
        assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
        assert says in done.stderr
