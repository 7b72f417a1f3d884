"""What Git says about a work tree. Nothing here changes a repository or uses the network."""

import os
import subprocess
from pathlib import Path

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import GitState
from heyaira.continuity.remotes import parse_remote

TIME_LIMIT_SECONDS = 5
KEPT_DIRTY_PATHS = 50

# A Git hook or alias exports these, and they would win over the folder that we ask about.
_OTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
# In `status --porcelain=v2`, by kind of entry: how many fields come before the path.
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


def git(folder: Path, *args: str) -> str | None:
    """Git's output without its last newline, or None if Git fails or is not installed.

    Running out of time is an error, so that it is never mistaken for Git's "no".
    """
    environment = {k: v for k, v in os.environ.items() if k not in _OTHER_REPOSITORY}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
    try:
        done = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", "-C", str(folder), *args],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            timeout=TIME_LIMIT_SECONDS,
        )
    except FileNotFoundError:
        return None
    except subprocess.TimeoutExpired:
        raise HeyAiraError(
            "unavailable", f"`git {args[0]}` took over {TIME_LIMIT_SECONDS} seconds in {folder}."
        ) from None
    return None if done.returncode else done.stdout.decode(errors="replace").removesuffix("\n")


def git_state(folder: Path) -> GitState | None:
    """None outside a work tree, and when Git cannot tell in time: unknown is not clean."""
    try:
        return _read_state(folder)
    except HeyAiraError:
        return None


def _read_state(folder: Path) -> GitState | None:
    work_tree = git(folder, "rev-parse", "--show-toplevel")
    if not work_tree:
        return None
    # Without rename detection a move is its two paths, and no file contents are compared.
    options = ("--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all")
    status = git(folder, "status", "--porcelain=v2", "-z", *options)
    if status is None:
        return None
    headers: dict[str, str] = {}
    paths: dict[str, None] = {}
    for entry in status.split("\0"):
        if entry.startswith("# "):
            name, _, value = entry[2:].partition(" ")
            headers[name] = value
        elif fields := _FIELDS_BEFORE_PATH.get(entry[:1]):
            paths[entry.split(" ", fields)[-1]] = None
    commit = None if headers["branch.oid"] == "(initial)" else headers["branch.oid"]
    return {
        "work_tree": work_tree,
        "repository": _repository(folder),
        "branch": None if headers["branch.head"] == "(detached)" else headers["branch.head"],
        "commit": commit,
        "pushed": commit is not None and _is_pushed(folder, commit),
        "dirty_paths": list(paths)[:KEPT_DIRTY_PATHS],
        "dirty_total": len(paths),
    }


def _is_pushed(folder: Path, commit: str) -> bool:
    """Whether any remote branch held the commit at the last fetch or push."""
    return git(folder, "rev-list", "--max-count=1", commit, "--not", "--remotes", "--") == ""


def _repository(folder: Path) -> str | None:
    """The hosted remote: `origin` if it is one, else the first that is."""
    lines = (git(folder, "remote", "--verbose") or "").splitlines()
    for line in sorted(lines, key=lambda line: not line.startswith("origin\t")):
        url, fetches, _ = line.partition("\t")[2].rpartition(" (fetch)")
        if fetches:
            try:
                return parse_remote(url).key
            except HeyAiraError:
                continue
    return None
