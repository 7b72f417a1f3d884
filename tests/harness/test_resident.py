"""A hook does the same through the resident, and loses nothing if that fails."""

import json
import marshal
import os
import shutil
import socket
import subprocess
import sys
from contextlib import chdir, contextmanager

import pytest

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


def test_work_that_a_hook_left_behind_ends_with_the_resident(place):
    resident = warmed(place)
    with server_replaced(place, "dribbles"):
        assert "<heyaira-briefing>" in place.thread("claude").start()
        eventually(lambda: resident not in residents(place.home))


def test_it_serves_nobody_who_cannot_write_in_the_data_folder(place):
    warmed(place)
    request = marshal.dumps((os.getpid(), "/", dict(os.environb), prompt_event(place, "Go.")))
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
