from tests.support import finish_work, new_task, remember, start_work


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
    found = ask("search", "ISO", "--force", "--json")
    assert [item["id"] for item in found["items"]] == ["M-1"]


def test_search_shows_the_place_that_matched(client, ask):
    filler = "and much else besides " * 40
    old = remember(client, "Sessions", f"{filler}Authentication is in Redis {filler}")
    assert "Authentication" in ask("search", "auth").stdout
    new = remember(client, supersedes=old)
    assert f"superseded by {new}" in ask("search", old).stdout
