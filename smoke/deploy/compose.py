"""What compose.yaml promises, as Compose itself reads it: `python -m smoke.deploy.compose`.

No container is started.
"""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from smoke.multi_client_smoke import expect
from smoke.rig.programs import ROOT, program

SECRETS = {"POSTGRES_PASSWORD": "a-password", "HEYAIRA_SECRET": "a-secret"}


def configuration(variables: dict[str, str], *options: str) -> subprocess.CompletedProcess[str]:
    """Read in a folder of its own, away from the user's .env."""
    with tempfile.TemporaryDirectory(prefix="heyaira-") as folder:
        shutil.copy(ROOT / "compose.yaml", folder)
        Path(folder, ".env").write_text("".join(f"{n}={v}\n" for n, v in variables.items()))
        return subprocess.run(
            [program("docker-compose"), *options, "config", "--format=json"],
            env={"PATH": os.environ["PATH"], "HOME": folder},
            cwd=folder,
            capture_output=True,
            text=True,
        )


def exposure(*options: str) -> dict[str, set[str]]:
    """The addresses on which each service publishes a port."""
    read = configuration(SECRETS, *options)
    expect(read.returncode == 0, read.stderr)
    return {
        name: {port.get("host_ip", "all") for port in service.get("ports", ())}
        for name, service in json.loads(read.stdout)["services"].items()
    }


def main() -> None:
    development = {"database": set(), "server": {"127.0.0.1"}}
    expect((found := exposure()) == development, f"development publishes {found}")
    production = development | {"replica": set(), "caddy": {"all"}}
    expect((found := exposure("--profile=production")) == production, f"production: {found}")
    print("ok ports: only Caddy is public, and PostgreSQL publishes none")
    for missing in SECRETS:
        read = configuration(SECRETS | {missing: ""}, "--profile=production")
        expect(read.returncode and missing in read.stderr, f"{missing} has a default")
    print("ok secrets: Compose refuses to go on without either")


if __name__ == "__main__":
    main()
