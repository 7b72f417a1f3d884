"""A hook does the same through the resident, and loses nothing if that fails."""

import json
import marshal
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import chdir, contextmanager

import pytest

import heyaira
from heyaira.harness.thread_files import Thread
from heyaira.journal.connection import save_connection
from smoke.rig.workers import eventually, residents
from tests.harness.hooked import repository
from tests.harness.test_hooks import server_replaced
from tests.journal.support import git, sql, texts


def sockets(home):
    return [path for path in home.glob("resident/*") if path.is_socket()]


def warmed(place, harness="claude"):
    place.thread(harness).fire("PreCompact")
    eventually(lambda: sockets(place.home))
    [resident] = residents(place.home)
    return resident


def said(place, thread):
    return texts(place.journal, thread.session)


def prompt_event(place, text):
    ids = {"session_id": "a", "prompt_id": "1", "cwd": str(place.folder)}
    return json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": text, **ids}).encode()


@contextmanager
def connected_to(address):
    with socket.socket(socket.AF_UNIX) as line:
        with chdir(address.parent):
            line.connect(address.name)
        yield line


def test_a_hook_that_finds_it_loads_next_to_nothing_and_its_prompt_is_stored_on_return(place):
    warmed(place)
    command = [sys.executable, "-X", "importtime", "-m", "heyaira", "hook", "claude"]

    def is_light():  # on a busy machine, one may not wait for its turn
        done = subprocess.run(command, input=prompt_event(place, "Go."), capture_output=True)
        assert texts(place.journal, "a") == ["Go."]
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
        assert "heyaira.harness.hooks.process" in loaded
        return not {"json", "sqlite3", "click", "typing", "socket"} & loaded

    eventually(is_light)


def test_the_thread_belongs_to_the_hooks_harness(place):
    warmed(place)
    thread = place.thread("claude")
    assert "<heyaira-briefing>" in thread.start()
    assert Thread.of(place.journal, thread.session).owner()[0] == thread.process.pid


def test_one_hooks_variables_are_not_the_next_ones(place, tmp_path, client):
    warmed(place)
    with repository(tmp_path / "other", place.home) as other:
        save_connection(other.journal, client)
        strayed = place.thread("claude", CLAUDE_PROJECT_DIR=str(other.folder))
        strayed.prompt("For the other.")
        here = place.thread("claude")
        here.prompt("For this one.")
        assert (said(other, strayed), said(place, here)) == (["For the other."], ["For this one."])
    assert len(residents(place.home)) == 1


def test_a_work_tree_that_is_added_meanwhile_is_seen(place):
    warmed(place)
    git(place.folder, "commit", "--allow-empty", "-m", "Start")
    inner = place.folder / "inner"
    for number in range(2):
        thread = place.thread("claude")
        thread.folder = inner
        inner.mkdir(exist_ok=True)
        thread.prompt("Edit it.")
        thread.use("Write", {}, file_path=str(inner / f"{number}.py"), content="")
        if not number:
            git(place.folder, "worktree", "add", "--quiet", str(inner))
    stored = str(sql(place.journal, "SELECT * FROM steps"))
    assert '"inner/0.py"' in stored
    assert '"1.py"' in stored


@pytest.mark.parametrize("fault", ["kill", "suspend"])
def test_without_it_a_prompt_is_stored_once_all_the_same(place, fault):
    resident, thread = warmed(place), place.thread("claude")
    getattr(resident, fault)()
    thread.prompt("Go.")
    assert said(place, thread) == ["Go."]
    if fault == "suspend":
        resident.resume()
    thread.answer("Done.")
    assert said(place, thread) == ["Go.", "Done."]
    eventually(lambda: len(residents(place.home)) == 1)


def customised(tmp_path, code):
    """Variables with which every Python process first runs the code."""
    (folder := tmp_path / "custom").mkdir()
    (folder / "sitecustomize.py").write_text(f"import os, sys\n{code}")
    return {"PYTHONPATH": str(folder)}


