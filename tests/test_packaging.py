"""An editable install finds every file. A wheel has only those that pyproject.toml names."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path

from heyaira.remote.client import origin_of

ROOT = Path(__file__).parent.parent


def test_a_wheel_would_hold_every_module_migration_and_template():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    packed = set()
    for package in settings["packages"]:
        folder = ROOT / settings["package-dir"].get(package, package.replace(".", "/"))
        for pattern in ("*.py", *settings["package-data"].get(package, ())):
            packed.update(folder.glob(pattern))
    needed = {
        file
        for folder in settings["package-dir"].values()
        for file in (ROOT / folder).rglob("[!.]*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    assert ROOT / "sql/server/0001_records.sql" in needed
    assert needed - packed == set()


def test_the_containers_health_check_passes_on_a_ready_server(server):
    (command,) = re.findall(r"HEALTHCHECK .*\n +CMD (.*)", (ROOT / "Containerfile").read_text())
    _, *arguments = json.loads(command.replace("http://127.0.0.1:8765", origin_of(server.url)))
    subprocess.run([sys.executable, *arguments], check=True)
