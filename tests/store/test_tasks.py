import pytest

from smoke.bench.corpus import Task
from smoke.quality.trackers import round_trip
from tests.support import at_once, new_task, refused, remember, start_work


def update(client, task, **fields):
    arguments = {"task_id": task["id"], "expected_version": task["version"]}
    return client.call("task_update", **arguments, **fields)["task"]


def test_text_comes_back_unchanged(client):
    texts = [
        "  spaces and a tab\t",
        "lines\r\nof both\nkinds\n\n",
        "'); DROP TABLE tasks; -- %(title)s {} \\u0000 $1",
        "修复了连接池泄漏 🧵 e\u0301 \u202e",
        '["a", "list"]',
        "null",
    ]
    tasks = [{"title": text, "description": text} for text in texts]
    tasks += [{"title": "No description"}, {"title": "é" * 500, "description": "é " * 50_000}]
    assert (
        round_trip(client, [Task(each["title"], each.get("description", "")) for each in tasks])
        == []
    )


def test_an_omitted_field_stays_and_an_empty_one_clears(client):
    task = new_task(client, description="Why.", next_step="First.")
    assert (task["id"], task["version"], task["status"]) == ("T-1", 1, "todo")
    task = update(client, task, blockers="Waiting.", next_step=None)
    task = update(client, task, description="")
    assert task == client.call("task_get", task_id="T-1")["task"]
    assert (task["version"], task["next_step"], task["blockers"]) == (3, "First.", "Waiting.")
    assert "description" not in task


def test_a_stale_version_changes_nothing_and_shows_the_current_task(project, client):
    task = new_task(client)
    current = update(project.client("teammate"), task, next_step="Theirs.")
    before = project.stored()
    error = refused(client, "task_update", task_id="T-1", expected_version=1, next_step="Mine.")
    assert (error.code, error.details["current"]) == ("version_conflict", current)
    assert current["updated_by"] == "teammate"
    assert refused(client, "task_update", task_id="T-1", expected_version=2).code == "invalid_input"
    assert project.stored() == before


def test_the_list_filters_by_status_and_counts_truly(client):
    for status in ("todo", "in_progress", "blocked", "done", "done"):
        task = update(client, new_task(client), status=status)
    update(client, task, status="blocked")
    for status, numbers in {
        None: [5, 3, 2, 1],
        "all": [5, 4, 3, 2, 1],
        "done": [4],
        "blocked": [5, 3],
    }.items():
        page = client.call("task_list", status=status)
        assert [task["id"] for task in page["tasks"]] == [f"T-{n}" for n in numbers]
        assert (page["total"], page["more_available"]) == (len(numbers), False)
    cursor = client.call("task_list", status="all", limit=1)["next_cursor"]
    assert refused(client, "task_list", status="done", cursor=cursor).code == "invalid_input"


def test_paging_through_233_tasks_while_others_are_written(client):
    tasks = [new_task(client, f"Task {number}") for number in range(233)]
    seen = []
    for turn, page in enumerate(client.pages("task_list")):
        assert page["total"] == 233 + turn
        seen += [task["id"] for task in page["tasks"]]
        new_task(client)
        update(client, tasks[turn], status="in_progress")  # not listed yet
        update(client, tasks[-1 - turn], status="blocked")  # listed already
    assert seen == [task["id"] for task in reversed(tasks)]


def test_tasks_created_at_once_are_numbered_without_gaps(project, client):
    tasks = at_once([lambda: new_task(client)] * 20)
    assert {task["id"] for task in tasks} == {f"T-{number}" for number in range(1, 21)}
    events = project.sql("SELECT number FROM events WHERE project_id = %s ORDER BY 1", project.id)
    assert [event["number"] for event in events] == list(range(1, len(events) + 1))


def test_a_repository_is_named_in_any_way_but_must_be_the_projects(project, client):
    key = "github.com/acme/app"
    assert new_task(client, repository="git@github.com:Acme/app.git")["repository"] == key
    assert refused(client, "task_create", title="A", repository="app").code == "invalid_input"
    project.bind(f"https://{key}")
    for name in ("app", "acme/app", f"ssh://git@{key}.git"):
        assert new_task(client, repository=name)["repository"] == key
    error = refused(client, "task_create", title="A", repository="github.com/acme/other")
    assert (error.code, key in error.message) == ("not_found", True)


@pytest.mark.parametrize(
    "path",
    ["/srv/app.git", "../app", "~/app/.git", "file:///srv/app/", "C:\\git\\app", "/a@b.org/c/app"],
)
def test_reads_and_writes_take_a_local_path_alike(project, client, path):
    task = new_task(client, repository=path)
    started = start_work(client, task, repository=path)
    entry = client.call("memory_get", memory_id=remember(client, repository=path))["entry"]
    assert not any("repository" in one for one in (task, started["receipt"], entry))
    new_task(client, repository="github.com/acme/app")
    probe = client.call("context_probe", repository=path)
    assert (len(probe["tasks"]), probe["warnings"]) == (2, [])

    project.bind("https://github.com/acme/docs")
    assert refused(client, "task_create", title="A", repository=path).code == "not_found"
    assert project.name in client.call("context_probe", repository=path)["warnings"][0]

    project.bind("https://github.com/acme/app")
    assert new_task(client, repository=path)["repository"] == "github.com/acme/app"
    assert client.call("context_probe", repository=path)["warnings"] == []
