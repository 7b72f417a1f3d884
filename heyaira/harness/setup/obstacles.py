"""What stands between registered entries and a harness that uses them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from heyaira.harness.setup import config_files as files
from heyaira.harness.setup import places
from heyaira.harness.setup.entries import Entry, is_our_hook, is_our_server
from heyaira.journal.place import Journal


class Obstacle(NamedTuple):
    problem: str
    fix: str


def clash(harness: str) -> Obstacle | None:
    """Codex merges a user's server into a repository's of the same name, credential included."""
    path = places.harness_home("codex") / "config.toml"
    own = files.value_at(files.read(path), places.CODEX_SERVER_KEYS) if harness == "codex" else None
    if own is None or is_our_server(own):
        return None
    return Obstacle(
        f"{path} has a server named heyaira, whose credential Codex would use here too.",
        "Run `codex mcp remove heyaira`.",
    )


def tracked_files(plan: places.Plan) -> Iterator[Obstacle]:
    for entry in plan.tracked:
        name, user_file = places.NAMES[entry.harness], places.harness_home("codex") / "config.toml"
        fix = "Stop tracking it (`git rm --cached`), and run `heyaira connect` again."
        if entry.keys == places.CODEX_SERVER_KEYS:
            if is_our_server(files.value_at(files.read(user_file), entry.keys)):
                continue
            lines = files.toml_table(entry.keys, entry.value)
            fix += f" Or add this to {user_file}:\n{lines.strip()}"
        lacking = "tools" if entry.kind == "server" else "hooks"
        yield Obstacle(
            f"Git tracks {entry.path}, so it is left alone: {name} has no {lacking}.", fix
        )


def approvals(journal: Journal, harness: str, plan: places.Plan) -> Iterator[Obstacle]:
    """What only the user can allow, and has not."""
    entries = [entry for entry in plan.entries if entry.harness == harness]
    root = places.roots_of(journal, places.trees_of(journal))[0]
    yield from (_of_codex if harness == "codex" else _of_claude)(root, entries)


def _of_codex(root: Path, entries: list[Entry]) -> Iterator[Obstacle]:
    path = places.harness_home("codex") / "config.toml"
    settings = files.read(path)
    if files.value_at(settings, ["projects", str(root), "trust_level"]) != "trusted":
        yield Obstacle(
            "Codex does not trust this folder yet, so it reads neither the server nor the hooks.",
            f"Start `codex` in {root} and trust the folder.",
        )
    states = [
        files.value_at(settings, ["hooks", "state", key]) or {}
        for entry in entries
        if entry.kind == "hooks"
        for key in _trust_keys(entry)
    ]
    if not all("trusted_hash" in state and state.get("enabled", True) for state in states):
        yield Obstacle(
            "Codex skips the hooks until you trust them.",
            "In Codex, type /hooks and trust those that end in `heyaira hook codex`.",
        )
    if files.value_at(settings, ["features", "hooks"]) is False:
        yield Obstacle("Codex has hooks turned off.", f"Remove `hooks = false` from {path}.")


def _trust_keys(entry: Entry) -> Iterator[str]:
    events = files.value_at(files.read(entry.path), entry.keys) or {}
    for event in entry.value:
        name = re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()
        for position, group in enumerate(events.get(event, [])):
            if any(map(is_our_hook, files.value_at(group, ["hooks"]) or [])):
                yield f"{entry.path}:{name}:{position}:0"


def _of_claude(root: Path, entries: list[Entry]) -> Iterator[Obstacle]:
    project = files.value_at(files.read(places.claude_state_file()), ["projects", str(root)]) or {}
    needs_helper = any(e.kind == "server" and "headers" not in e.value for e in entries)
    if needs_helper and not project.get("hasTrustDialogAccepted"):
        yield Obstacle(
            "Claude Code does not trust this folder yet, so it cannot fetch the credential.",
            f"Start `claude` in {root} and trust the folder.",
        )
    if places.SERVER in (project.get("disabledMcpServers") or []):
        yield Obstacle("Claude Code has the server disabled.", "In Claude Code, enable it in /mcp.")
    nearest_first = [root / ".claude" / name for name in ("settings.local.json", "settings.json")]
    for path in (*nearest_first, places.harness_home("claude") / "settings.json"):
        if (disabled := files.read(path).get("disableAllHooks")) is not None:
            if disabled:
                yield Obstacle(
                    "Claude Code has hooks turned off.", f"Remove disableAllHooks from {path}."
                )
            break
