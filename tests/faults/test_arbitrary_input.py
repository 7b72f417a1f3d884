"""Whatever is sent, the answer is a result or a refusal, and the server logs no failure."""

import http.client
import json
import re
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from heyaira.remote.client import ENVELOPE
from smoke.rig.servers import Server
from tests.auth.flow import REDIRECT, Flow, browser
from tests.support import SECRET, Project, new_task, remember
from tests.tool_walk import ALL_SCOPES, REPOSITORY, TOOLS, schema_of, seed, valid_calls

# No https URL is among these, so the server has no client's document to fetch.
_ODD_TEXT = [
    *("", " ", "\0", "\ud800", "a\udfffb", "%s %(a)s {0} \\", "'\";", "\r\n", "\ufeff", "İß²٣"),
    *("T-0", "T-1", "M-1", "R-1", "T-1@1", "T-1@0", "T-1@99999999999", "M-2147483648", "T-²"),
    *("9" * 5000, "T-" + "9" * 30, "-1", "1e9", "[", '["\\ud800"]', "[" * 3000, "a~b~1"),
    *("http://[", "http://127.0.0.1:99999/", "git@:", "a/b", "://", "𠀀" * 500, "a" * 501),
    *("0001-01-01T00:00:00+23:59", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"),
]
TEXT = st.sampled_from(_ODD_TEXT) | st.text(st.characters(exclude_categories=()), max_size=40)
SCALAR = (
    TEXT
    | st.sampled_from([None, True, False, 0, -1, 2**31 - 1, 2**31, 2**63, 10**400])
    | st.integers()
    | st.floats()
)
JSON = SCALAR | st.recursive(
    SCALAR, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=5
)
HEADER = st.text(st.characters(min_codepoint=32, max_codepoint=255, exclude_characters="\x7f"))
HEADER |= st.sampled_from(["[", "a:b:c", "=?base64?/w==?=", "Basic /w==", "Bearer \xff", "null"])
REVISIONS = ["2024-11-05", "2025-06-18", "2025-11-25", "2026-07-28"]
DEEP = [b"[" * 100_000, b'{"a":' * 5000 + b"1" + b"}" * 5000, b"9" * 5000, b'"\\ud800', b"\xff"]
AT = "2027-01-02T15:04:05Z"


def changed(value, draw):
    """The value with one part, at any depth, replaced, left out or added."""
    if not (isinstance(value, dict | list) and value and draw(st.integers(0, 9))):
        return draw(JSON)
    copy = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    action = draw(st.sampled_from(["replace"] * 6 + ["remove", "add"]))
    if action == "remove":
        del copy[key]
    else:
        copy[draw(TEXT) if action == "add" and isinstance(value, dict) else key] = changed(
            value[key], draw
        )
    return copy


def spliced(body, draw):
    start = draw(st.integers(0, len(body)))
    return body[:start] + draw(st.binary(max_size=8)) + body[start + draw(st.integers(0, 8)) :]


class Target:
    def __init__(self, server, project):
        self.server, self.project = server, project
        self.client = project.client(scopes=ALL_SCOPES)

    def send(self, method, path, body=b"", headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=60)
        usual = {
            "Authorization": f"Bearer {self.client.token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        try:
            connection.request(method, path, body, usual | (headers or {}))
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        failures = self.server.failures()
        self.server.log.write_text("")  # so that one failure is not charged to every later example
        assert failures == []
        assert response.status < 500, text
        assert "The server failed" not in text
        assert '"code":-32603' not in text.replace(" ", "")  # JSON-RPC's internal error
        return text

    def rpc(self, message, revision, **headers):
        headers = {"MCP-Protocol-Version": revision, **headers}
        return self.send("POST", "/mcp", json.dumps(message).encode(), headers)

    def call(self, tool, arguments, **more):
        params = {"name": tool, "arguments": arguments, **more}
        return self.rpc(request("tools/call", params), "2025-06-18")


def request(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


@pytest.fixture(scope="module")
def target(database_url, tmp_path_factory):
    """A server of its own, so that its log tells of these requests alone."""
    variables = {"HEYAIRA_DATABASE_URL": database_url, "HEYAIRA_SECRET": SECRET}
    with Server(tmp_path_factory.mktemp("arbitrary") / "home", **variables) as server:
        project = Project(server.url, database_url)
        project.bind(REPOSITORY)
        yield Target(server, project)


@pytest.fixture(scope="module")
def seeded(target):
    return seed(target.client)


@pytest.mark.parametrize("tool", TOOLS)
@settings(max_examples=50)
@given(data=st.data())
def test_any_arguments(target, seeded, tool, data):
    arguments = data.draw(st.sampled_from(range(len(valid_calls(tool, seeded)))))
    if "expected_version" in schema_of(tool):
        seeded = seed(target.client)  # or all but the first would end at the version check
    arguments = valid_calls(tool, seeded)[arguments]
    for used_once in ("request_id", "supersedes"):
        arguments.pop(used_once, None)
    names = st.sampled_from(list(schema_of(tool)))
    arguments |= data.draw(st.dictionaries(names, TEXT | JSON, min_size=1, max_size=2))
    assert "content" in json.loads(target.call(tool, arguments))["result"]


@pytest.mark.parametrize("tool", ["context_probe", "work_start"])
@settings(max_examples=40)
@given(data=st.data())
def test_any_thread_metadata(target, seeded, tool, data):
    workspaces = {"/app": {"associated_remote_urls": {"origin": REPOSITORY}}}
    meta = {"threadId": "a", "x-codex-turn-metadata": {"model": "m", "workspaces": workspaces}}
    task = {"task_id": new_task(target.client)["id"]}
    starting = {"expected_version": 1, "harness": "test"} if tool == "work_start" else {}
    target.call(tool, task | starting, _meta=changed(meta, data.draw))


@pytest.fixture(scope="module")
def cursors(target, seeded):
    client = target.client
    for number in range(6):
        remember(client, f"Paged {number}", "Paged words. " * 200)
        new_task(client)
    calls = [
        ("task_list", {"limit": 1}),
        ("memory_search", {"limit": 1}),
        ("memory_search", {"limit": 1, "query": "paged"}),
        ("context_probe", {"budget": 300}),
        ("context_expand", {"budget": 300, "query": "paged"}),
        ("context_expand", {"budget": 300, "item_id": remember(client, body="Long. " * 900)}),
    ]
    return [client.call(tool, **arguments)["next_cursor"] for tool, arguments in calls]


@given(data=st.data())
def test_any_cursor_with_any_tool_and_arguments(target, seeded, cursors, data):
    tool = data.draw(st.sampled_from([tool for tool in TOOLS if "cursor" in schema_of(tool)]))
    cursor = cursors[data.draw(st.integers(0, len(cursors) - 1))]
    place = data.draw(st.integers(0, 60))
    cursor = cursor[:place] + data.draw(st.just("") | TEXT) + cursor[place:]
    calls = valid_calls(tool, seeded)
    target.call(tool, calls[data.draw(st.integers(0, len(calls) - 1))] | {"cursor": cursor})


_MESSAGES = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
    "tools/call": {"name": "task_list", "arguments": {"limit": 1}},
    "tools/list": {"cursor": None},
    "resources/read": {"uri": "a:b"},
    "prompts/get": {"name": "a"},
    "logging/setLevel": {"level": "debug"},
    "notifications/cancelled": {"requestId": 1},
    "server/discover": {},
    "ping": {},
}


@settings(max_examples=300)
@given(st.sampled_from(list(_MESSAGES)), st.sampled_from(REVISIONS), st.data())
def test_any_json_rpc_message(target, method, revision, data):
    meta = {"_meta": ENVELOPE} if revision == REVISIONS[-1] else {}
    message = changed(request(method, _MESSAGES[method] | meta), data.draw)
    target.rpc(message, revision, **{"Mcp-Method": method, "Mcp-Name": "task_list"})


_PATHS = ["/mcp", "/journal/records", "/register", "/token", "/revoke", "/authorize", "/"]
_PATHS += ["/readyz", "/mcp/", "/%00%ff", "/.well-known/oauth-authorization-server"]
_HEADERS = ["Authorization", "Host", "Origin", "Accept", "Content-Type", "Cookie", "Mcp-Name"]
_HEADERS += ["MCP-Protocol-Version", "Mcp-Method", "X-Forwarded-For", "X-Forwarded-Proto"]


@settings(max_examples=300)
@given(
    st.sampled_from(["POST", "POST", "POST", "GET", "DELETE", "OPTIONS", "HEAD"]),
    st.sampled_from(_PATHS),
    st.dictionaries(st.sampled_from(_HEADERS), HEADER, max_size=2),
    st.data(),
)
def test_any_http_request(target, method, path, headers, data):
    listing = json.dumps(request("tools/list", {})).encode()
    target.send(method, path, spliced(listing, data.draw), headers)


@pytest.mark.parametrize("path", _PATHS[:6])
@settings(max_examples=15)
@given(body=st.binary() | st.sampled_from(DEEP), revision=st.sampled_from(REVISIONS))
@example(body=DEEP[0], revision=REVISIONS[-1])
@example(body=DEEP[1], revision=REVISIONS[1])
@example(body=DEEP[2], revision=REVISIONS[-1])
def test_any_body(target, path, body, revision):
    target.send("POST", path, body, {"MCP-Protocol-Version": revision})


_SAID = {"id": "a", "session": "s", "agent": "test", "at": AT}
_QUOTE = {"text": "Do it.", "by": "user", "at": AT, "sources": ["a"], "label": "proposed"}
_CATEGORIES = ("constraints", "decisions", "blockers", "next_steps", "progress")
_GIT = {"work_tree": "/app", "repository": "a/b/c", "branch": "main", "commit": "abc1234"}
_RECORDS = [
    {"kind": "message", **_SAID, "role": "user", "status": "complete", "revision": 1, "text": "Hi"},
    {
        "kind": "checkpoint",
        **_SAID,
        "machine": "laptop",
        "summary": {"goals": [_QUOTE], **{name: [] for name in _CATEGORIES}},
        "git": _GIT | {"pushed": True, "dirty_paths": ["a.py"], "dirty_total": 1},
        "receipt": "R-1",
    },
    {"kind": "forget", "id": "a", "scope": "session", "at": AT},
]


@settings(max_examples=300)
@given(st.sampled_from(_RECORDS), st.data())
def test_any_batch_and_what_is_read_after_it(target, record, data):
    fresh = target.server.log.stat().st_mtime_ns  # a stored id would make the record a duplicate
    record = changed(record | {"id": f"m{fresh}", "session": f"s{fresh}"}, data.draw)
    batch = {"format": 1, "records": [record], "mark": "a"}
    if data.draw(st.integers(0, 9)) == 0:
        batch = {**batch, data.draw(st.sampled_from(list(batch))): data.draw(JSON)}
    if '"stored"' in target.send("POST", "/journal/records", json.dumps(batch).encode()):
        target.call("context_probe", {"session_ref": record.get("session")})
        target.call("context_expand", {"item_id": record["id"]})


@pytest.fixture(scope="module")
def forms(target):
    """A valid request for each OAuth endpoint, with the headers that it needs."""
    with browser() as http:
        flow = Flow(http, target.server.origin, target.project)
        tokens, client = flow.tokens(), {"client_id": flow.client_id}
        code = {"code": flow.code(), "code_verifier": flow.verifier, "redirect_uri": REDIRECT}
        hidden = r'name="(csrf|ticket)" value="([^"]*)"'
        consent = dict(re.findall(hidden, flow.sign_in().text))
        cookie = {"Cookie": f"heyaira={http.cookies['heyaira']}"}
    query = urlsplit(flow.url()).query
    choice = {"project": target.project.name, "scope": "read", "action": "allow"}
    refresh = {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
    return cookie, [
        ("GET", "/authorize", dict(parse_qsl(query))),
        ("POST", f"/authorize?{query}", {"csrf": consent["csrf"], "key": flow.key}),
        ("POST", f"/authorize?{query}", consent | choice),
        ("POST", "/token", client | code | {"grant_type": "authorization_code"}),
        ("POST", "/token", client | refresh | {"scope": "read"}),
        ("POST", "/revoke", client | {"token": tokens["access_token"]}),
    ]


@settings(max_examples=250)
@given(st.integers(0, 5), st.data())
def test_any_oauth_form(target, forms, which, data):
    cookie, (method, path, form) = forms[0], forms[1][which]
    name = data.draw(st.sampled_from([*form, "resource", "client_secret", "client_assertion"]))
    kept = form.get(name, "")[: data.draw(st.sampled_from([0, 0, 4, 17, 1000]))]
    encoded = urlencode(form | {name: kept + data.draw(TEXT)}, errors="surrogatepass")
    if method == "GET":
        target.send(method, f"{path}?{encoded}", headers=cookie)
    else:
        target.send(method, path, encoded.encode(), cookie)


@given(st.data())
def test_any_registration(target, data):
    uri = data.draw(st.sampled_from([REDIRECT, "http://127.0.0.1", "cursor://", ""]))
    metadata = {
        "client_name": "Test client",
        "redirect_uris": [uri + data.draw(st.just("") | TEXT)],
        "token_endpoint_auth_method": "none",
    }
    metadata = changed(metadata, data.draw) if data.draw(st.booleans()) else metadata
    reply = json.loads(target.send("POST", "/register", json.dumps(metadata).encode()))
    if "client_id" in reply:
        target.send("GET", f"/authorize?client_id={reply['client_id']}")
