"""The three texts that a successor might be given."""

import json
import subprocess
import sys
from pathlib import Path

from smoke.quality.takeover.events import Call, Event, Prompt, Reply, Result
from smoke.rig.programs import installed
from smoke.rig.servers import HEYAIRA, environment

TAIL_BYTES = 8_900
_PEER, _PEER_VERSION = "claude-handoff", "0.20.0"
_PEER_OPTIONS = ["--fit", "2200"]  # it takes a token for four characters
_PEER_CANNOT_READ = "contains no conversation turns"
_OFFLINE = ["unshare", "--net", "--map-root-user"]


def briefing(transcript: Path, repository: Path, home: Path) -> str:
    variables = environment(home / "heyaira", HOME=str(home))

    def run(*command: str | Path) -> str:
        return subprocess.check_output(
            command, cwd=repository, env=variables, stdin=subprocess.DEVNULL, text=True
        )

    run("git", "init", "--quiet", "--initial-branch=main")
    author = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    run("git", *author, "commit", "--quiet", "--allow-empty", "--message=Start")
    run(*HEYAIRA, "journal", "import", transcript)
    return run(*HEYAIRA, "brief")


def tail(events: list[Event]) -> str:
    return readable(events).encode()[-TAIL_BYTES:].decode(errors="ignore")


def claude_handoff(transcript: Path, home: Path) -> str | None:
    """None for a transcript that it cannot read."""

    def install(_: str, folder: Path) -> None:
        pip = [sys.executable, "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, f"--target={folder}", f"{_PEER}=={_PEER_VERSION}"], check=True)

    folder = installed(f"{_PEER}@{_PEER_VERSION}", install)
    ended = subprocess.run(
        [*_OFFLINE, sys.executable, "-m", "claude_handoff", transcript, "-o", "-", *_PEER_OPTIONS],
        cwd=home,
        env={"HOME": str(home), "PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
    )
    if _PEER_CANNOT_READ in ended.stderr:
        return None
    if ended.returncode:
        sys.exit(f"{_PEER} failed: {ended.stderr}")
    return ended.stdout


def readable(events: list[Event]) -> str:
    """Messages, and each call together with its result. No reasoning and no bookkeeping."""
    ended = {event.call for event in events if isinstance(event, Result)}
    outcomes = {True: "ok", False: "failed", None: "did not end"}
    parts = []
    for event in events:
        match event:
            case Prompt(text):
                parts.append(f"User: {text}")
            case Reply(text):
                parts.append(f"Assistant: {text}")
            case Call() if event not in ended:
                parts.append(f"Call (no result): {_call(event)}")
            case Result(call, output, succeeded):
                parts.append(f"Call ({outcomes[succeeded]}): {_call(call)}\n{output}".strip())
    return "\n\n".join(parts)


def _call(call: Call) -> str:
    if call.command:
        return " ".join(call.command.split())
    return f"{call.tool} {json.dumps(call.arguments, ensure_ascii=False)}"
