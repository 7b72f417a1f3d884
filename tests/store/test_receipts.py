from functools import partial

import pytest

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
    again = start_work(client, blocked, branch="work")
    task = finish_work(client, again, result_commit="b" * 7)["task"]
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


def test_a_task_takes_its_receipts_repository_or_else_keeps_its_own(client):
    app, docs = "github.com/acme/app", "github.com/acme/docs"
    for of_task, of_work, expected in [(app, docs, docs), (None, docs, docs), (app, None, app)]:
        started = start_work(client, new_task(client, repository=of_task), repository=of_work)
        finished = finish_work(client, started)
        stored = client.call("task_get", task_id=started["task"]["id"])
        assert [each["task"]["repository"] for each in (started, finished, stored)] == [
            expected
        ] * 3
        assert finished["receipt"]["repository"] == (of_work or of_task)


APP, DOCS, OLD, NEW = "github.com/acme/app", "github.com/acme/docs", "a" * 40, "b" * 40


def handed_off(client):
    started = start_work(client, new_task(client), repository=APP, branch="work")
    return finish_work(client, started, result_commit=OLD, status="blocked", blockers="No key.")


def place_of(task):
    return tuple(task.get(name) for name in ("repository", "branch", "commit"))


@pytest.mark.parametrize(
    ("at_start", "at_finish", "place"),
    [
        ({}, {}, (APP, "work", OLD)),
        ({"repository": APP, "branch": "work"}, {}, (APP, "work", OLD)),
        ({"start_commit": OLD[:7]}, {}, (APP, "work", OLD[:7])),
        ({"branch": "new"}, {}, (APP, "new", None)),
        ({"start_commit": NEW}, {}, (APP, None, NEW)),
        ({"repository": DOCS}, {}, (DOCS, None, None)),
        ({"repository": DOCS, "branch": "work"}, {}, (DOCS, "work", None)),
        ({}, {"branch": "work"}, (APP, "work", OLD)),
        ({}, {"branch": "new"}, (APP, "new", None)),
        ({}, {"result_commit": NEW}, (APP, None, NEW)),
        ({"branch": "work", "start_commit": OLD}, {"branch": "new"}, (APP, "new", None)),
        ({"branch": "work", "start_commit": OLD}, {"result_commit": NEW}, (APP, "work", NEW)),
    ],
)
def test_repository_branch_and_commit_come_from_one_place(client, at_start, at_finish, place):
    started = start_work(client, handed_off(client)["task"], **at_start)
    assert at_finish or place_of(started["task"]) == place
    assert place_of(finish_work(client, started, **at_finish)["task"]) == place
    assert place_of(client.call("task_get", task_id="T-1")["task"]) == place


def handoff_of(task):
    return {k: v for k, v in task.items() if k not in ("version", "updated_at", "updated_by")}


@pytest.mark.parametrize("earlier", ["none", "finished", "open"])
def test_a_task_that_was_taken_by_mistake_is_given_back(project, client, earlier):
    if earlier == "finished":
        task = handed_off(client)["task"]
    else:
        task = new_task(client, next_step="Begin.")
        task = start_work(client, task, branch="work")["task"] if earlier == "open" else task
    other = project.client("teammate")
    wrong = {"repository": DOCS, "branch": "wrong", "start_commit": NEW, "next_step": "Wrong."}
    mistake = start_work(other, task, "thread-b", **wrong)
    finish_work(other, mistake, update_task=False)
    page = client.call("task_get", task_id="T-1", history=True)
    assert handoff_of(page["task"]) == handoff_of(task)
    states = [receipt["state"] for receipt in page["receipts"]]
    assert states == ["finished", *[earlier] * (earlier != "none")]
    assert [one["action"] for one in page["history"][:2]] == ["given_back", "started"]
    assert page["history"][1]["next_step"] == "Wrong."
    assert "Wrong." in client.whole_item(f"T-1@{task['version'] + 1}")["text"]
    assert bool(start_work(other, page["task"])["warnings"]) == (earlier == "open")
    assert "wrong" not in client.whole_item(f"T-1@{task['version'] + 2}")["text"].lower()


@pytest.mark.parametrize(
    ("subject", "change", "branch"),
    [
        ("teammate", {"title": "Renamed"}, "wrong"),
        ("owner", {"next_step": "Perhaps another thread's."}, "wrong"),
        ("owner", {"title": "Renamed"}, "work"),
    ],
)
def test_giving_a_task_back_undoes_no_later_change(project, client, subject, change, branch):
    mistake = start_work(client, handed_off(client)["task"], branch="wrong")
    project.client(subject).call("task_update", task_id="T-1", expected_version=4, **change)
    task = finish_work(client, mistake, update_task=False)["task"]
    assert (change | {"branch": branch}).items() <= task.items()


@pytest.mark.parametrize("blank", ["", " ", []])
def test_blank_arguments_at_the_start_erase_nothing(client, blank):
    task = handed_off(client)["task"]
    blanks = dict.fromkeys(("start_commit", "branch", "repository", "model", "request_id"), "")
    started = start_work(client, task, **blanks, next_step=blank)["task"]
    assert handoff_of(started) == handoff_of(task) | {"status": "in_progress", "receipt_id": "R-2"}
