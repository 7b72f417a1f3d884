import json
import random

import pytest
from hypothesis import given, settings

from heyaira.continuity.budget.cards import cost
from heyaira.continuity.text import compact_json
from heyaira.server import mcp
from smoke.rig import seeding
from tests import prose
from tests.support import finish_work, new_task, refused, remember, start_work

COMMIT = "9fceb02d0ae598e95dc970b74767f19372d61af8"
HERE, ELSEWHERE = "https://github.com/example/here", "git@github.com:example/elsewhere.git"


def shown(records):
    return [record["id"] for record in records]


def seed(project, entries):
    project.change(lambda write: seeding.add_entries(write, entries), "owner")


async def test_one_call_finds_the_handoff_and_its_old_decision_in_a_year_of_records(
    project, client
):
    decision = remember(
        client,
        "Sign webhook payloads with Ed25519",
        "Webhook deliveries carry a detached signature.",
        "decision",
        rationale="Receivers can verify without sharing a secret.",
    )
    task = new_task(client, "Verify the webhook signature in the request handler")
    started = start_work(client, task, branch="webhooks")
    finish_work(client, started, result_commit=COMMIT, next_step="Reject a stale header.")
    seed(project, prose.entries(10_000, types=("note", "decision", "decision", "constraint")))
    done = [(entry["title"], entry["body"]) for entry in prose.entries(500)]
    project.change(lambda write: seeding.add_finished_tasks(write, done), "owner")

    probe = client.call("context_probe")

    expected = {"id": task["id"], "version": 3, "branch": "webhooks", "commit": COMMIT}
    assert probe["tasks"][0].items() >= (expected | {"next_step": "Reject a stale header."}).items()
    first = next(entry for entry in probe["memory"] if entry["type"] == "decision")
    assert (first["id"], first["rationale"]) == (
        decision,
        "Receivers can verify without sharing a secret.",
    )
    tools = [
        tool.to_mcp_tool().model_dump(include={"name", "description", "input_schema"})
        for tool in await mcp.local_provider.list_tools()
        if not tool.auth
    ]
    assert len(tools) == 11
    assert cost(tools) + probe["selected_tokens"] < 4000


def test_500_decisions_leave_the_next_step_first_and_coverage_says_what_is_missing(project, client):
    new_task(client, "Ship it", next_step="Tag the release.")
    seed(project, prose.entries(500, types=["decision"]))
    for budget in (300, 2000):
        probe = client.call("context_probe", budget=budget)
        assert probe["tasks"][0]["next_step"] == "Tag the release."
        assert list(probe).index("tasks") < list(probe).index("memory")
        assert probe["selected_tokens"] <= budget
        assert probe["coverage"]["decisions"] == {"shown": len(probe["memory"]), "total": 500}
        assert probe["more_available"]


def test_several_open_tasks_can_be_told_apart_among_many_decisions(project, client):
    for n in range(8):
        new_task(client, f"Task about part {n}", next_step=f"Open file {n} and fix the import.")
    seed(project, prose.entries(300, types=["decision", "constraint"]))
    tasks = client.call("context_probe")["tasks"]
    assert {(task["title"], task["next_step"]) for task in tasks} == {
        (f"Task about part {n}", f"Open file {n} and fix the import.") for n in range(8)
    }


def test_long_records_do_not_crowd_out_the_rest(client):
    long = "A very long story. " * 5000
    wanted = [remember(client, "Short", "Kept.", kind) for kind in ("constraint", "decision")]
    huge = remember(client, "Huge", long, "decision", rationale=long)
    other = new_task(client, "Other task")
    task = new_task(client, "In hand", description=long)
    finish_work(
        client, start_work(client, task), completed_work=long, next_step=long, blockers=long
    )
    probe = client.call("context_probe")
    assert shown(probe["tasks"]) == [task["id"], other["id"]]
    assert set(shown(probe["memory"])) == {*wanted, huge}
    assert probe["tasks"][0]["next_step"].endswith(f"rest in {task['id']}]")
    assert len(compact_json(probe).encode()) < 10_000


def test_the_task_in_hand_follows_the_rules_in_order(client):
    def in_hand(**arguments):
        probe = client.call("context_probe", **arguments)
        return probe["tasks"][0]["id"], probe["manifest"]["chosen_by"]

    a, b, c, d = (new_task(client, f"Task {name}") for name in "abcd")
    assert in_hand() == (d["id"], "latest_open")
    start_work(client, a, "thread-a", branch="one")
    start_work(client, b, "thread-b", branch="two")
    start_work(client, c, "thread-c", branch="three")
    client.call("task_update", task_id=d["id"], expected_version=1, next_step="Wait.")
    assert in_hand() == (c["id"], "latest_in_progress")
    assert in_hand(branch="two", session_ref="new") == (b["id"], "branch")
    assert in_hand(branch="two", session_ref="thread-a") == (a["id"], "session")
    assert in_hand(task_id=d["id"], session_ref="thread-a") == (d["id"], "task_id")
    client.call("task_update", task_id=a["id"], expected_version=2, status="done")
    assert in_hand(session_ref="thread-a") == (c["id"], "latest_in_progress")
    assert in_hand(task_id=a["id"]) == (a["id"], "task_id")
    assert refused(client, "context_probe", task_id="T-99").code == "not_found"


