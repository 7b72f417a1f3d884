"""The official MCP conformance suite against a real server: `python -m smoke.deploy.conformance`.

Left out are the scenarios for features that HeyAira does not offer, and those that call the
suite's own fixture tools, which would pass on "Unknown tool".
"""

import http.client
import json
import os
import shutil
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx2

from smoke.rig.consent import approve
from smoke.rig.programs import CACHE, path_with_node, program
from smoke.rig.servers import Server, free_port, throwaway_server

REPORTS = CACHE / "conformance"
SCENARIOS = {
    "2026-07-28": (
        "server-stateless",
        "tools-list",
        "caching",
        "http-header-validation",
        "dns-rebinding-protection",
    ),
    "2025-11-25": ("server-initialize", "ping", "tools-list", "dns-rebinding-protection"),
    "2025-06-18": ("server-initialize", "ping", "tools-list"),
}
# These two checks of server-stateless call the fixture tool `test_missing_capability`.
NEED_FIXTURE_TOOLS = {
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
}

Check = dict[str, Any]


@contextmanager
def proxy_with_token(server: Server) -> Iterator[str]:
    """The suite cannot send a token, so this adds one. All else passes as it is, Host too."""

    class Handler(BaseHTTPRequestHandler):
        def forward(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(http.client.HTTPConnection("127.0.0.1", server.port, 30)) as upstream:
                upstream.putrequest(
                    self.command, self.path, skip_host=True, skip_accept_encoding=True
                )
                for name, value in self.headers.items():
                    upstream.putheader(name, value)
                upstream.putheader("Authorization", f"Bearer {server.first_token}")
                upstream.endheaders(body)
                reply = upstream.getresponse()
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    if name.lower() != "transfer-encoding":
                        self.send_header(name, value)
                self.send_header("Connection", "close")
                self.end_headers()
                shutil.copyfileobj(reply, self.wfile)

        do_GET = do_POST = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}/mcp"
        finally:
            proxy.shutdown()


def start_suite(report: Path, *arguments: str) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [program("conformance"), *arguments, f"--output-dir={report}"],
        env=os.environ | {"PATH": path_with_node()},
        stdout=subprocess.PIPE,
        text=True,
    )


def run_scenario(url: str, revision: str, scenario: str) -> Path:
    report = REPORTS / f"{scenario}@{revision}"
    options = (f"--url={url}", f"--spec-version={revision}", f"--scenario={scenario}")
    start_suite(report, "server", *options).communicate()
    return report


def run_authorization(server: Server) -> Path:
    """Both authorization scenarios. The suite prints a URL, and waits for a person to open it."""
    server.command("project", "create", "conformance", "--owner", "owner")
    key = server.command("key", "create", "owner")
    port, report = free_port(), REPORTS / "authorization"
    client = {
        "redirect_uris": [f"http://127.0.0.1:{port}/callback"],
        "token_endpoint_auth_method": "none",
    }
    with httpx2.Client(trust_env=False) as browser:
        registered = browser.post(f"{server.origin}/register", json=client).raise_for_status()
        options = [f"--url={server.origin}", f"--resource={server.url}", f"--port={port}"]
        options.append(f"--client-id={registered.json()['client_id']}")
        with start_suite(report, "authorization", *options) as suite:
            try:
                for line in suite.stdout or ():
                    if line.startswith(f"{server.origin}/authorize?"):
                        browser.get(approve(line.strip(), key, "conformance"))
            finally:
                suite.terminate()
    return report


def passes(report: Path, *required: str) -> bool:
    """Print a report's outcome. Some check must have passed, and a `required` one not skipped."""
    checks: list[Check] = [
        check for path in report.rglob("checks.json") for check in json.loads(path.read_text())
    ]
    applicable = [check for check in checks if check["id"] not in NEED_FIXTURE_TOOLS]
    counts = Counter(check["status"].lower() for check in applicable)
    counts["need fixture tools"] = len(checks) - len(applicable)
    succeeded = {check["id"] for check in applicable if check["status"] == "SUCCESS"}
    passed = bool(succeeded) and succeeded >= set(required) and not counts["failure"]
    summary = ", ".join(f"{count} {status}" for status, count in (+counts).items())
    print("ok" if passed else "FAILED", f"{report.name}: {summary or 'no checks ran'}")
    for check in applicable:
        if check["status"] in ("FAILURE", "WARNING"):
            print(f"   {check['status']} {check['id']}: {check.get('errorMessage')}")
    return passed


def main() -> None:
    shutil.rmtree(REPORTS, ignore_errors=True)
    with throwaway_server() as server, proxy_with_token(server) as url:
        outcomes = [
            passes(run_scenario(url, revision, scenario))
            for revision, scenarios in SCENARIOS.items()
            for scenario in scenarios
        ]
        outcomes.append(passes(run_authorization(server), "authorization-code-grant"))
    print(f"Reports are in {REPORTS}.")
    print(f"{outcomes.count(True)} passed, {outcomes.count(False)} failed")
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
