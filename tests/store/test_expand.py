import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smoke.rig import seeding
from tests import prose
from tests.support import finish_work, new_task, refused, remember, start_work


def fill(project, client, chance, entries):
    """Gives the id of every record that has `cache` in it, which is all of them."""
    rows = [row | {"title": f"cache {row['title']}"} for row in prose.entries(entries)]
    project.change(lambda write: seeding.add_entries(write, rows), "owner")
    names = {f"M-{n + 1}" for n in range(entries)}
    for _ in range(12):
        task = new_task(client, f"cache {prose.sentence(chance, 4)}")
        started = start_work(client, task, next_step="cache")
        names |= {task["id"], started["receipt"]["id"]}
    return names


def disturb(client, chance, superseded):
    """A write that moves a record in the ranking, or to another shelf."""
    text = f"cache {prose.sentence(chance, chance.randint(1, 40))}"
    task = client.call("task_get", task_id=chance.randint(1, 12))
    change = {"task_id": task["task"]["id"], "expected_version": task["task"]["version"]}
    match chance.randrange(4):
        case 0:
            remember(client, text[:500], text, supersedes=superseded.pop())
        case 1:
            client.call("task_update", **change, title=text[:500])
        case 2:
            client.call("task_update", **change, status=chance.choice(["done", "todo"]))
        case 3 if task["receipts"][0]["state"] != "finished":
            finish_work(client, task | {"receipt": task["receipts"][0]}, completed_work=text)


@pytest.mark.parametrize(
    ("tool", "arguments", "entries"),
    [
        ("context_expand", {}, 150),
        ("context_expand", {"query": "cache request queue"}, 150),
        # So many matches that the first page does not score them all.
        ("context_expand", {"query": "cache request handler module", "budget": 9000}, 1200),
        ("memory_search", {"query": "cache request", "limit": 7}, 150),
        ("memory_search", {"query": "cache request handler module", "limit": 60}, 1200),
        # So many that later pages do not either.
        ("memory_search", {"query": " ".join(prose.WORDS[:30]), "limit": 70}, 2300),
        # In other forms.
        ("memory_search", {"query": "cachen", "limit": 7}, 150),
        ("context_expand", {"query": "cachen configuration", "budget": 700}, 60),
        ("memory_search", {"query": "cache", "include_superseded": True}, 150),
        ("memory_search", {"include_superseded": True, "limit": 7}, 150),
    ],
)
def test_following_cursors_during_writes_yields_each_item_once(
    project, client, tool, arguments, entries
):
    chance = random.Random(entries)
    expected = fill(project, client, chance, entries)
    if tool == "memory_search":
        expected = {name for name in expected if name.startswith("M")}
    elif "query" not in arguments:
        expected |= {f"T-{n + 1}@1" for n in range(12)}
    superseded, seen = chance.sample(range(1, entries), min(140, entries - 1)), Counter()
    for page in client.pages(tool, **arguments):
        found = page.get("items") or page["entries"]
        assert found
        seen.update(item["id"] for item in found)
        for _ in range(4):
            disturb(client, chance, superseded)
    assert seen == Counter(expected)


def test_a_probes_cursor_brings_the_rest_and_nothing_twice(project, client):
    chance = random.Random(5)
    expected = fill(project, client, chance, 80) | {f"T-{n + 1}@1" for n in range(12)}
    page = client.call("context_probe")
    seen = Counter(record["id"] for record in page["tasks"] + page["memory"])
    while page["more_available"]:
        budget = chance.choice([300, 500, 2000])
        page = client.call("context_expand", cursor=page["next_cursor"], budget=budget)
        seen.update(item["id"] for item in page["items"])
    assert seen == Counter(expected)


def test_a_probes_cursor_may_be_narrowed(client):
    first, second = new_task(client, "Alpha"), new_task(client, "Beta")
    start_work(client, first)
    cursor = client.call("context_probe")["next_cursor"]
    by_query = client.call("context_expand", cursor=cursor, query="beta")
    assert [item["id"] for item in by_query["items"]] == [second["id"]]
    by_task = client.call("context_expand", cursor=cursor, task_id=first["id"])
    assert [item["id"] for item in by_task["items"]] == ["R-1", "T-1@1"]


def test_one_item_is_read_whole_although_it_changes_meanwhile(client):
    description = "".join(f"Line {n} of the plan, 计划。\n" for n in range(900))
    task = new_task(client, "Plan", description=description)
    parts = []
    for page in client.pages("context_expand", item_id="t-1", budget=1500):
        parts += [item["text"] for item in page["items"]]
        change = {"expected_version": task["version"], "next_step": "Step. " * task["version"]}
        task = client.call("task_update", task_id="T-1", **change)["task"]
    assert len(parts) > 3
    assert "".join(parts) == f"Plan\nDescription: {description}"


def test_an_earlier_version_is_readable_and_does_not_look_current(client):
    new_task(client, "Plan", next_step="First idea.")
    client.call("task_update", task_id="T-1", expected_version=1, next_step="Second idea.")
    (item,) = client.call("context_expand", item_id="T-1@1")["items"]
    assert (item["id"], item["kind"]) == ("T-1@1", "task_version")
    assert item["text"] == "Plan\nNext step: First idea."
    assert client.call("context_expand", query="first")["items"] == []


@pytest.mark.parametrize("item_id", ["M-9", "T-9", "R-9", "T-1@7", "nonsense"])
def test_an_unknown_item_is_not_found(client, item_id):
    new_task(client)
    assert refused(client, "context_expand", item_id=item_id).code == "not_found"


@pytest.fixture(scope="module")
def cursors(new_project):
    """A project, its owner, and one cursor of each kind with the call that it belongs to."""
    project = new_project()
    client = project.client()
    fill(project, client, random.Random(1), 30)
    remember(client, body="long " * 2000)
    calls = [
        ("context_expand", {"budget": 300}),
        ("context_expand", {"budget": 300, "query": "cache"}),
        ("context_expand", {"budget": 300, "item_id": "M-31"}),
        ("memory_search", {"limit": 1}),
        ("memory_search", {"limit": 1, "query": "cache"}),
        ("task_list", {"limit": 1}),
    ]
    return project, client, [(t, client.call(t, **a)["next_cursor"]) for t, a in calls]


def test_a_cursor_is_good_only_for_its_project_subject_tool_and_query(cursors, client):
    project, owner, made = cursors
    teammate = project.client("teammate")
    for tool, cursor in made:
        assert project.client().call(tool, cursor=cursor)["project"] == project.name
        other_tool = "task_list" if tool != "task_list" else "memory_search"
        changed = {"status": "done"} if tool == "task_list" else {"query": "queue"}
        for error in (
            refused(client, tool, cursor=cursor),
            refused(teammate, tool, cursor=cursor),
            refused(owner, other_tool, cursor=cursor),
            refused(owner, tool, cursor=cursor, **changed),
        ):
            assert (error.code, "cursor" in error.message) == ("invalid_input", True)


@settings(max_examples=200)
@given(data=st.data())
def test_a_forged_cursor_is_refused(cursors, data):
    _, owner, made = cursors
    tool, cursor = data.draw(st.sampled_from(made))
    start = data.draw(st.integers(0, len(cursor)))
    end = data.draw(st.integers(start, len(cursor)))
    forged = cursor[:start] + data.draw(st.text("0123456789~x_q") | st.text()) + cursor[end:]
    if forged.strip() not in ("", cursor):
        assert refused(owner, tool, cursor=forged).code == "invalid_input"
