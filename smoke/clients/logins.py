"""`codex mcp login` and `claude mcp login`, then tool calls: `python -m smoke.clients.logins`.

The clients are real. The model is scripted, and the person's part is played over HTTP.
"""

import os
import pty
import re
import select
import subprocess
import termios
import time
from contextlib import suppress

from smoke.multi_client_smoke import expect
from smoke.rig.consent import approve
from smoke.rig.harnesses import HARNESSES, Call, Harness, Request, Say, Steps, isolate
from smoke.rig.harnesses.script import SERVER_NAME
from smoke.rig.servers import Server, throwaway_server

# Not the project of the server's first token: a result that names it came through the login.
PROJECT = "chosen-at-login"
_AUTHORIZATION_URL = re.compile(r"(http://[\w.:]+/authorize\?[^\s\x00-\x1f]+)[\s\x00-\x1f]")


def log_in(client: Harness, key: str) -> None:
    """As a person would in a terminal: open the URL that is shown, and paste where it ends."""
    terminal, client_end = pty.openpty()
    termios.tcsetwinsize(client_end, (50, 2000))  # so that no URL is wrapped
    process = subprocess.Popen(
        [client.program, "mcp", "login", SERVER_NAME, "--no-browser"],
        env=client.environment,
        cwd=client.home,
        stdin=client_end,
        stdout=client_end,
        stderr=client_end,
    )
    os.close(client_end)
    shown, pasted, deadline = "", False, time.monotonic() + 60
    try:
        while process.poll() is None and time.monotonic() < deadline:
            if select.select([terminal], [], [], 0.5)[0]:
                with suppress(OSError):  # the client has closed its end
                    shown += os.read(terminal, 65536).decode(errors="replace")
            elif not pasted and (url := _AUTHORIZATION_URL.search(shown)):
                os.write(terminal, f"{approve(url[1], key, PROJECT)}\r".encode())
                pasted = True
    finally:
        process.terminate()
        os.close(terminal)
    expect(process.wait() == 0 and pasted, f"{client.name} mcp login failed:\n{shown}")


def write_and_read(request: Request) -> Steps:
    request = yield Call("task_create", {"title": request.prompt})
    expect("task" in request.result, f"task_create: {request.output}")
    request = yield Call("task_get", {"task_id": request.result["task"]["id"]})
    task = request.result["task"]
    yield Say(f"{request.result['project']}, {task['updated_by']}, {task['title']}")


def check(server: Server, client: Harness, key: str) -> None:
    client.add_server(server.url)
    log_in(client, key)
    title = f"Made through {client.name}"
    said = client.run(title, write_and_read, client.home).output
    expect(said == f"{PROJECT}, teammate, {title}", f"{client.name} said: {said}")
    version = client.command("--version").strip()
    print(f"ok {version}: logs in, then writes and reads a task in the chosen project")


def main() -> None:
    isolate()
    with throwaway_server() as server:
        server.command("project", "create", PROJECT, "--owner", "teammate")
        key = server.command("key", "create", "teammate")
        for harness in HARNESSES:
            check(server, harness(server.home.with_name(harness.name)), key)


if __name__ == "__main__":
    main()
