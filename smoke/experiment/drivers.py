"""What takes a thread's turn."""

import shlex
import subprocess
import sys
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

from heyaira.home import write_private
from smoke.experiment import scripts
from smoke.experiment.stage import Thread

BY_SCRIPT = "a script"
BY_SCRIPTED_MODEL = "a real client with a scripted model"
BY_CODEX = "real Codex threads"


class Driver(NamedTuple):
    label: str  # what the report says drove the threads
    take_turn: Callable[[str, Thread, str], str]  # (turn, thread, prompt) to the thread's answer
    sends_thread_id: bool = False


def _run_script(turn: str, thread: Thread, prompt: str) -> str:
    command = [sys.executable, "-P", scripts.__file__, turn]
    return subprocess.check_output(
        command, input=prompt, cwd=thread.clone, env=thread.environment, text=True, timeout=120
    )


def _ask_experimenter(turn: str, thread: Thread, prompt: str) -> str:
    if turn == "A again":
        print("\n== Go back to thread A, and give it this prompt:")
    else:
        print(f"\n== Start thread {turn} in a new terminal:\n\n{_codex_command(thread)}")
        print("\nGive it this prompt:")
    print(
        f"\n{prompt}\n\nWhen it has finished, paste its answer here, then a line with only a dot."
    )
    return "".join(takewhile(lambda line: line.strip() != ".", sys.stdin))


def _codex_command(thread: Thread) -> str:
    """A Codex home of its own has none of the user's hooks, memories or other threads."""
    codex_home, token = thread.folder / "codex", thread.folder / "token"
    codex_home.mkdir()
    write_private(token, thread.token)
    (codex_home / "config.toml").write_text(
        f'[mcp_servers.heyaira]\nurl = "{thread.url}"\n'
        'bearer_token_env_var = "HEYAIRA_TOKEN"\nrequired = true\n'
    )
    clone, codex, home, secret = (
        shlex.quote(str(path))
        for path in (thread.clone, codex_home, thread.environment["HEYAIRA_HOME"], token)
    )
    return (
        f"  cd {clone} && \\\n  CODEX_HOME={codex} \\\n  HEYAIRA_HOME={home} \\\n"
        f'  HEYAIRA_TOKEN="$(cat {secret})" codex'
    )


SCRIPT = Driver(BY_SCRIPT, _run_script)
CODEX = Driver(BY_CODEX, _ask_experimenter, sends_thread_id=True)
