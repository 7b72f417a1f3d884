"""Finds PostgreSQL's client programs: this machine's, and those that come with HeyAira."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from heyaira.admin.embedded import PROGRAMS

# Where Debian, Red Hat and Homebrew keep each major version.
_INSTALLED = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql@*/bin")


class Program(NamedTuple):
    version: int
    is_bundled: bool  # the bundled ones are built without TLS
    path: Path


def find_programs(name: str) -> list[Program]:
    """Oldest first; of one version, this machine's first."""
    installed = {path for folder in _INSTALLED for path in Path("/").glob(f"{folder}/{name}")}
    # Debian's is a link to a wrapper, which picks among the versions that are found above.
    if (on_path := shutil.which(name)) and Path(on_path).resolve().name == name:
        installed.add(Path(on_path).resolve())
    bundled = set(PROGRAMS.parent.parent.glob(f"*/bin/{name}"))
    found = [Program(_version(path), path in bundled, path) for path in installed | bundled]
    return sorted(program for program in found if program.version)


def _version(path: Path) -> int:
    """0 for a program that does not run."""
    try:
        printed = subprocess.run([path, "--version"], capture_output=True).stdout
    except OSError:
        return 0
    found = re.search(rb"\(PostgreSQL\) (\d+)", printed)
    return int(found[1]) if found else 0
