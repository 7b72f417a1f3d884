"""The log tells an operator what went wrong, and quotes no request."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg

from tests.auth.flow import error_of


def logged_by(script):
    start = "import logging, heyaira.logs; heyaira.logs.configure_logging()\n"
    done = subprocess.run([sys.executable, "-c", start + script], capture_output=True, text=True)
    return [json.loads(line) for line in done.stderr.splitlines()]


def test_a_failed_start_gives_its_cause():
    cause, ending = logged_by("""
import sys, uvicorn
from starlette.applications import Starlette
def lifespan(app):
    raise OSError("too many open files for postgresql://heyaira:" + "pass" * 4 + "@database/")
uvicorn.run(Starlette(lifespan=lifespan), port=0, log_config=None)
""")
    assert "OSError: too many open files" in cause["event"]
    assert "passpass" not in cause["event"]
    assert "startup failed" in ending["event"]


def test_another_librarys_words_are_withheld_and_its_error_is_named():
    [line] = logged_by("""
try:
    raise ExceptionGroup("private", [KeyError("private")])
except Exception:
    logging.getLogger("mcp.server").exception("private")
""")
    assert (line["event"], line["error"]) == ("message withheld", "KeyError")
    assert "private" not in str(line)


def test_a_refused_login_gives_its_reason(flow, server):
    before = len(server.log.read_text())
    flow.open(redirect_uri="https://private.example/")
    flow.open(resource="https://private.example/")
    flow.redeem("private")
    logged = server.log.read_text()[before:]
    assert [(line["path"], line["error"]) for line in map(json.loads, logged.splitlines())] == [
        ("/authorize", "invalid_request"),
        ("/authorize", "invalid_target"),
        ("/token", "invalid_grant"),
    ]
    assert "private" not in logged


def test_a_refresh_that_a_revocation_overtakes_is_not_called_a_replay(flow, server, database_url):
    tokens, before = flow.tokens(), len(server.log.read_text())
    with ThreadPoolExecutor() as threads, psycopg.connect(database_url) as db:
        db.execute("UPDATE grants SET revoked_at = now() WHERE subject = %s", [flow.subject])
        answer = threads.submit(flow.refresh, tokens)
        waiting = "SELECT FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))"
        while not answer.done() and not db.execute(waiting).rowcount:
            time.sleep(0.01)
    assert error_of(answer.result()) == (400, "invalid_grant")
    assert "replayed" not in server.log.read_text()[before:]
