from functools import partial

import psycopg
import pytest

from heyaira.store import tasks
from tests.support import at_once, finish_work, new_task, refused, remember, start_work
from tests.tool_walk import WRITING, schema_of, seed, valid_calls


@pytest.mark.parametrize("tool", [tool for tool in WRITING if "request_id" in schema_of(tool)])
def test_a_retry_gets_the_first_result_and_writes_nothing(project, client, tool):
    (arguments,) = valid_calls(tool, seed(client))
    first, *retries = at_once([partial(client.call, tool, **arguments)] * 4)
    assert "project" in first
    assert retries == [first] * 3
    before = project.stored()
    assert client.call(tool, **arguments) == first
    changed = {name: "other words" for name, value in arguments.items() if value == "words"}
    error = refused(client, tool, **arguments | changed)
    assert (error.code, "request_id" in error.message) == ("invalid_input", True)
    assert project.stored() == before


def test_a_request_id_is_one_subjects_and_a_refusal_does_not_use_it_up(project, client):
    refused(client, "task_create", title="A", repository="nowhere", request_id="1")
    clients = (client, project.client("teammate"))
    assert [new_task(each, request_id="1")["id"] for each in clients] == ["T-1", "T-2"]


def test_a_write_that_fails_half_way_leaves_nothing(project):
    async def create_and_fail(write):
        await tasks.create(write, "Half a write", None, None, None)
        raise RuntimeError

    before = project.stored()
    with pytest.raises(RuntimeError):
        project.change(create_and_fail, "owner")
    assert project.stored() == before


def test_every_write_leaves_its_events(project, client):
    remember(client)
    finish_work(client, start_work(client, new_task(client)))
    query = "SELECT action, target FROM events WHERE project_id = %s AND actor = 'owner'"
    assert [tuple(row.values()) for row in project.sql(f"{query} ORDER BY number", project.id)] == [
        ("entry.added", "M-1"),
        ("task.created", "T-1"),
        ("receipt.started", "R-1"),
        ("task.started", "T-1"),
        ("receipt.finished", "R-1"),
        ("task.handed_off", "T-1"),
    ]


def test_the_database_itself_refuses_to_change_the_past(project, client):
    remember(client)
    finish_work(client, start_work(client, new_task(client)))
    before = project.stored()
    for table, column in {"entries": "body", "events": "action", "receipts": "next_step"}.items():
        for statement in (f"UPDATE {table} SET {column} = 'x'", f"DELETE FROM {table}"):
            with pytest.raises(psycopg.IntegrityError, match="append-only"):
                project.sql(f"{statement} WHERE project_id = %s", project.id)
        with pytest.raises(psycopg.IntegrityError, match="append-only"):
            project.sql(f"BEGIN; TRUNCATE {table} CASCADE; ROLLBACK")
    assert project.stored() == before
