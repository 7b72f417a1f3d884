"""What Git says about a work tree. Nothing here changes a repository or uses the network."""

import os
import re
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import GitState
from heyaira.continuity.remotes import Remote, parse_remote
from heyaira.git.layout import find_layout

TIME_LIMIT_SECONDS = 5
KEPT_DIRTY_PATHS = 50

# A Git hook or alias exports these, and they would win over the folder that we ask about.
_OTHER_REPOSITORY = (b"GIT_DIR", b"GIT_WORK_TREE", b"GIT_INDEX_FILE", b"GIT_COMMON_DIR")
_ONLY_READ = {
    b"GIT_OPTIONAL_LOCKS": b"0",
    b"GIT_NO_LAZY_FETCH": b"1",
    b"GIT_ALLOW_PROTOCOL": b"",
    b"LANGUAGE": b"en",  # of its complaints
}
_REFUSAL = re.compile(
    r"(?m)^fatal: (detected dubious ownership|unsafe repository|cannot use bare repository"
    r"|bad (\w+ )?config|unable to access '.*config'|unknown repository extension"
    r"|Expected git repo version|.*index file|not a git repository: )"
)
# In `status --porcelain=v2`, by kind of entry: how many fields come before the path.
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


def git(folder: Path, *args: str, feed: str = "", seconds: float | None = None) -> str | None:
    """Git's output without its last newline, or None if Git fails or is not installed.

    Running out of time is an error, and so is a refusal to read the repository at all, so that
    neither is ever mistaken for Git's "no".
    """
    seconds = seconds or TIME_LIMIT_SECONDS
    environment = {k: v for k, v in os.environb.items() if k not in _OTHER_REPOSITORY} | _ONLY_READ
    command = ["git", "-c", "core.fsmonitor=false", "-C", str(folder), *args]
    try:
        # In a group of its own, so that what Git starts, such as a filter, can be ended with it.
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            process_group=0,
        )
    except OSError:
        return None
    with process:
        try:
            output, complaint = process.communicate(feed.encode(), timeout=seconds)
        except subprocess.TimeoutExpired:
            raise HeyAiraError(
                "unavailable", f"`git {args[0]}` took over {seconds} seconds in {folder}."
            ) from None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode and _REFUSAL.search(said := complaint.decode(errors="replace")):
        reason = " ".join(said.replace("fatal: ", "").split())
        raise HeyAiraError("forbidden", f"Git will not read {folder}: {reason}")
    return None if process.returncode else output.decode(errors="replace").removesuffix("\n")


def git_state(folder: Path) -> GitState | None:
    """None outside a work tree, and when Git cannot tell in time: unknown is not clean."""
    try:
        return _read_state(folder)
    except HeyAiraError:
        return None


def current_branch(folder: Path) -> str | None:
    """Empty if HEAD is detached, and None outside a repository."""
    return git(folder, "branch", "--show-current")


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
    remote = hosted_remote(urls := remote_urls(folder))
    return {
        "work_tree": work_tree,
        "repository": remote.key if remote else None,
        "branch": None if headers["branch.head"] == "(detached)" else headers["branch.head"],
        "commit": commit,
        "pushed": commit is not None and _is_pushed(folder, commit, bool(urls)),
        "dirty_paths": list(paths)[:KEPT_DIRTY_PATHS],
        "dirty_total": len(paths),
    }


def _is_pushed(folder: Path, commit: str, has_remotes: bool) -> bool | None:
    """Whether any remote branch held the commit at the last fetch or push.

    None if Git cannot tell, or there is nowhere to push.
    """
    unpushed = git(folder, "rev-list", "--max-count=1", commit, "--not", "--remotes", "--")
    if unpushed == "":
        return True
    is_known = unpushed and has_remotes and sees_all_that_is_pushed(partial(git, folder))
    return False if is_known else None


def sees_all_that_is_pushed(read: Callable[..., str | None]) -> bool:
    """A single-branch clone keeps no trace of a push to another branch, and a shallow one cannot
    follow a remote branch back to every commit of it.
    """
    settings = read("config", "--list") or ""
    remotes = set(re.findall(r"(?m)^remote\.(.+?)\.url=", settings))
    whole = re.findall(r"(?m)^remote\.(.+?)\.fetch=\+?refs/heads/\*:refs/remotes/", settings)
    if not remotes.issubset(whole) or re.search(r"(?m)^remote\..+\.fetch=\^", settings):
        return False
    return not remotes or read("rev-parse", "--is-shallow-repository") == "false"


def hosted_remote(urls: dict[str, str] | None) -> Remote | None:
    """`origin` if it is on a host, else the first remote that is."""
    for url in (urls or {}).values():
        with suppress(HeyAiraError):
            return parse_remote(url)
    return None


def remote_urls(folder: Path, seconds: float | None = None) -> dict[str, str] | None:
    """By the remotes' names, `origin` first. None if Git does not tell."""
    if (listed := git(folder, "remote", "--verbose", seconds=seconds)) is None:
        return None
    remotes = re.findall(r"(?m)^(.+?)\t(.+) \(fetch\)", listed)
    return dict(sorted(remotes, key=lambda remote: remote[0] != "origin"))


def work_trees(folder: Path) -> list[Path]:
    """The repository's work trees that exist on disk."""
    fields = _answer(folder, "worktree", "list", "--porcelain").split("\n")
    paths = [Path(f.removeprefix("worktree ")) for f in fields if f.startswith("worktree ")]
    return [path.resolve() for path in paths if (path / ".git").exists()]


def work_tree_of_branch(folder: Path, branch: str) -> Path | None:
    for listed in (git(folder, "worktree", "list", "--porcelain") or "").split("\n\n"):
        first, *rest = listed.split("\n")
        path = Path(first.removeprefix("worktree "))
        if f"branch refs/heads/{branch}" in rest and path.is_dir():
            return path
    return None


def is_tracked(work_tree: Path, path: Path) -> bool:
    return bool(_answer(work_tree, "--literal-pathspecs", "ls-files", "--", str(path)))


def could_be_committed(path: Path) -> bool:
    """Whether the file, or what it links to, lies in a work tree not known to ignore it."""
    path = path.resolve()
    layout = find_layout(path.parent)
    try:
        arguments = ("check-ignore", "--quiet", "--", str(path))
        return bool(layout.git) and git(layout.work_tree, *arguments) is None
    except HeyAiraError:
        return True


def _answer(folder: Path, *args: str) -> str:
    """For a question to which no failure of Git's means "none"."""
    output = git(folder, *args)
    if output is None:
        command = " ".join(("git", *args))
        raise HeyAiraError("unavailable", f"`{command}` fails in {folder}, or Git is missing.")
    return output