def test_two_threads_in_one_repository_each_get_their_own_next_step(client):
    for name in ("a", "b"):
        start_work(client, new_task(client), f"thread-{name}", branch="main", next_step=name)
    for name in ("a", "b"):
        probe = client.call("context_probe", session_ref=f"thread-{name}", branch="main")
        assert probe["tasks"][0]["next_step"] == name


def test_a_decision_linked_to_the_task_comes_before_newer_ones(project, client):
    task = new_task(client, "Unrelated words")
    linked = remember(client, "Keep it flat", "No nesting.", "decision", task_id=task["id"])
    seed(project, prose.entries(100, types=["decision"]))
    assert client.call("context_probe")["memory"][0]["id"] == linked


def test_the_title_and_the_next_step_each_bring_their_decision(project, client):
    by_title = remember(client, "Invoices round half even", type="decision")
    by_step = remember(client, "Thumbnails use libvips", type="decision")
    seed(project, prose.entries(300, types=["decision"]))
    task = new_task(client, "Fix invoice rounding", next_step="Check the thumbnail cache")
    note = remember(client, "It fails only on Mondays", task_id=task["id"])
    assert set(shown(client.call("context_probe")["memory"])) >= {by_title, by_step, note}


def test_a_dozen_constraints_are_all_shown_before_other_tasks(project, client):
    for entry in prose.entries(15):
        new_task(client, entry["title"], next_step=entry["body"])
    seed(project, prose.entries(12, types=["constraint"]))
    assert client.call("context_probe")["coverage"]["constraints"] == {"shown": 12, "total": 12}


def test_a_repository_leaves_out_the_others_also_behind_the_cursor(project, client):
    project.bind(HERE, "main")
    project.bind(ELSEWHERE)
    mine = {new_task(client, repository=HERE)["id"], new_task(client)["id"]}
    mine |= {remember(client, repository=HERE), remember(client)}
    finish_work(client, start_work(client, new_task(client, repository=ELSEWHERE)))
    remember(client, type="decision", repository=ELSEWHERE)

    probe = client.call("context_probe", repository="git@github.com:Example/Here.git")
    assert set(shown(probe["tasks"] + probe["memory"])) == mine
    assert (probe["warnings"], probe["coverage"]["decisions"]["total"]) == ([], 0)
    small = client.call("context_probe", repository=HERE, budget=300)
    rest = client.call("context_expand", cursor=small["next_cursor"])
    assert set(shown(small["tasks"] + small["memory"] + rest["items"])) == mine


@pytest.mark.parametrize("repository", [ELSEWHERE, "/some/folder"])
def test_a_token_used_in_another_projects_repository_is_warned(project, client, repository):
    assert client.call("context_probe", repository=repository)["warnings"] == []
    project.bind(HERE)
    probe = client.call("context_probe", repository=repository, budget=300)
    assert probe["project"] == project.name
    assert project.name in probe["warnings"][0]


@pytest.fixture(scope="module")
def awkward(new_project):
    """A project whose every field is of an awkward size or script."""
    chance, project = random.Random(3), new_project()
    client = project.client()

    def text(longest=20_000):
        return prose.mixed_text(chance, longest)

    for _ in range(12):
        task = new_task(client, text(500), description=text())
        started = start_work(client, task, text(500), branch=text(500), start_commit=COMMIT)
        fields = ("completed_work", "next_step", "blockers", "test_summary")
        finish_work(client, started, result_commit=COMMIT, **{name: text() for name in fields})
        for kind in ("note", "decision", "constraint"):
            remember(client, text(500), text(), kind, rationale=text(), task_id=task["id"])
    return client


@settings(max_examples=150)
@given(budget=prose.budgets, task=prose.st.integers(1, 12))
def test_no_response_exceeds_its_budget(awkward, budget, task):
    probe = awkward.call("context_probe", budget=budget, task_id=f"T-{task}")
    assert probe["tasks"][0].keys() >= {"version", "next_step"}
    pages = [
        awkward.call("context_expand", budget=budget, **arguments)
        for arguments in (
            {"cursor": probe["next_cursor"]},
            {"query": f"{' '.join(prose.WORDS)} {probe['tasks'][0]['next_step']}"[:2000]},
            {"item_id": f"R-{task}"},
        )
    ]
    assert all(page["items"] for page in pages)
    for result in (probe, *pages):
        assert cost(result) <= result["selected_tokens"] <= budget
        assert budget > 2000 or len(json.dumps(result, ensure_ascii=False).encode()) < 10_000
