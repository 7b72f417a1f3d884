"""An OAuth client and its person's browser, one step at a time."""

import base64
import hashlib
import secrets
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2

from heyaira.remote.client import Client
from heyaira.store.access import keys, members
from smoke.rig.consent import submit

REDIRECT = "http://127.0.0.1:43117/callback"


def new_member(project, role="contributor", subject=None):
    """A subject of their own, since keys span projects, and their key."""
    subject = subject or f"teammate-{secrets.token_hex(4)}"
    project.change(lambda write: members.set_role(write, subject, role))
    return subject, project.run(lambda db: keys.create(db, subject))


def query_of(response):
    assert response.status_code == 303, response.text
    return dict(parse_qsl(urlsplit(response.headers["location"]).query))


def error_of(response):
    return response.status_code, response.json().get("error")


class Flow:
    def __init__(self, http, origin, project, role="contributor"):
        self.http, self.origin, self.project = http, origin, project
        self.subject, self.key = new_member(project, role)
        self.verifier = secrets.token_urlsafe(48)
        self.client_id = None

    def register(self, **metadata):
        defaults = {"client_name": "Test client", "redirect_uris": [REDIRECT]}
        response = self.http.post(f"{self.origin}/register", json=defaults | metadata)
        self.client_id = response.json().get("client_id")
        return response

    def url(self, **changes):
        if not self.client_id:
            self.register()
        digest = hashlib.sha256(self.verifier.encode()).digest()
        parameters = {
            "response_type": "code",
            "client_id": self.client_id,
            "redirect_uri": REDIRECT,
            "code_challenge": base64.urlsafe_b64encode(digest).decode().rstrip("="),
            "code_challenge_method": "S256",
            "state": "a state & more",
            "scope": "read write admin",
        }
        return f"{self.origin}/authorize?{urlencode(parameters | changes, doseq=True)}"

    def open(self, **changes):
        return self.http.get(self.url(**changes))

    def submit(self, page, **fields):
        return submit(self.http, page, **fields)

    def sign_in(self, **changes):
        return self.submit(self.open(**changes), key=self.key)

    def code(self, **fields):
        return query_of(self.submit(self.sign_in(), project=self.project.name, **fields))["code"]

    def post(self, path, **form):
        return self.http.post(self.origin + path, data={"client_id": self.client_id} | form)

    def redeem(self, code, **changes):
        form = {"code": code, "code_verifier": self.verifier, "redirect_uri": REDIRECT}
        return self.post("/token", grant_type="authorization_code", **form | changes)

    def tokens(self, **fields):
        response = self.redeem(self.code(**fields))
        assert response.status_code == 200, response.text
        return response.json()

    def refresh(self, tokens, **more):
        form = {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
        return self.post("/token", **form | more)

    def client(self, tokens):
        return Client(f"{self.origin}/mcp", tokens["access_token"], timeout=60)

    def status(self, tokens, **headers):
        """How /mcp answers the access token."""
        return self.list_tools(tokens, **headers).status_code

    def list_tools(self, tokens, **headers):
        headers |= {
            "Authorization": f"Bearer {tokens['access_token']}",
            "Accept": "application/json, text/event-stream",
        }
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        return self.http.post(f"{self.origin}/mcp", json=call, headers=headers)


def browser():
    return httpx2.Client(trust_env=False, timeout=60, verify=False)  # no TLS here: spare the CAs
