import json
import subprocess

import pytest

from heyaira.journal.connection import save_connection
from smoke.rig.servers import HEYAIRA
from tests.harness.hooked import repository
from tests.journal.support import sql
from tests.support import new_task


@pytest.fixture
def place(tmp_path, home, client):
    with repository(tmp_path / "shop", home) as place:
        save_connection(place.journal, client)
        yield place


def run(folder, *arguments):
    command = [*HEYAIRA, "brief", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def brief(folder, *arguments):
    done = run(folder, "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def killed(place, request):
    thread = place.thread()
    thread.start()
    thread.prompt(request)
    thread.kill()
    place.settle()
    return thread


def test_it_is_what_a_fresh_thread_is_told_and_changes_nothing(place):
    dead = killed(place, "Add retries.")
    events = sql(place.journal, "SELECT count(*) FROM events")
    told = brief(place.folder)
    assert told["work"] == {"kind": "thread", "id": dead.session, "request": "Add retries."}
    assert told["threads"] == [{"id": dead.session, "state": "unfinished"}]
    assert sql(place.journal, "SELECT count(*) FROM events") == events

    def without_ages(text):
        return [word for word in text.split() if not word.strip("(").removesuffix("s").isdigit()]

    assert without_ages(told["text"]) == without_ages(place.thread().start())


def test_a_task_or_a_thread_can_be_named(place, client):
    first, _ = killed(place, "Add retries."), killed(place, "Translate the manual into French.")
    new_task(client, "Ship it")
    new_task(client, "Announce it")
    assert brief(place.folder, "--thread", first.session)["work"]["request"] == "Add retries."
    assert brief(place.folder, "--task", "t-1")["work"]["request"] == "Ship it"


@pytest.mark.parametrize(
    "arguments, cause",
    [(["--task", "x"], "T-12"), (["--task", "T-9"], "no task T-9"), (["--thread", "x"], "thread")],
)
def test_an_unknown_id_is_a_one_line_error(place, arguments, cause):
    done = run(place.folder, *arguments)
    assert done.returncode and cause in done.stderr and len(done.stderr.splitlines()) == 1


def test_a_plain_folder_has_nothing_and_gets_no_journal(tmp_path, home):
    assert brief(tmp_path)["work"] is None and not home.exists()


def test_it_reads_what_a_killed_worker_left_unread(place):
    thread = place.thread()
    thread.start()
    thread.prompt("Add retries.")
    place.kill_workers()
    thread.say("Half of it is written.")
    thread.kill()
    assert "Half of it is written." in brief(place.folder)["text"]
