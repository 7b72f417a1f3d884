"""Discovery, registration and the exchange of a code."""

import time

import jwt
import pytest

from heyaira.auth.signing import Signer
from heyaira.continuity.records import FORMAT
from heyaira.continuity.redaction import redact
from smoke.rig.consent import approve
from tests.auth.flow import REDIRECT, error_of, query_of
from tests.support import SECRET, at_once, refused, remember


def test_a_login_ends_in_a_tool_call_as_the_member(flow):
    answer = query_of(flow.submit(flow.sign_in(resource=f"{flow.origin}/mcp")))
    assert (answer["state"], answer["iss"]) == ("a state & more", flow.origin)
    response = flow.redeem(answer["code"], resource=f"{flow.origin}/mcp")
    assert response.headers["cache-control"] == "no-store"
    assert response.json()["scope"] == "read write"
    client = flow.client(response.json())
    result = client.call("memory_get", memory_id=remember(client))
    assert (result["project"], result["entry"]["author"]) == (flow.project.name, flow.subject)


def test_the_scripted_consent_gives_the_redirect(flow):
    url = approve(flow.url(), flow.key, flow.project.name, ["read"])
    assert url.startswith(f"{REDIRECT}?code=hyc_")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_discovery_and_login_follow_the_clients_spelling_of_loopback(flow, server, host):
    flow.origin = origin = f"http://{host}:{server.port}"
    challenge = flow.http.post(f"{origin}/mcp").headers["www-authenticate"]
    location = f"{origin}/.well-known/oauth-protected-resource"
    assert challenge == f'Bearer resource_metadata="{location}/mcp", scope="read write admin"'
    resource = flow.http.get(f"{location}/mcp").json()
    assert resource == flow.http.get(location).json()
    assert (resource["resource"], resource["authorization_servers"]) == (f"{origin}/mcp", [origin])
    metadata = flow.http.get(f"{origin}/.well-known/oauth-authorization-server").json()
    assert (metadata["issuer"], metadata["token_endpoint"]) == (origin, f"{origin}/token")
    answer = query_of(flow.submit(flow.sign_in(resource=f"{origin}/mcp")))
    assert answer["iss"] == origin
    assert flow.status(flow.redeem(answer["code"], resource=f"{origin}/mcp").json()) == 200


def test_the_journal_takes_the_same_access_token(flow):
    def upload(token):
        return flow.http.post(
            f"{flow.origin}/journal/records",
            json={"format": FORMAT, "records": []},
            headers={"Authorization": f"Bearer {token}"},
        )

    assert upload(flow.tokens()["access_token"]).json()["subject"] == flow.subject
    assert upload("wrong").status_code == 401
    assert "resource_metadata=" in upload("wrong").headers["www-authenticate"]


def test_a_reused_code_is_refused_and_ends_the_grant(flow):
    code = flow.code()
    tokens = flow.redeem(code).json()
    assert error_of(flow.redeem(code, code_verifier="x" * 43)) == (400, "invalid_grant")
    assert flow.status(tokens) == 200
    assert error_of(flow.redeem(code)) == (400, "invalid_grant")
    assert flow.status(tokens) == 401


def test_of_five_uses_of_a_code_at_once_one_succeeds(flow):
    code = flow.code()
    answers = at_once([lambda: flow.redeem(code).status_code] * 5)
    assert sorted(answers) == [200, 400, 400, 400, 400]


def test_an_expired_code_is_refused(flow):
    code = flow.code()
    flow.project.sql(
        "UPDATE grants SET expires_at = expires_at - interval '301 s' WHERE subject = %s",
        flow.subject,
    )
    assert error_of(flow.redeem(code)) == (400, "invalid_grant")


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"code_verifier": "x" * 43}, "invalid_grant"),
        ({"code_verifier": "é\0"}, "invalid_grant"),
        ({"code_verifier": ""}, "invalid_request"),
        ({"redirect_uri": "http://127.0.0.1:43118/callback"}, "invalid_grant"),
        ({"client_id": "cl-another"}, "invalid_grant"),
        ({"resource": "https://other.example/mcp"}, "invalid_target"),
        ({"code_verifier": ["x" * 43, "y" * 43]}, "invalid_request"),
    ],
)
def test_a_wrong_exchange_is_refused_and_leaves_the_code_to_its_client(flow, change, error):
    code = flow.code()
    assert error_of(flow.redeem(code, **change)) == (400, error)
    assert flow.redeem(code).status_code == 200


