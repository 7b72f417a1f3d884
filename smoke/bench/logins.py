"""Each step of an OAuth login, and a tool call with the token that it gives."""

import base64
import hashlib
import secrets
from collections import defaultdict
from urllib.parse import parse_qs, urlsplit

import httpx2

from smoke.bench.report import Report
from smoke.bench.stage import Stage
from smoke.bench.timing import Timings, interleave, tool_case
from smoke.rig.consent import submit

_REDIRECT = "http://127.0.0.1/callback"


async def oauth_steps(stage: Stage, report: Report) -> None:
    store = await stage.store(1000)
    key = stage.server.command("key", "create", "owner")
    times: defaultdict[str, list[float]] = defaultdict(list)
    with httpx2.Client(base_url=stage.server.origin, trust_env=False) as http:
        for _ in range(stage.calls // 2):
            token = _log_in(http, key, store.name, times)
    callers = {"project token": store, "OAuth token": store._replace(token=token)}
    calls = {
        f"memory_get, {name}": tool_case(
            stage.caller(whose), stage.roots, "memory_get", lambda: {"memory_id": "M-1"}
        )
        for name, whose in callers.items()
    }
    await interleave(list(calls.values()), stage.calls)
    report.heading("OAuth (the steps include an ordinary HTTP client's own time)")
    report.timings({name: Timings(each) for name, each in times.items()} | calls)


def _log_in(http: httpx2.Client, key: str, project: str, times: dict[str, list[float]]) -> str:
    def step(name: str, response: httpx2.Response) -> httpx2.Response:
        if response.is_error:
            raise RuntimeError(f"{name} failed: {response.text[:300]}")
        times[name].append(response.elapsed.total_seconds() * 1000)
        return response

    verifier = secrets.token_urlsafe(48)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
    step("metadata", http.get("/.well-known/oauth-authorization-server"))
    asked = {"redirect_uris": [_REDIRECT], "token_endpoint_auth_method": "none"}
    client_id = step("register", http.post("/register", json=asked)).json()["client_id"]
    client = {"client_id": client_id, "redirect_uri": _REDIRECT}
    request = {"response_type": "code", "code_challenge_method": "S256"}
    page = step(
        "sign-in page",
        http.get("/authorize", params=client | request | {"code_challenge": challenge.decode()}),
    )
    page = step("sign in", submit(http, page, key=key))
    location = step("consent", submit(http, page, project=project)).headers["location"]
    code = {"code": parse_qs(urlsplit(location).query)["code"][0], "code_verifier": verifier}
    exchange = client | code | {"grant_type": "authorization_code"}
    tokens = step("code exchange", http.post("/token", data=exchange)).json()
    refresh = client | {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
    return str(step("refresh", http.post("/token", data=refresh)).json()["access_token"])
