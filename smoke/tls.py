"""The shipped Caddyfile, a real Caddy and two replicas, all on loopback: `python -m smoke.tls`."""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from heyaira.client import fetch
from heyaira.continuity.errors import HeyAiraError
from heyaira.store.embedded import EmbeddedDatabase
from smoke.multi_client_smoke import TOOLS, expect
from smoke.programs import ROOT, program
from smoke.servers import Server, free_port


@contextmanager
def caddy(folder: Path, origin: str, replicas: list[Server]) -> Iterator[Path]:
    """Caddy signs `localhost` with a CA of its own, which only this suite trusts. Gives its log."""
    variables = {
        "HOME": str(folder),
        "XDG_DATA_HOME": str(folder),
        "HEYAIRA_PUBLIC_URL": origin,
        # Loopback by a name that the servers refuse as a Host, as they do their containers' names.
        "UPSTREAMS": " ".join(f"[::ffff:127.0.0.1]:{replica.port}" for replica in replicas),
        "CADDY_OPTIONS": "default_bind 127.0.0.1\nauto_https disable_redirects",
    }
    authority = folder / "caddy/pki/authorities/local/root.crt"
    log = folder / "caddy.log"
    command = [str(program("caddy")), "run", "--config", str(ROOT / "Caddyfile")]
    with log.open("w") as file, subprocess.Popen(command, env=variables, stderr=file) as process:
        try:
            os.environ["SSL_CERT_FILE"] = str(authority)
            deadline = time.monotonic() + 30
            while not answers(origin):
                alive = process.poll() is None and time.monotonic() < deadline
                expect(alive, f"Caddy did not start serving:\n{log.read_text()[-2000:]}")
                time.sleep(0.1)
            yield log
        finally:
            process.terminate()


def answers(origin: str) -> bool:
    with suppress(HeyAiraError):
        return fetch(f"{origin}/readyz", None, {}, 15)[0] == 200
    return False


def tool_calls(replica: Server) -> int:
    lines = replica.log.read_text().splitlines()
    return sum(json.loads(line)["event"] in TOOLS for line in lines if line.startswith("{"))


def smoke_check(origin: str, token: str, replicas: list[Server]) -> list[int]:
    """Run the acceptance check as an operator does, and give the calls that each replica served."""
    before = [tool_calls(replica) for replica in replicas]
    done = subprocess.run(
        [sys.executable, "-m", "smoke.multi_client_smoke"],
        env=os.environ | {"HEYAIRA_URL": f"{origin}/mcp", "HEYAIRA_TOKEN": token},
        capture_output=True,
        text=True,
    )
    expect(done.returncode == 0, done.stdout + done.stderr)
    return [tool_calls(replica) - count for replica, count in zip(replicas, before, strict=True)]


def check_replicas(origin: str, replicas: list[Server]) -> None:
    first, second = replicas
    token = first.command("token", "create", "demo", "owner")
    served = smoke_check(origin, token, replicas)
    expect(all(served), f"the replicas served {served} calls")
    print(f"ok two replicas: the smoke check passes at {origin}; they served {served} calls")
    first.stop(signal.SIGKILL)
    served = smoke_check(origin, token, replicas)
    print(f"ok one killed: it still passes; they served {served} calls")
    first.start()
    second.stop()
    served = smoke_check(origin, token, replicas)
    print(f"ok that one back, the other stopped: it still passes; they served {served} calls")


def main() -> None:
    origin = f"https://localhost:{free_port()}"
    with tempfile.TemporaryDirectory(prefix="heyaira-") as scratch:
        folder = Path(scratch)
        os.environ["HEYAIRA_HOME"] = str(folder / "database")
        with EmbeddedDatabase().running() as database:
            shared = {
                "HEYAIRA_DATABASE_URL": database,
                "HEYAIRA_SECRET": secrets.token_hex(32),
                "HEYAIRA_PUBLIC_URL": origin,
                "FORWARDED_ALLOW_IPS": "*",  # as in compose.yaml
            }
            with (
                Server(folder / "first", port=None, **shared) as first,
                Server(folder / "second", port=None, **shared) as second,
                caddy(folder, origin, [first, second]),
            ):
                first.command("project", "create", "demo", "--owner", "owner")
                check_replicas(origin, [first, second])


if __name__ == "__main__":
    main()
