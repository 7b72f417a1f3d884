"""A fault in the server is not an outage: no client is told to try again."""

import psycopg
import pytest

from heyaira.continuity.errors import HeyAiraError
from heyaira.remote import oauth
from smoke.rig.servers import Server
from tests.auth.flow import Flow, browser, error_of
from tests.faults.test_outages import upload
from tests.support import SECRET, Project, new_task, refused


@pytest.fixture
def server(new_database, home):
    url = new_database()
    with Server(home, HEYAIRA_DATABASE_URL=url, HEYAIRA_SECRET=SECRET) as running:
        running.project = Project(running.url, url)
        yield running


def assert_fault(text, *, may_have_written):
    assert "fault of its own" in text
    assert ("is unknown" in text) == may_have_written
    for claim in ("Try again", "retry_after", "Nothing was written", "secret_column"):
        assert claim not in text


def test_a_query_that_does_not_fit_the_schema_is_a_fault_on_every_route(server):
    project = server.project
    client = project.client()
    with browser() as http:
        flow = Flow(http, server.origin, project)
        code = flow.code()
        for table, column in {"tasks": "title", "messages": "text", "clients": "name"}.items():
            project.sql(f"ALTER TABLE {table} RENAME {column} TO secret_column")
        project.sql("ALTER TABLE grants RENAME code_hash TO secret_column")

        with pytest.raises(HeyAiraError) as uploading:
            upload(client)
        with pytest.raises(HeyAiraError) as registering:
            oauth.ask(server.url, "/register", {"redirect_uris": ["http://127.0.0.1/callback"]})
        for error, writes in [
            (refused(client, "task_list"), False),
            (refused(client, "task_create", title="A task"), True),
            (uploading.value, True),
            (registering.value, True),
        ]:
            assert error.code == "internal_error"
            assert_fault(str(error.to_json()), may_have_written=writes)
        page, token = flow.open(), flow.redeem(code)
        assert (page.status_code, "text/html" in page.headers["content-type"]) == (500, True)
        assert_fault(page.text, may_have_written=False)
        for response in (token, flow.register()):
            assert error_of(response) == (500, "server_error")
            assert "retry-after" not in response.headers
            assert_fault(response.text, may_have_written=True)

    project.sql("ALTER TABLE tokens RENAME hash TO secret_column")
    assert refused(client, "task_list").code == "internal_error"  # a 401 would cost the token
    assert len(server.failures()) == 8


def test_a_limit_of_postgresql_is_no_outage(server):
    project = server.project
    project.sql("CREATE INDEX ON tasks (description)")
    too_long_for_an_index = " ".join(str(hash(str(n))) for n in range(2000))
    client = project.client()
    error = refused(client, "task_create", title="A task", description=too_long_for_an_index)
    assert (error.code, error.details) == ("internal_error", {})
    assert psycopg.errors.ProgramLimitExceeded.__name__ in server.failures()[0]
    assert new_task(client)["id"] == "T-1"


def test_a_registration_whose_commit_gets_no_answer_may_have_been_stored(server):
    server.project.sql(
        """
        CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON clients INITIALLY DEFERRED
        FOR EACH ROW EXECUTE FUNCTION hang_up()
        """
    )
    with browser() as http:
        response = Flow(http, server.origin, server.project).register()
    assert error_of(response) == (503, "temporarily_unavailable")
    assert "is unknown" in response.text
    assert "Nothing was written" not in response.text
