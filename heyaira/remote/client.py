"""The one light HTTP client of the server, for hooks, sync and commands."""

import http.client
import json
import os
import ssl
import urllib.request
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, get_args
from urllib.parse import urlsplit

from heyaira import __version__
from heyaira.continuity.errors import Code, HeyAiraError
from heyaira.continuity.limits import MAX_BUDGET
from heyaira.continuity.remotes import names_header
from heyaira.continuity.text import compact_json, storable

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")

_REVISION = "2026-07-28"
REVISION_KEY = "io.modelcontextprotocol/protocolVersion"
ENVELOPE = {
    REVISION_KEY: _REVISION,
    "io.modelcontextprotocol/clientInfo": {"name": "heyaira", "version": __version__},
    "io.modelcontextprotocol/clientCapabilities": {},
}
_STATUS_CODES: dict[int, Code] = {
    400: "invalid_input",
    403: "forbidden",
    404: "not_found",
    413: "too_large",
    429: "rate_limited",
}


class TokenRefused(HeyAiraError):
    """The server answered 401: the token is unknown, expired or revoked."""


class Client:
    def __init__(
        self, url: str, token: str, timeout: float = 15, names: Sequence[str] = ()
    ) -> None:
        """`url` is the server's `/mcp` URL, or just its origin. `names` are the repository's."""
        self.origin = origin_of(url)
        self.url = f"{self.origin}/mcp"
        self.token = token.strip()
        self.timeout = timeout
        self.names = names
        if not (self.token.isascii() and self.token.isprintable()):
            raise HeyAiraError("invalid_input", "The token holds characters that no token has.")

    def call(self, tool: str, **arguments: Any) -> dict[str, Any]:
        """A tool's result. Its error is raised."""
        params = {"name": tool, "arguments": arguments, "_meta": ENVELOPE}
        reply = self.post(
            "/mcp",
            {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
            routing_headers(_REVISION, "tools/call", tool),
        )
        result = reply.get("result", {})
        if "structuredContent" in result and not result.get("isError"):
            structured: dict[str, Any] = result["structuredContent"]
            return structured
        text = result["content"][0]["text"] if result.get("content") else compact_json(reply)
        raise _error_from(text) or HeyAiraError("invalid_input", f"{tool} failed: {text[:300]}")

    def pages(self, tool: str, **arguments: Any) -> Iterator[dict[str, Any]]:
        """A tool's result, then each one that its cursor leads to."""
        page = self.call(tool, **arguments)
        yield page
        while page["next_cursor"]:
            page = self.call(tool, **arguments | {"cursor": page["next_cursor"]})
            yield page

    def whole_item(self, item_id: str) -> dict[str, Any]:
        """One record as an item of `context_expand`, with all its text."""
        pages = self.pages("context_expand", item_id=item_id, budget=MAX_BUDGET)
        parts: list[dict[str, Any]] = [page["items"][0] for page in pages]
        return parts[0] | {"text": "".join(part["text"] for part in parts)}

    def post(self, path: str, body: Any, headers: dict[str, str] | None = None) -> dict[str, Any]:
        status, text = fetch(
            self.origin + path,
            storable(compact_json(body)).encode(),
            {
                **headers_of(self.token, self.names),
                "Content-Type": "application/json",
                "Accept": "application/json, text/event-stream",
                **(headers or {}),
            },
            self.timeout,
        )
        if status == 401:
            refusal = f"{self.url} refused the token: it is unknown, expired or revoked."
            raise TokenRefused("forbidden", f"{refusal} {how_to_replace(self.url, self.token)}")
        if status == 404 and path.startswith("/views/") and "no such path" in text:
            raise HeyAiraError("unavailable", f"{self.url} is older than this HeyAira. Upgrade it.")
        # MCP answers some of its own errors with another status.
        if (reply := json_object(text)) and (
            status == 200 or (path == "/mcp" and "jsonrpc" in reply)
        ):
            return reply
        raise _error_from(text) or HeyAiraError(
            _STATUS_CODES.get(status, "unavailable"),
            f"{self.origin}{path} did not answer as a HeyAira server does (HTTP {status}).",
        )


def routing_headers(revision: object, method: object, name: object) -> dict[str, str]:
    """What an MCP request repeats of its body."""
    given = {"MCP-Protocol-Version": revision, "Mcp-Method": method, "Mcp-Name": name}
    return {
        k: v for k, v in given.items() if isinstance(v, str) and v.isascii() and v.isprintable()
    }


def headers_of(token: str, names: Sequence[str]) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}", **names_header(names)}


def how_to_replace(url: str, token: str) -> str:
    if token.count(".") == 2:  # a JWT, which only a sign-in gives
        return f"Sign in again: run `heyaira connect {url}`."
    advice = f"ask for a new token, and give it to `heyaira connect {url} --token-stdin`."
    if urlsplit(url).hostname in LOOPBACK_HOSTS:
        return f"For this machine's own server, run `heyaira connect`. For another, {advice}"
    return f"To go on, {advice}"


def client_from_environment() -> Client | None:
    """HEYAIRA_URL and HEYAIRA_TOKEN count only together."""
    url, token = os.environ.get("HEYAIRA_URL"), os.environ.get("HEYAIRA_TOKEN")
    return Client(url, token) if url and token else None


def origin_of(url: str) -> str:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"
    except ValueError:
        pass
    raise HeyAiraError(
        "invalid_input", "The server's URL must look like https://mcp.example.org/mcp."
    )


def fetch(url: str, body: bytes | None, headers: dict[str, str], timeout: float) -> tuple[int, str]:
    """One request's status and text: a POST, or a GET if there is no body."""
    request = urllib.request.Request(url, body, {"User-Agent": f"heyaira/{__version__}", **headers})
    is_local = urlsplit(url).hostname in LOOPBACK_HOSTS
    try:
        with _opener(request.type, is_local).open(request, timeout=timeout) as response:
            return response.status, response.read().decode(errors="replace")
    except (OSError, UnicodeError, http.client.HTTPException) as error:
        reason = getattr(error, "reason", error)
        raise HeyAiraError("unavailable", f"Cannot reach {origin_of(url)}: {reason}.") from None


def _opener(scheme: str, is_local: bool) -> urllib.request.OpenerDirector:
    """It follows no redirect: a credential goes to the URL that it was given for, and no other."""
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.UnknownHandler())
    if not is_local:
        opener.add_handler(urllib.request.ProxyHandler())
    if scheme == "https":
        opener.add_handler(urllib.request.HTTPSHandler(context=_tls()))
    return opener


@cache
def _tls() -> ssl.SSLContext:
    """Reading the system's certificates takes longer than a request does."""
    return ssl.create_default_context()


def json_object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _error_from(text: str) -> HeyAiraError | None:
    details = json_object(text) or {}
    # A proxy or another service may answer with an error of a similar shape.
    if details.get("error") not in get_args(Code) or not isinstance(details.get("message"), str):
        return None
    error = HeyAiraError(details.pop("error"), details.pop("message"))
    error.details = details
    return error
