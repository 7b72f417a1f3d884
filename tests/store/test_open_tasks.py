"""The newest open tasks, and their counts, which are read without reading all of them."""

import random

from tests.support import finish_work, new_task, start_work

HERE, ELSEWHERE = "https://example.com/team/here", "https://example.com/team/elsewhere"
OPEN = ("todo", "in_progress", "blocked")


def test_counts_and_order_follow_every_kind_of_change(project, client):
    chance = random.Random(1)
    places = [None, HERE, ELSEWHERE]
    tasks = [new_task(client, repository=chance.choice(places)) for _ in range(40)]
    for turn in range(80):
        task = client.call("task_get", task_id=chance.choice(tasks)["id"])["task"]
        status = chance.choice([*OPEN, *OPEN, "done", "cancelled"])
        change = {"status": status, "blockers": chance.choice(["", "Waits."])}
        if turn % 2:
            where = {"repository": chance.choice(places), "branch": chance.choice(["a", "b"])}
            finish_work(client, start_work(client, task, **where), **change)
        else:
            client.call(
                "task_update", task_id=task["id"], expected_version=task["version"], **change
            )

    rows = project.sql(
        "SELECT * FROM tasks WHERE project_id = %s ORDER BY updated_at DESC", project.id
    )
    for status in (*OPEN, "done", "cancelled"):
        total = client.call("task_list", status=status)["total"]
        assert total == sum(row["status"] == status for row in rows) > 0
    for place, branch in [(None, None), (None, "a"), (HERE, "b"), (ELSEWHERE, "unknown")]:
        keys = (None, place and place.removeprefix("https://"))
        wanted = [r for r in rows if r["status"] in OPEN and (not place or r["repository"] in keys)]
        wanted.sort(key=lambda r: 0 if branch and r["branch"] == branch else 1 + _waits(r))
        probe = client.call("context_probe", repository=place, branch=branch, budget=700)
        shown = [task["id"] for task in probe["tasks"]]
        assert 2 < len(shown) < len(wanted)
        assert shown == [f"T-{row['number']}" for row in wanted[: len(shown)]]
        for category, field in [("next_steps", "next_step"), ("blockers", "blockers")]:
            assert probe["coverage"][category]["total"] == sum(bool(r[field]) for r in wanted)


def _waits(row):
    return row["status"] != "in_progress"


def test_old_work_is_found_behind_more_newer_tasks_than_a_probe_reads(client):
    of_session, of_branch, of_repository = (new_task(client) for _ in range(3))
    start_work(client, of_session, "old", repository=ELSEWHERE)
    start_work(client, of_branch, repository=ELSEWHERE, branch="old")
    start_work(client, of_repository, repository=HERE)
    for _ in range(8):
        start_work(client, new_task(client), repository=ELSEWHERE, branch="main")

    def in_hand(**asked):
        return client.call("context_probe", budget=300, **asked)["tasks"][0]["id"]

    assert in_hand(session_ref="old", branch="main") == of_session["id"]
    assert in_hand(branch="old") == of_branch["id"]
    assert in_hand(repository=HERE, branch="main") == of_repository["id"]


def test_the_longest_branch_name_fits_the_index_beside_a_long_repository(client):
    chance = random.Random(1)  # so that neither is compressed
    branch = "".join(chr(chance.randrange(0x20000, 0x2A000)) for _ in range(500))
    name = "".join(chr(chance.randrange(0x20000, 0x2A000)) for _ in range(400))
    task = new_task(client, repository=f"https://example.com/team/{name}")
    start_work(client, task, branch=branch)
    assert client.call("context_probe", branch=branch)["manifest"]["chosen_by"] == "branch"


def test_of_tasks_changed_at_one_moment_the_last_made_comes_first(project, client):
    for turn in range(12):
        start_work(client, new_task(client), repository=(HERE, ELSEWHERE)[turn % 2], branch="main")
    for number in random.Random(1).sample(range(1, 13), 12):  # as an import may have them
        query = "UPDATE tasks SET updated_at = '2027-01-01' WHERE project_id = %s AND number = %s"
        project.sql(query, project.id, number)
    for branch in (None, "main"):
        for budget in (300, 2000):
            tasks = client.call("context_probe", branch=branch, budget=budget)["tasks"]
            assert [task["id"] for task in tasks] == [f"T-{12 - n}" for n in range(len(tasks))]
            assert tasks