def test_other_grant_types_and_malformed_bodies_are_refused(flow):
    assert error_of(flow.post("/token", grant_type="password")) == (400, "unsupported_grant_type")
    for path in ("/token", "/register", "/revoke"):
        for body in (b"", b"\xff\x00", b"[]", b"[" * 20_000):
            assert flow.http.post(flow.origin + path, content=body).status_code == 400
        assert flow.http.post(flow.origin + path, content=b"x" * 40_000).status_code == 413


@pytest.mark.filterwarnings("ignore:The HMAC key")
def test_an_access_token_is_bound_to_issuer_audience_project_time_and_algorithm(flow, new_project):
    claims = jwt.decode(flow.tokens()["access_token"], options={"verify_signature": False})
    key = Signer(SECRET, flow.origin).derive("access token")
    [other] = flow.project.sql("SELECT uid::text FROM projects WHERE id = %s", new_project().id)

    def signed(key=key, algorithm="HS256", **changes):
        return {"access_token": jwt.encode(claims | changes, key, algorithm)}

    assert flow.status(signed()) == 200
    for forged in (
        signed(aud="https://other.example/mcp"),
        signed(iss="https://other.example"),
        signed(project=other["uid"]),
        signed(exp=int(time.time()) - 1),
        signed(algorithm="HS512"),
        signed(key=None, algorithm="none"),
        signed(key=SECRET),
    ):
        assert flow.status(forged) == 401
    assert "member_set" not in flow.list_tools(signed(scope="read write admin")).text


def test_an_access_token_expires_though_its_check_is_cached(flow, monkeypatch):
    signer, token = Signer(SECRET, flow.origin), flow.tokens()["access_token"]
    expiry = signer.read_access_token(token)["exp"]
    monkeypatch.setattr(time, "time", lambda: expiry)
    assert signer.read_access_token(token) is None


def test_only_an_access_token_opens_mcp(flow):
    code = flow.code()
    for secret in (flow.key, code, flow.redeem(code).json()["refresh_token"]):
        assert flow.status({"access_token": secret}) == 401


def test_a_grant_has_only_the_scopes_that_were_allowed(flow):
    client = flow.client(flow.tokens(scope="read"))
    assert client.call("task_list")["total"] == 0
    assert refused(client, "task_create", title="A task").code == "forbidden"


def test_no_secret_is_stored_or_logged_and_the_filter_knows_each(flow, server):
    registration = flow.register(token_endpoint_auth_method="client_secret_post").json()
    code, secret = flow.code(), registration["client_secret"]
    tokens = flow.redeem(code, client_secret=secret).json()
    flow.client(tokens).call("task_list")
    kept = [flow.project.stored(), server.log.read_text()]
    kept += [flow.project.sql(f"SELECT t::text FROM {name} t") for name in ("keys", "clients")]
    for each in (flow.key, code, secret, tokens["access_token"], tokens["refresh_token"]):
        assert each[-32:] not in str(kept)
        assert each[-16:] not in redact(f"It is {each} now.")[0]


@pytest.mark.parametrize(
    "headers", [{"Host": "other.example"}, {"Origin": "https://other.example"}]
)
def test_a_foreign_host_or_origin_is_refused(flow, headers):
    status = 421 if "Host" in headers else 403
    assert flow.status(flow.tokens(), **headers) == status
    assert flow.http.get(flow.url(), headers=headers).status_code == status


@pytest.mark.parametrize("origin", ["https://client.example", "null"])
def test_a_web_page_may_discover_and_exchange(flow, origin):
    code = flow.code()
    flow.http.headers["Origin"] = origin
    for response in (
        flow.http.options(
            f"{flow.origin}/token", headers={"Access-Control-Request-Method": "POST"}
        ),
        flow.http.get(f"{flow.origin}/.well-known/oauth-authorization-server"),
        flow.redeem(code),
    ):
        assert (response.status_code, response.headers["access-control-allow-origin"]) == (200, "*")
    assert flow.http.post(f"{flow.origin}/token", headers={"Host": "x.example"}).status_code == 421


def test_a_public_client_must_name_itself_to_use_a_code(flow):
    code = flow.code()
    assert error_of(flow.redeem(code, client_id="")) == (400, "invalid_request")
    assert flow.redeem(code).status_code == 200


@pytest.mark.parametrize("path", ["/token", "/revoke"])
def test_a_body_in_another_encoding_is_told_so(flow, path):
    for body in ({"json": {"token": "a"}}, {"files": {"token": (None, "a")}}):
        answer = flow.http.post(flow.origin + path, **body)
        assert "x-www-form-urlencoded" in answer.json()["error_description"]
