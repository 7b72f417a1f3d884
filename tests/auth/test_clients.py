"""Registration, redirects, metadata documents and the ways in which a client proves itself."""

import json
import secrets
import socket
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from fastmcp.server.auth import cimd, ssrf
from starlette.testclient import TestClient

from heyaira import app
from heyaira.auth import clients
from tests.auth.flow import REDIRECT, Flow, error_of, query_of
from tests.support import SECRET


@pytest.mark.parametrize(
    "uri",
    [
        "javascript:alert(1)",
        "JavaScript://client.example/%0Aalert(1)",
        " javascript:alert(1)",
        "data:text/html,x",
        "file:///tmp/x",
        "http://client.example/callback",
        "http://localhost.client.example/callback",
        "http://localhost@client.example/callback",
        "https://client.example\\@other.example/",
        "https://client.example/callback#fragment",
        "https://*.client.example/callback",
        "https://client.example:port/",
        "https://сlient.example/",
        "https://client.example/\r\nX: y",
        "https:///callback",
        "/callback",
        f"https://client.example/{'x' * 4000}",
        7,
    ],
    ids=lambda uri: ascii(uri)[:50],
)
def test_an_unsafe_redirect_cannot_be_registered(http, server, uri):
    for uris in ([uri], [REDIRECT, uri], uri):
        response = http.post(f"{server.origin}/register", json={"redirect_uris": uris})
        assert error_of(response) == (400, "invalid_redirect_uri")


def test_an_editors_scheme_is_usable_and_an_unknown_one_is_left_out(flow):
    usable = ["cursor://anysphere.cursor-mcp/oauth/callback", "https://client.example/back?a=1"]
    assert flow.register(redirect_uris=[*usable, "other://x"]).json()["redirect_uris"] == usable
    for uri in usable:
        answer = flow.submit(flow.sign_in(redirect_uri=uri))
        assert answer.headers["location"].startswith(uri)
        assert flow.redeem(query_of(answer)["code"], redirect_uri=uri).status_code == 200
    assert flow.register(redirect_uris=["other://x"]).status_code == 400


def test_a_loopback_redirect_may_change_its_port_and_nothing_else(flow):
    moved = "http://127.0.0.1:50000/callback"
    code = query_of(flow.submit(flow.sign_in(redirect_uri=moved)))["code"]
    assert flow.redeem(code, redirect_uri=moved).status_code == 200
    flow.register(redirect_uris=[REDIRECT, "https://client.example/back"])
    for uri in (
        f"{REDIRECT}/more",
        f"{REDIRECT}?more=1",
        "https://client.example:8443/back",
        "https://other.example/back",
        "javascript:alert(1)",
        "",
    ):
        page = flow.open(redirect_uri=uri)
        assert (page.status_code, page.headers.get("location")) == (400, None)


def test_a_client_may_ask_for_more_than_it_registered_and_for_offline_access(flow):
    flow.register(scope="read openid", grant_types=["authorization_code"])
    code = query_of(flow.submit(flow.sign_in(scope="write offline_access read")))["code"]
    assert flow.redeem(code).json()["scope"] == "read write"


@pytest.mark.parametrize("method", [None, "none", "private_key_jwt", ["none"]])
def test_a_registration_without_a_secret_is_a_public_client(flow, method):
    registration = flow.register(token_endpoint_auth_method=method).json()
    assert registration["token_endpoint_auth_method"] == "none"
    assert "client_secret" not in registration
    assert flow.status(flow.tokens()) == 200


def test_a_client_that_asked_for_a_secret_must_give_it(flow):
    secret = flow.register(token_endpoint_auth_method="client_secret_basic").json()["client_secret"]
    code = flow.code()
    assert error_of(flow.redeem(code)) == (401, "invalid_client")
    tokens = flow.redeem(code, client_secret=secret).json()
    assert error_of(flow.refresh(tokens, client_secret="wrong")) == (401, "invalid_client")
    flow.http.auth = (flow.client_id, secret)
    assert flow.refresh(tokens, client_id="").status_code == 200


@pytest.fixture
def inside(project, monkeypatch):
    """A flow against the app in this process, where the resolver and the fetch can be replaced."""
    origin = "https://mcp.example.org"
    monkeypatch.setenv("HEYAIRA_DATABASE_URL", project.database_url)
    monkeypatch.setenv("HEYAIRA_SECRET", SECRET)
    monkeypatch.setenv("HEYAIRA_PUBLIC_URL", origin)
    monkeypatch.setattr(app, "configure_logging", lambda: None)
    monkeypatch.setattr(app.gc, "freeze", lambda: None)
    with TestClient(app.create_app(), origin, follow_redirects=False) as http:
        flow = Flow(http, origin, project)
        flow.client_id = f"https://client.example/{secrets.token_hex(4)}.json"
        yield flow


