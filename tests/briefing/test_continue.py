"""`heyaira continue`, with a stand-in for the harness's program that fires its hooks."""

import json
import os
import pty
import shutil
import subprocess
import sys

import pytest

from smoke.rig.servers import HEYAIRA, environment
from smoke.rig.workers import eventually
from tests.briefing.clones import REQUEST, Agent
from tests.git.repositories import snapshot
from tests.support import finish_work, new_task, start_work

_PROGRAM = f"""#!{sys.executable}
import json, os, subprocess, sys
def fire(event, **more):
    sent = {{"hook_event_name": event, "session_id": str(os.getpid()), "prompt_id": "p", **more}}
    sent["cwd"] = os.getcwd()
    hook = [*{HEYAIRA}, "hook", "claude"]
    return subprocess.run(hook, input=json.dumps(sent), capture_output=True, text=True).stdout
told = json.loads(fire("SessionStart"))["hookSpecificOutput"]["additionalContext"]
fire("UserPromptSubmit", prompt=sys.argv[-1])
if "--finish" in sys.argv:
    fire("Stop", last_assistant_message="Done.")
with open(os.environ["REPORT"], "w") as report:
    json.dump({{"folder": os.getcwd(), "arguments": sys.argv[1:], "told": told}}, report)
"""


@pytest.fixture
def go_on(here, client, tmp_path, monkeypatch):
    program, report = tmp_path / "bin" / "claude", tmp_path / "report"
    program.parent.mkdir()
    program.write_text(_PROGRAM)
    program.chmod(0o755)
    for name in ("HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "bin"))
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")

    def run(*arguments, **more):
        variables = environment(here.home, REPORT=str(report))
        more = more or {"stdout": subprocess.PIPE}
        command = [*HEYAIRA, *arguments]
        return subprocess.run(
            command, cwd=here.folder, env=variables, stderr=subprocess.PIPE, text=True, **more
        )

    run(
        "connect", client.url, "--token-stdin", "--harness=claude", input=client.token
    ).check_returncode()

    def go_on(*arguments, harness="claude", **more):
        report.unlink(missing_ok=True)
        done = run("continue", harness, *arguments, **more)
        if not done.returncode:
            here.settle()
        assert report.exists() is (done.returncode == 0), done.stderr
        return json.loads(report.read_text()) if report.exists() else done.stderr

    return go_on


def test_it_starts_in_the_dead_threads_work_tree_and_takes_its_work_up(here, go_on, tmp_path):
    tree = tmp_path.resolve() / "feature"
    here.git("worktree", "add", "-b", "feature", tree)
    here.threads.append(dead := Agent("codex", tree, HEYAIRA_HOME=str(here.home)))
    dead.start()
    dead.prompt(REQUEST)
    dead.edit("upload.py")
    dead.kill()
    here.settle()
    before = snapshot(here.folder / ".git")
    started = go_on("--", "--model", "x", "--finish")
    assert started["folder"] == str(tree) and started["arguments"][:2] == ["--model", "x"]
    assert REQUEST in started["told"] and "upload.py" in started["told"]
    assert "retries" not in str(started["arguments"])
    assert snapshot(here.folder / ".git") == before
    assert "heyaira-note" not in here.run("journal", "expand")
    assert "nothing to continue" in go_on()


def test_the_named_or_chosen_work_leads_and_the_other_stays(here, go_on):
    older, newer = here.killed("Write the manual."), here.killed()
    ours, its = pty.openpty()
    os.write(ours, b"2\n")
    started = go_on(stdin=its, stdout=its)
    offered = os.read(ours, 2000).decode()
    os.close(its), os.close(ours)
    assert offered.index(REQUEST[:20]) < offered.index("Write the manual.")
    assert "Write the manual." in started["told"] and REQUEST not in started["told"]
    go_on("--thread", older.session, "--", "--finish")
    assert here.brief().work == (newer.session, REQUEST)
    assert REQUEST in go_on()["told"]


def test_the_named_work_leads_though_the_resident_dies_in_mid_briefing(here, go_on, tmp_path):
    older, _ = here.killed("Write the manual.", harness="claude"), here.killed()
    eventually(lambda: any(path.is_socket() for path in here.home.glob("resident/claude-*")))
    killer = tmp_path / "bin" / "git"
    killer.write_text(
        '#!/bin/sh\ncase "$5 $(ps -ww -o args= -p $PPID)" in\n'
        f"  branch*hooks.resident*) touch {tmp_path}/killed; kill -9 $PPID;;\n"
        f'esac\nexec {shutil.which("git")} "$@"\n'
    )
    killer.chmod(0o700)

    def is_killed():  # on a busy machine, a hook may not wait for its turn
        told = go_on("--thread", older.session)["told"]
        assert "Write the manual." in told and REQUEST not in told
        return (tmp_path / "killed").exists()

    eventually(is_killed)


def test_a_task_goes_on_where_its_branch_is(here, client, go_on, tmp_path):
    here.git("worktree", "add", "-b", "zones", tmp_path / "zones")
    finish_work(client, start_work(client, new_task(client, "Add zones"), branch="zones"))
    finish_work(client, start_work(client, new_task(client, "Later"), branch="main"))
    started = go_on("--task", "T-1")
    assert started["folder"] == str(tmp_path.resolve() / "zones")
    assert "The task in hand (T-1" in started["told"]


def test_what_it_refuses(here, client, go_on):
    assert "nothing to continue" in go_on()
    assert "heyaira connect --harness codex" in go_on(harness="codex")
    assert "finished what it was asked" in go_on("--thread", here.answered("Say hi.").session)
    live = here.working()
    started = live.take(client, new_task(client))
    here.synced(live, state="live")
    for arguments in ([], ["--thread", live.session], ["--task", "T-1"]):
        assert "right now" in go_on(*arguments)
    finish_work(client, started, status="done")
    assert "T-1 is done" in go_on("--task", "T-1")