def test_a_prompt_with_no_id_is_stored_once_if_it_dies_before_its_answer(place, tmp_path):
    dies = """
def at_the_report(event, given):
    if event == "open" and str(given[0]).endswith("requests") and "resident" in sys.argv[0]:
        os._exit(1)
sys.addaudithook(at_the_report)
"""
    thread = place.thread("claude", **customised(tmp_path, dies))
    for _ in range(2):
        thread.fire("UserPromptSubmit", prompt="Go.")
        eventually(lambda: residents(place.home) and sockets(place.home))
    assert said(place, thread) == ["Go.", "Go."]


@pytest.mark.parametrize(
    "refusal",
    [
        "sys.addaudithook(lambda event, _: event == 'socket.__new__' and os.close(-1))",
        "os.readlink = lambda path, real=os.readlink: real(str(path).replace('ns/net', 'ns/no'))",
    ],
    ids=["no sockets", "no network namespaces"],
)
def test_a_system_that_cannot_have_one_costs_no_prompt(place, tmp_path, refusal):
    thread = place.thread("claude", **customised(tmp_path, refusal))
    thread.prompt("Go.")
    assert said(place, thread) == ["Go."]


def test_one_that_cannot_start_is_not_tried_for_every_event(place, tmp_path):
    tries = tmp_path / "tries"
    no_sockets_here = f"""
def refuse(event, _):
    if event == "socket.bind" and "resident" in sys.argv[0]:
        print(file=open({str(tries)!r}, "a"), flush=True)
        raise PermissionError
sys.addaudithook(refuse)
"""
    thread = place.thread("claude", **customised(tmp_path, no_sockets_here))
    for _ in range(3):
        thread.fire("PreCompact")
        eventually(lambda: tries.exists() and not residents(place.home))
    assert tries.read_text() == "\n"


def test_one_repositorys_modules_do_not_serve_another(place, tmp_path, client):
    (place.folder / "psutil.py").touch()
    place.thread("claude", PYTHONPATH=".").fire("PreCompact")
    eventually(lambda: sockets(place.home))
    with repository(tmp_path / "other", place.home) as other:
        save_connection(other.journal, client)
        assert "<heyaira-briefing>" in other.thread("claude", PYTHONPATH=".").start()


def test_it_ends_when_the_clock_is_set(place, tmp_path):
    later = tmp_path / "later"
    clock = f"import time\ntime.time = lambda t=time.time: t() + 60 * os.path.exists('{later}')"
    place.thread("claude", **customised(tmp_path, clock)).fire("PreCompact")
    eventually(lambda: sockets(place.home))
    later.touch()
    eventually(lambda: not residents(place.home), seconds=10)


def test_work_that_a_hook_left_behind_ends_with_the_resident(place):
    resident = warmed(place)
    with server_replaced(place, "dribbles"):
        assert "<heyaira-briefing>" in place.thread("claude").start()
        eventually(lambda: resident not in residents(place.home))


def test_it_serves_nobody_who_cannot_write_in_the_data_folder(place):
    warmed(place)
    event = prompt_event(place, "Go.")
    request = marshal.dumps((os.getpid(), time.time(), "/", dict(os.environb), event))
    with connected_to(sockets(place.home)[0]) as line:
        assert line.recv(64)
        line.sendall(request)
        line.shutdown(socket.SHUT_WR)
        assert line.recv(64) == b""
    assert not place.journal.database.exists()
    assert place.home.joinpath("resident").stat().st_mode & 0o777 == 0o700


def test_it_ends_with_its_data_folder(place):
    warmed(place)
    place.settle()
    shutil.rmtree(place.home)
    eventually(lambda: not residents(place.home))
    assert not place.home.exists()


def test_it_can_be_turned_off(place):
    thread = place.thread("claude", HEYAIRA_RESIDENT="off")
    thread.prompt("Go.")
    assert said(place, thread) == ["Go."]
    assert not place.home.joinpath("resident").exists()


def test_code_that_is_installed_again_gets_a_new_one_at_once(place, tmp_path):
    code = shutil.copytree(heyaira.__path__[0], tmp_path / "code" / "heyaira")
    thread = place.thread("claude", PYTHONPATH=str(code.parent))
    thread.fire("PreCompact")
    [first] = eventually(lambda: sockets(place.home))
    # uv links a file that has not changed from its cache again, with its inode and its date.
    (tmp_path / "cached.py").hardlink_to(code / "harness/hooks/process.py")
    thread.fire("PreCompact")
    eventually(lambda: set(sockets(place.home)) - {first}, seconds=10)
