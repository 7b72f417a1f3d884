"""Signing in by OAuth, as a native application does: PKCE, and a redirect to loopback."""

import secrets
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from heyaira.continuity.errors import HeyAiraError
from heyaira.remote import oauth
from heyaira.remote.client import LOOPBACK_HOSTS, Client, origin_of

PATIENCE_SECONDS = 300

Answer = dict[str, str]


def sign_in(url: str, name: str, show: Callable[[str], None]) -> tuple[Client, oauth.Grant]:
    """`show` is given the address of the consent page, which calls this client `name`."""
    issuer = _issuer(url)
    state, verifier = secrets.token_urlsafe(24), secrets.token_urlsafe(48)
    answers: SimpleQueue[Answer] = SimpleQueue()
    with ThreadingHTTPServer(("127.0.0.1", 0), _callback(state, answers)) as listener:
        redirect = f"http://127.0.0.1:{listener.server_port}/callback"
        registration = {"client_name": name, "redirect_uris": [redirect]}
        client_id = oauth.ask(url, "/register", registration, ("client_id",))["client_id"]
        repeated = {"redirect_uri": redirect, "resource": f"{issuer}/mcp"}
        request = repeated | {
            "response_type": "code",
            "client_id": client_id,
            "scope": "read write",
            "state": state,
            "code_challenge": oauth.challenge_of(verifier),
            "code_challenge_method": "S256",
        }
        threading.Thread(target=listener.serve_forever, args=(0.05,), daemon=True).start()
        try:
            show(f"{issuer}/authorize?{urlencode(request)}")
            code = _code(answers.get(timeout=PATIENCE_SECONDS), issuer)
        except Empty:
            raise HeyAiraError(
                "unavailable",
                f"Nobody signed in within {PATIENCE_SECONDS // 60} minutes. On a machine with no "
                "browser, give a project token to `heyaira connect URL --token-stdin`.",
            ) from None
        finally:
            listener.shutdown()
    form = repeated | {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
    token, grant = oauth.get_tokens(url, client_id, 15, **form)
    return Client(url, token), grant


def _issuer(url: str) -> str:
    metadata = oauth.ask(url, "/.well-known/oauth-authorization-server", None, ("issuer",))
    issuer = origin_of(str(metadata["issuer"]))
    if _place(issuer) != _place(origin_of(url)):
        raise HeyAiraError(
            "invalid_input",
            f"The server at {origin_of(url)} calls itself {issuer}. If that is the one you mean, "
            "connect to that address. If not, its HEYAIRA_PUBLIC_URL is wrong.",
        )
    return issuer


def _place(origin: str) -> tuple[str, str | None, int]:
    parts = urlsplit(origin)
    host = "localhost" if parts.hostname in LOOPBACK_HOSTS else parts.hostname
    return parts.scheme, host, parts.port or (443 if parts.scheme == "https" else 80)


def _code(answer: Answer, issuer: str) -> str:
    if answer.get("iss") != issuer:
        raise HeyAiraError("forbidden", f"The answer to the sign-in did not come from {issuer}.")
    if "code" not in answer:
        reason = answer.get("error_description") or answer.get("error", "no reason was given")
        raise HeyAiraError("forbidden", f"The sign-in was refused: {reason[:300]}")
    return answer["code"]


def _callback(state: str, answers: "SimpleQueue[Answer]") -> type[BaseHTTPRequestHandler]:
    class Callback(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            answer = dict(parse_qsl(self.path.partition("?")[2]))
            # Any page can make the browser call here, so a stranger's call must not end the wait.
            awaited = secrets.compare_digest(answer.get("state", "").encode(), state.encode())
            text = b"You can close this tab and return to the terminal."
            if not awaited:
                text = b"This is not the sign-in that `heyaira connect` is waiting for."
            self.send_response(200 if awaited else 400)
            self.send_header("Content-Type", "text/plain")
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)
            if awaited:
                answers.put(answer)

        def log_message(self, format: str, *args: Any) -> None:
            """A request's line holds the code."""

    return Callback