@pytest.fixture
def publish(inside, monkeypatch):
    def serve(**fields):
        document = {"client_id": inside.client_id, "redirect_uris": ["http://127.0.0.1/callback"]}

        async def fetch(url, **_):
            assert url == inside.client_id
            body = json.dumps(document | fields).encode()
            return ssrf.SSRFFetchResponse(body, 200, {"cache-control": "no-store"})

        monkeypatch.setattr(cimd, "ssrf_safe_fetch_response", fetch)

    return serve


async def unreachable(url, **_):
    raise ssrf.SSRFFetchError("no answer")


def test_a_metadata_document_stands_in_for_registration(inside, publish, monkeypatch):
    publish(client_name="Published client")
    page = inside.open()
    assert "Published client" in page.text
    assert "<strong>client.example</strong>" in page.text
    assert page.headers["set-cookie"].startswith("__Host-")
    tokens = inside.tokens()
    monkeypatch.setattr(cimd, "ssrf_safe_fetch_response", unreachable)
    assert inside.status(inside.refresh(tokens).json()) == 200


@pytest.mark.parametrize(
    "client_id",
    [
        "https://chatgpt.com/oauth/codex/client.json",
        "https://claude.ai/oauth/claude-code-client-metadata",
    ],
)
def test_codex_and_claude_code_sign_in_without_the_internet(inside, monkeypatch, client_id):
    monkeypatch.setattr(cimd, "ssrf_safe_fetch_response", unreachable)
    assert inside.open().status_code == 503
    inside.client_id = client_id
    assert inside.status(inside.tokens()) == 200
    assert inside.open(redirect_uri="https://client.example/callback").status_code == 400


def test_a_document_must_name_itself_and_gets_no_wildcard(inside, publish):
    publish(client_id="https://other.example/client.json")
    assert inside.open().status_code == 400
    publish(redirect_uris=["https://*.client.example/*", "javascript:alert(1)"])
    for uri in ("https://a.client.example/b", "https://*.client.example/*", "javascript:alert(1)"):
        assert inside.open(redirect_uri=uri).status_code == 400


@pytest.mark.parametrize("address", ["10.0.0.7", "127.0.0.1", "fd00::7", "::ffff:192.168.0.7"])
def test_a_document_at_a_private_address_is_refused_without_a_connection(
    inside, monkeypatch, address
):
    resolved, connections = [], []

    def resolve(host, port, *_):
        resolved.append(host)
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, port))]

    def no_client(**options):
        connections.append(options)
        raise AssertionError("an HTTP client was made")

    with monkeypatch.context() as patch:
        patch.setattr(ssrf.socket, "getaddrinfo", resolve)
        patch.setattr(ssrf.httpx2, "AsyncClient", no_client)
        page = inside.open()
    assert (page.status_code, connections) == (400, [])
    assert "client.example" in resolved
    assert address not in page.text


def test_a_client_that_declares_private_key_jwt_must_sign(inside, publish, monkeypatch):
    key = ec.generate_private_key(ec.SECP256R1())
    public = jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True)
    publish(token_endpoint_auth_method="private_key_jwt", jwks={"keys": [public]})

    def assertion(key=key, audience=f"{inside.origin}/token"):
        claims = {"iss": inside.client_id, "sub": inside.client_id, "aud": audience}
        claims |= {"jti": secrets.token_hex(8), "exp": int(time.time()) + 60}
        return {
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": jwt.encode(claims, key, "ES256"),
        }

    code, used = inside.code(), assertion()
    for wrong in (
        {},
        used | {"client_assertion": "x"},
        assertion(key=ec.generate_private_key(ec.SECP256R1())),
        assertion(audience="https://other.example/token"),
    ):
        assert error_of(inside.redeem(code, **wrong)) == (401, "invalid_client")
    tokens = inside.redeem(code, **used).json()
    monkeypatch.setattr(clients, "_assertions", cimd.CIMDAssertionValidator())  # another worker
    assert error_of(inside.refresh(tokens, **used)) == (401, "invalid_client")
    assert inside.refresh(tokens, **assertion(audience=inside.origin)).status_code == 200
    monkeypatch.setattr(cimd, "ssrf_safe_fetch_response", unreachable)
    assert error_of(inside.refresh(tokens, **assertion())) == (503, "temporarily_unavailable")
