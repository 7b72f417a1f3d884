from functools import partial

from tests.support import at_once, finish_work, finishing, new_task, refused, remember, start_work


def test_of_twenty_threads_that_start_from_one_version_one_wins(client):
    task = new_task(client)
    results = at_once([partial(start_work, client, task, f"thread-{n}") for n in range(20)])
    outcomes = sorted(getattr(result, "code", "started") for result in results)
    assert outcomes == ["started", *["version_conflict"] * 19]
    page = client.call("task_get", task_id=task["id"])
    assert (len(page["receipts"]), page["task"]["version"]) == (1, 2)


def test_an_overtaken_thread_is_told_how_to_file_its_receipt(project):
    a, b = project.client("thread-a"), project.client("thread-b")
    quiet = start_work(a, new_task(a), start_commit="a" * 40)
    taken = start_work(b, quiet["task"], "thread-b")
    assert quiet["warnings"] == []
    assert "R-1, which thread-a" in taken["warnings"][0]
    states = [receipt["state"] for receipt in a.call("task_get", task_id="T-1")["receipts"]]
    assert states == ["open", "overtaken"]
    handoff = finish_work(b, taken, next_step="B's step.", result_commit="b" * 40)["task"]

    error = refused(a, "work_finish", **finishing(quiet))
    assert (error.code, error.details["current"]) == ("version_conflict", handoff)
    assert "update_task=false" in error.message
    filed = finish_work(a, quiet, update_task=False, result_commit="c" * 40, status="done")
    assert (filed["receipt"]["state"], filed["receipt"]["result_commit"]) == ("finished", "c" * 40)
    assert a.call("task_get", task_id="T-1")["task"] == handoff
    assert (handoff["next_step"], handoff["commit"]) == ("B's step.", "b" * 40)


def test_a_finish_replaces_the_handoff_and_keeps_the_status(client):
    started = start_work(client, new_task(client), start_commit="a" * 7, branch="work")
    assert (started["task"]["status"], started["task"]["commit"]) == ("in_progress", "a" * 7)
    blocked = finish_work(client, started, blockers="No key.", status="blocked")["task"]
    assert (blocked["status"], blocked["blockers"]) == ("blocked", "No key.")
    task = finish_work(client, start_work(client, blocked), result_commit="b" * 7)["task"]
    assert "blockers" not in task
    assert (task["status"], task["branch"], task["commit"]) == ("in_progress", "work", "b" * 7)
    assert (task["version"], task["receipt_id"]) == (5, "R-2")


def test_a_next_step_is_required_unless_the_task_ends_done(project, client):
    started = start_work(client, new_task(client, next_step="Begin."))
    before = project.stored()
    for missing in (None, " "):
        error = refused(client, "work_finish", **finishing(started) | {"next_step": missing})
        assert (error.code, "next_step" in error.message) == ("invalid_input", True)
    assert project.stored() == before
    done = finish_work(client, started, next_step=None, status="done")["task"]
    assert "next_step" not in done
    assert "was done" in start_work(client, done)["warnings"][0]


def test_a_receipt_is_finished_once_by_the_subject_who_started_it(project, client):
    started = start_work(client, new_task(client))
    assert (
        refused(project.client("teammate"), "work_finish", **finishing(started)).code == "forbidden"
    )
    results = at_once([partial(finish_work, client, started, update_task=False)] * 5)
    outcomes = sorted(getattr(result, "code", "finished") for result in results)
    assert outcomes == ["finished", *["invalid_input"] * 4]


def test_a_probe_consumes_nothing(project):
    a, b, c = (project.client(f"thread-{letter}") for letter in "abc")
    remember(a, "Use one queue", type="decision")
    finish_work(a, start_work(a, new_task(a)), result_commit="a" * 40)
    before = project.stored()

    def recovered(client):
        probe = client.call("context_probe")
        task, entry = probe["tasks"][0], probe["memory"][0]
        return task["next_step"], task["commit"], entry["rationale"], probe["coverage"]

    first = recovered(b)
    assert first[:3] == ("Do the rest.", "a" * 40, "It is simplest.")
    assert recovered(c) == first
    assert project.stored() == before


def test_a_task_keeps_its_repository_or_else_takes_its_receipts(client):
    app, docs = "github.com/acme/app", "github.com/acme/docs"
    for of_task, of_work, expected in [(app, docs, app), (None, docs, docs), (app, None, app)]:
        started = start_work(client, new_task(client, repository=of_task), repository=of_work)
        finished = finish_work(client, started)
        stored = client.call("task_get", task_id=started["task"]["id"])
        assert [each["task"]["repository"] for each in (started, finished, stored)] == [
            expected
        ] * 3
        assert finished["receipt"]["repository"] == (of_work or of_task)
