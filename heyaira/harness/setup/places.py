"""Which entries Codex and Claude Code need, and in which files, to serve one repository alone."""

import os
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from heyaira.git.state import could_be_committed, is_tracked, work_trees
from heyaira.harness.hooks.events import EVENTS
from heyaira.harness.setup import config_files as files
from heyaira.harness.setup.entries import HEADERS_OPTION, IGNORE_HEADING, Entry
from heyaira.home import data_folder
from heyaira.journal.place import Journal

NAMES = {"codex": "Codex", "claude": "Claude Code"}
SERVER = "heyaira"
CODEX_SERVER_KEYS = ("mcp_servers", SERVER)

_HOME_VARIABLES = {"codex": "CODEX_HOME", "claude": "CLAUDE_CONFIG_DIR"}


class Plan(NamedTuple):
    entries: list[Entry]
    tracked: list[Entry]  # left out, since their files are part of the repository


def harness_home(harness: str) -> Path:
    chosen = os.environ.get(_HOME_VARIABLES[harness])
    return Path(chosen).expanduser().absolute() if chosen else Path.home() / f".{harness}"


def claude_state_file() -> Path:
    folder = harness_home("claude") if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()
    return folder / ".claude.json"


def installed_harnesses() -> list[str]:
    """A desktop app or an editor's extension puts nothing on PATH, but has the folder."""
    return [name for name in NAMES if shutil.which(name) or harness_home(name).is_dir()]


def program() -> list[str]:
    """How to run this installation of HeyAira from anywhere."""
    script = Path(sysconfig.get_path("scripts")) / "heyaira"
    # -P: a module in the repository must not stand in for one of ours.
    return [str(script)] if script.exists() else [sys.executable, "-P", "-m", "heyaira"]


def trees_of(journal: Journal) -> list[Path]:
    return list(dict.fromkeys([*work_trees(journal.work_tree), journal.work_tree]))


def roots_of(journal: Journal, trees: Sequence[Path]) -> list[Path]:
    """Both harnesses look to the main work tree. A bare repository or a submodule has none."""
    return [journal.repository] if journal.repository in trees else list(trees)


def plan(journal: Journal, harnesses: Sequence[str], url: str, token: str | None = None) -> Plan:
    """`token` is the connection's, if it is one that never needs renewing."""
    trees = trees_of(journal)
    roots = roots_of(journal, trees)
    wanted: list[Entry] = []
    if "codex" in harnesses:
        wanted += [_hooks("codex", root / ".codex" / "hooks.json") for root in roots]
        settings = _codex_server(journal, url)
        for tree in trees:
            path = tree / ".codex" / "config.toml"
            wanted.append(Entry("codex", "server", path, CODEX_SERVER_KEYS, settings))
    if "claude" in harnesses:
        wanted += [_hooks("claude", root / ".claude" / "settings.local.json") for root in roots]
        for root in dict.fromkeys([*roots, journal.repository]):
            keys = ("projects", str(root), "mcpServers", SERVER)
            settings = _claude_server(url, root if root in roots else roots[0], token)
            wanted.append(Entry("claude", "server", claude_state_file(), keys, settings))
    tracked = [entry for entry in wanted if _is_part_of(trees, entry.path)]
    entries = [entry for entry in wanted if entry not in tracked]
    return Plan([*_ignores(entries, trees), *entries], tracked)


def _codex_server(journal: Journal, url: str) -> dict[str, Any]:
    return {
        # Codex prefers any login that it has stored for the same name and URL, whatever its
        # project. The server ignores the query.
        "url": f"{url}?clone={journal.name.rpartition('-')[2]}",
        # Codex runs this in the thread's folder, so a copy of the file opens nothing.
        "http_headers_helper": _headers_command(url, Path()),
    }


def _claude_server(url: str, folder: Path, token: str | None) -> dict[str, Any]:
    settings: dict[str, Any] = {"type": "http", "url": url}
    settings["headersHelper"] = _headers_command(url, folder)
    path = claude_state_file()
    is_private = not path.exists() or not path.stat().st_mode & 0o077
    # Claude Code runs no helper until someone has trusted the folder, which `--print` never asks.
    if token and is_private and not could_be_committed(path):
        settings["headers"] = {"Authorization": f"Bearer {token}"}
    return settings


def _hooks(harness: str, path: Path) -> Entry:
    groups = {}
    for event in EVENTS[harness]:
        hook = {"type": "command", "command": _command("hook", harness), "timeout": event.timeout}
        matcher = {"matcher": event.matcher} if event.matcher else {}
        groups[event.name] = {**matcher, "hooks": [hook]}
    return Entry(harness, "hooks", path, ("hooks",), groups)


def _headers_command(url: str, folder: Path) -> str:
    return _command("connect", url, HEADERS_OPTION, str(folder))


def _command(*arguments: str) -> str:
    # The data folder is named, since a harness need not have this shell's environment.
    return shlex.join(["/usr/bin/env", f"HEYAIRA_HOME={data_folder()}", *program(), *arguments])


def _is_part_of(trees: Sequence[Path], path: Path) -> bool:
    """Whether Git tracks the file, a link to its folder, or the file that it links to."""
    names = {path, path.resolve(), *([path.parent] if path.parent.is_symlink() else [])}
    return any(
        is_tracked(tree, name)
        for tree in trees
        for name in names
        if name.is_relative_to(tree) and os.path.lexists(name)
    )


def _ignores(entries: Sequence[Entry], trees: Sequence[Path]) -> list[Entry]:
    """A .gitignore that ignores itself keeps our files out of `git status`, and Git untouched."""
    ignores = []
    for folder in dict.fromkeys(entry.path.parent for entry in entries):
        inside = [entry for entry in entries if entry.path.parent == folder]
        path = folder / ".gitignore"
        in_tree = folder.parent in trees and folder.name == f".{inside[0].harness}"
        text = files.read_text(path) if in_tree and folder != harness_home("claude") else ""
        if text is None or text.startswith(IGNORE_HEADING):
            # A file that the user made is theirs to commit or not.
            new = [f"/{e.path.name}\n" for e in inside if not os.path.lexists(e.path)]
            lines = (text or f"{IGNORE_HEADING}/.gitignore\n").splitlines(keepends=True)
            if text or new:
                value = "".join(dict.fromkeys([*lines, *new]))
                ignores.append(Entry(inside[0].harness, "ignore", path, (), value))
    return ignores
