"""Three replicas with one public URL and low limits, on a database of their own."""

import secrets
from contextlib import ExitStack, contextmanager

import httpx2
import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from heyaira.auth import limits
from heyaira.continuity.errors import HeyAiraError
from heyaira.remote.client import Client
from smoke.rig.servers import Server
from tests.auth.flow import Flow, error_of
from tests.support import SECRET, Project, at_once

ORIGIN = "http://mcp.example.org"
CALLS, WRONG_KEYS, REGISTRATIONS = 20, 3, 4


class Balancer(httpx2.HTTPTransport):
    """A proxy on loopback that sends each request to the next replica, for one client address."""

    def __init__(self, replicas):
        super().__init__(verify=False)
        self.replicas, self.visited = replicas, []
        self.network = f"2001:db8:{secrets.token_hex(2)}:{secrets.token_hex(2)}"

    def handle_request(self, request):
        port = self.replicas[len(self.visited) % len(self.replicas)].port
        self.visited.append(port)
        headers = {**request.headers, "X-Forwarded-For": f"{self.network}::{len(self.visited)}"}
        url = request.url.copy_with(host="127.0.0.1", port=port)
        return super().handle_request(
            httpx2.Request(request.method, url, headers=headers, content=request.read())
        )


@pytest.fixture(scope="module")
def replicas(postgres, tmp_path_factory):
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(postgres, autocommit=True) as db, ExitStack() as stack:
        db.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8'")
        stack.callback(db.execute, f"DROP DATABASE {name} WITH (FORCE)")
        variables = {
            "HEYAIRA_DATABASE_URL": make_conninfo(postgres, dbname=name),
            "HEYAIRA_SECRET": SECRET,
            "HEYAIRA_PUBLIC_URL": ORIGIN,
            "HEYAIRA_ALLOWED_ORIGINS": "https://a.example, https://b.example:443/",
            "HEYAIRA_CALLS_PER_MINUTE": str(CALLS),
            "HEYAIRA_WRONG_KEYS_PER_HOUR": str(WRONG_KEYS),
            "HEYAIRA_REGISTRATIONS_PER_HOUR": str(REGISTRATIONS),
        }
        servers = [Server(tmp_path_factory.mktemp("replica") / "home", **variables) for _ in "abc"]
        for server in servers:
            server.start(wait=False)
            stack.callback(server.stop)
        for server in servers:
            server.wait_until_ready()
        yield servers


@pytest.fixture
def project(replicas):
    return Project(replicas[0].url, replicas[0].environment["HEYAIRA_DATABASE_URL"])


@pytest.fixture
def balancer(replicas):
    return Balancer(replicas)


@pytest.fixture
def flow(balancer, project):
    with httpx2.Client(transport=balancer, trust_env=False) as http:
        yield Flow(http, ORIGIN, project)


def test_every_step_lands_on_another_replica(flow, balancer):
    first = flow.tokens()
    assert flow.status(first) == 200
    second = flow.refresh(first).json()
    assert flow.refresh(first).json()["refresh_token"] == second["refresh_token"]
    assert [flow.status(second) for _ in range(3)] == [200] * 3
    flow.post("/revoke", token=second["refresh_token"])
    assert [flow.status(second) for _ in range(3)] == [401] * 3
    assert len(set(balancer.visited[:3])) == 3


def test_wrong_keys_are_limited_over_all_replicas_and_lock_nobody_out(flow, balancer):
    page = flow.open()
    answers = [flow.submit(page, key="hyk_wrong") for _ in range(WRONG_KEYS + 1)]
    assert [answer.status_code for answer in answers] == [403] * WRONG_KEYS + [429]
    assert 0 < int(answers[-1].headers["retry-after"]) <= 3600
    assert flow.status(flow.tokens()) == 200
    balancer.network = "2001:db8:0:0"
    assert flow.submit(page, key="hyk_wrong").status_code == 403


def test_registrations_are_limited_over_all_replicas_for_an_hour(flow):
    assert [flow.register().status_code for _ in range(REGISTRATIONS)] == [201] * REGISTRATIONS
    assert error_of(flow.register()) == (429, "temporarily_unavailable")
    flow.project.sql("UPDATE attempts SET expires_at = now()")
    assert flow.register().status_code == 201


def test_a_token_over_its_limit_gets_a_tool_error_and_others_go_on(project):
    client = Client(project.url, project.token())
    with pytest.raises(HeyAiraError) as caught:
        for _ in range(2 * CALLS + 1):  # the minute may turn once
            client.call("task_list")
    assert caught.value.code == "rate_limited"
    assert 0 < caught.value.details["retry_after"] <= 60
    assert project.client().call("task_list")["total"] == 0


def test_the_call_limit_starts_afresh_each_minute(monkeypatch):
    limit = limits.CallLimit(2)
    for now, waits in [(100, [0, 0, 60]), (145, [15]), (160, [0, 0, 60])]:
        monkeypatch.setattr(limits.time, "monotonic", lambda now=now: now)
        assert [limit.count("tk-1") for _ in waits] == waits


def test_only_listed_origins_may_call_from_a_browser(flow):
    tokens = flow.tokens()
    answer = flow.list_tools(tokens, Origin="https://b.example")
    assert answer.status_code == 200
    assert answer.headers["access-control-allow-origin"] == "https://b.example"
    assert flow.status(tokens, Origin="https://c.example") == 403


@contextmanager
def outage(postgres, project):
    [(name,)] = [row.values() for row in project.sql("SELECT current_database()")]
    with psycopg.connect(postgres, autocommit=True) as db:
        db.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        try:
            db.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE datname = %s AND usename = current_user",
                [name],
            )
            yield
        finally:
            db.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


def test_an_outage_is_503_everywhere_and_costs_no_token(flow, postgres, replicas):
    tokens, code, page = flow.tokens(), flow.code(), flow.open()
    with outage(postgres, flow.project):
        answers = at_once(
            [
                lambda: flow.list_tools(tokens),
                lambda: flow.refresh(tokens),
                lambda: flow.redeem(code),
                lambda: flow.post("/revoke", token=tokens["refresh_token"]),
                lambda: flow.submit(page, key=flow.key),
            ]
        )
    assert [(each.status_code, each.headers["retry-after"]) for each in answers] == [(503, "2")] * 5
    assert any("not currently accepting connections" in each.log.read_text() for each in replicas)
    for server in replicas:
        server.wait_until_ready()
    assert flow.status(flow.refresh(tokens).json()) == 200
    assert flow.redeem(code).status_code == 200
