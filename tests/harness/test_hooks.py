import json
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

import heyaira
from heyaira.harness.adapters import HARNESSES
from heyaira.harness.hooks.health import hook_health
from heyaira.harness.hooks.worker import Worker
from heyaira.harness.lifecycle import import_transcript
from heyaira.harness.thread_files import Thread
from heyaira.journal.connection import load_connection, save_connection, write_connection
from heyaira.journal.history import last_run, read_messages
from smoke.clients.desk import everything
from smoke.rig.servers import HEYAIRA
from smoke.rig.workers import eventually, workers
from tests.harness.hooked import repository
from tests.journal.support import files_holding, git, new_repository, sql, texts
from tests.support import new_task, remember, start_work

both = pytest.mark.parametrize("harness", ["codex", "claude"])
WORK_START = "mcp__heyaira__work_start"


def checkpoints(client):
    return client.call("context_probe", budget=8000)["checkpoints"]


def run_statuses(place):
    return [status for (status,) in sql(place.journal, "SELECT status FROM runs ORDER BY seq")]


@contextmanager
def server_replaced(place, behaviour):
    """The connection leads to a socket that refuses, hangs or dribbles."""
    connection, stop = load_connection(place.journal), threading.Event()

    def dribble(listener):
        with suppress(OSError), listener.accept()[0] as peer:
            peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
            while not stop.wait(0.1):
                peer.sendall(b" ")

    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if behaviour != "refuses":
            listener.listen()
        if behaviour == "dribbles":
            threading.Thread(target=dribble, args=[listener], daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        write_connection(place.journal, connection | {"url": url})
        yield
        stop.set()


@both
def test_a_turn_is_stored_once_and_synced_without_its_secret(place, client, harness):
    secret = "ghp_" + "a1B2" * 9
    thread = place.thread(harness)
    thread.prompt(f"Use {secret} to add retries.")
    thread.say("Reading.")
    thread.use("Bash", "tool output", command=f"curl -u {secret}")
    thread.answer("Added.\n")
    place.settle()
    assert [text.strip() for text in texts(place.journal, thread.session)[1:]] == [
        "Reading.",
        "Added.",
    ]
    assert client.call("context_probe")["manifest"]["messages"] == 3
    assert checkpoints(client)[0]["commit"] == git(place.folder, "rev-parse", "HEAD")
    assert run_statuses(place) == ["complete"]
    assert not files_holding(place.home, secret) + files_holding(place.home, "tool output")
    health = hook_health(place.journal, harness)
    assert health.last_run and not health.error


@both
def test_progress_reaches_the_server_with_no_hook_after_the_prompt(
    place, client, harness, tmp_path
):
    thread = place.thread(harness)
    thread.start()
    thread.prompt("Add retries to the uploader.")
    thread.say("The plan is a back-off.")
    eventually(lambda: "The plan is a back-off." in everything(client))
    assert len(workers(place.home)) == 1
    (place.folder / "retry é.py").touch()
    thread.say("Half of it is written.")
    thread.kill()
    place.settle()
    assert run_statuses(place) == ["partial"]

    with repository(tmp_path / "second clone", place.home) as second:
        git(second.folder, "remote", "add", "origin", str(place.folder))
        save_connection(second.journal, client)
        briefing = second.thread().start()
    commit = git(place.folder, "rev-parse", "HEAD")
    for part in ("Add retries", "Half of it is written.", commit, "retry é.py", "may be missing"):
        assert part in briefing
    assert "Unfinished work of" in briefing


def test_a_launcher_that_has_ended_is_not_taken_for_the_harness(place, client):
    launcher, thread = place.thread(), place.thread()
    launcher.fire("SessionStart", session_id=thread.session)
    launcher.kill()
    thread.prompt("Add retries.")
    eventually(lambda: "Add retries." in everything(client))
    time.sleep(1)
    thread.say("Still at it.")
    eventually(lambda: "Still at it." in everything(client))
    assert run_statuses(place) == [None]


def test_a_thread_whose_worker_died_too_is_read_at_the_next_start(place, client):
    thread = place.thread()
    thread.start()
    thread.prompt("Add retries to the uploader.")
    place.kill_workers()
    thread.say("Half of it is written.")
    thread.kill()
    (place.folder / "retry.py").touch()
    briefing = place.thread("claude").start()
    assert "Half of it is written." in briefing and "retry.py" in briefing
    place.settle()
    assert "Half of it is written." in everything(client)


@both
def test_a_turn_that_fails_without_a_hook_ends_its_worker(place, harness):
    thread = place.thread(harness)
    thread.prompt("Add retries.")
    thread.say("Reading.")
    thread.fail()
    place.settle()
    assert read_messages(place.journal, thread.session)[-1]["status"] == "failed"
    assert run_statuses(place) == ["failed"]


@both
def test_each_thread_gets_its_own_work_after_compaction(place, client, harness):
    with_task, without = place.thread(harness), place.thread(harness)
    without.prompt("Explain the cache.")
    without.answer("It is a ring. Shall I draw it?")
    with_task.prompt("Work on the uploader.")
    # The model names the session as it likes, so only the hook can link the two.
    started = start_work(client, new_task(client, next_step="Write the back-off."), "made-up")
    with_task.use(WORK_START, started)
    with_task.answer("Started.")
    start_work(client, new_task(client, next_step="Somebody else's step."))
    place.settle()
    assert {c["session"]: c.get("task_id") for c in checkpoints(client)} == {
        with_task.session: "T-1",
        without.session: None,
    }
    first, second = with_task.start("compact"), without.start("compact")
    assert "Write the back-off." in first and "Somebody" not in first and "draw" not in first
    assert second.index("Shall I draw it?") < second.index("has not started")
    assert "uploader" not in second


def test_a_refused_call_or_another_projects_receipt_links_nothing(place, client):
    started = start_work(client, new_task(client))
    thread = place.thread("claude")
    thread.prompt("Start.")
    thread.use(WORK_START, {"error": "version_conflict", "message": "Stale."})
    thread.use(WORK_START, started | {"project": "another"})
    thread.answer("It failed.")
    place.settle()
    assert "task_id" not in checkpoints(client)[0]


def test_claude_code_is_given_its_session_ref_and_no_permission(place):
    thread = place.thread("claude")
    assert thread.fire("PreToolUse", tool_name=WORK_START, tool_input={"task_id": "T-1"}) == {
        "hookEventName": "PreToolUse",
        "updatedInput": {"task_id": "T-1", "session_ref": thread.session},
    }
    assert not thread.fire("PreToolUse", tool_name=WORK_START, tool_input={"session_ref": "own"})
    assert not thread.fire("PreToolUse", tool_name="Bash", tool_input={"command": "ls"})


@pytest.mark.parametrize("behaviour", ["refuses", "hangs", "dribbles"])
def test_with_the_server_away_the_briefing_comes_from_the_journal(place, behaviour):
    with server_replaced(place, behaviour):
        fresh, thread = place.thread("claude"), place.thread()
        if behaviour == "dribbles":  # to the first that connects
            assert "The server is away" in fresh.start()
        thread.prompt("Add retries.")
        thread.answer("Added.")
        briefing = fresh.start()
    assert "Add retries." in briefing and "The server is away" in briefing
    assert hook_health(place.journal, "claude").error


def test_what_a_failed_sync_left_goes_with_the_next_hook(place, client):
    connection = load_connection(place.journal)
    write_connection(place.journal, connection | {"token": "refused"})
    thread = place.thread()
    thread.prompt("Add retries.")
    thread.answer("Added.")
    place.settle()
    assert hook_health(place.journal, "codex").error.startswith("sync:")
    write_connection(place.journal, connection)
    place.thread().start()
    place.settle()
    assert "Add retries." in everything(client)
    assert not hook_health(place.journal, "codex").error


def test_a_locked_database_loses_no_prompt(place, client):
    thread = place.thread()
    thread.prompt("First.")
    thread.answer("Done.")
    place.settle()
    with closing(sqlite3.connect(place.journal.database, isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        thread.fire("UserPromptSubmit", prompt="Said under the lock.", turn_id="second")
    eventually(lambda: "Said under the lock." in everything(client))


def test_nothing_goes_to_the_environments_project_or_follows_a_reconnection(
    place, client, new_project
):
    other = new_project().client()
    thread = place.thread(HEYAIRA_URL=other.url, HEYAIRA_TOKEN=other.token)
    thread.prompt("The earlier request.")
    thread.answer("The earlier answer.")
    place.settle()
    assert "earlier request" in everything(client) and not everything(other)
    save_connection(place.journal, other)
    assert "The earlier" not in place.thread().start()
    thread.prompt("The later request.")
    thread.answer("Done.")
    place.settle()
    assert "later request" in everything(other) and "later" not in everything(client)
    assert "The earlier" not in everything(other) + str(checkpoints(other))
    for briefing in (place.thread().start(), thread.start("compact")):
        assert "later request" in briefing and "The earlier" not in briefing


def test_with_capture_off_there_is_a_briefing_and_no_record_even_afterwards(place, client):
    save_connection(place.journal, client, capture=False)
    remember(client, "Use the ring buffer", type="decision")
    thread = place.thread()
    assert "Use the ring buffer" in thread.start()
    thread.prompt("Off the record.")
    thread.answer("Understood.")
    assert not workers(place.home) and not place.journal.database.exists()
    save_connection(place.journal, client)
    thread.prompt("On the record.")
    thread.answer("Noted.")
    place.settle()
    assert texts(place.journal, thread.session) == ["On the record.", "Noted."]


def test_an_unconnected_repository_leaves_no_trace(tmp_path, home, client):
    with repository(tmp_path / "elsewhere", home) as place:
        thread = place.thread(HEYAIRA_URL=client.url, HEYAIRA_TOKEN=client.token)
        assert thread.fire("SessionStart") is None
        thread.prompt("Private.")
    assert not home.exists() and not everything(client)


def test_turns_in_another_repository_are_not_captured(place, tmp_path):
    elsewhere = new_repository(tmp_path / "elsewhere")
    resumed = place.thread("codex")
    resumed.folder = elsewhere
    resumed.prompt("Private.")
    resumed.folder = place.folder
    resumed.prompt("Public.")
    resumed.answer("Done.")
    visitor = place.thread("claude", CLAUDE_PROJECT_DIR=str(elsewhere))
    visitor.prompt("Private.")
    place.settle()
    assert texts(place.journal, resumed.session) == ["Public.", "Done."]
    assert not files_holding(place.home, "Private.")


def test_what_the_user_did_not_say_is_no_prompt(place):
    thread = place.thread("claude")
    thread.prompt("<div> is misaligned.")
    thread.prompt("<task-notification>It ended.</task-notification>")
    thread.fire("UserPromptSubmit", prompt="Search the code.", agent_id="subagent")
    thread.answer("Done.")
    place.settle()
    assert texts(place.journal, thread.session) == ["<div> is misaligned.", "Done."]


@pytest.mark.parametrize(
    "line, cause",
    [
        ("not JSON", "no JSON object"),
        ("[]", "no JSON object"),
        (json.dumps({"hook_event_name": "Stop", "session_id": 7}), "session_id"),
        (
            json.dumps(
                {"hook_event_name": "UserPromptSubmit", "session_id": "../../a", "turn_id": "1"}
                | {"prompt": "x" * 2_200_000}
            ),
            "2 MB",
        ),
    ],
    ids=["text", "list", "session", "size"],
)
def test_bad_input_is_reported_to_doctor_and_never_to_the_harness(place, line, cause):
    assert place.thread().send(line) is None
    assert cause in hook_health(place.journal, "codex").error


@both
def test_a_hook_without_a_turn_id_loses_and_doubles_nothing(place, client, harness):
    thread = place.thread(harness)
    nameless = {"turn_id": None, "prompt_id": None}
    for _ in range(2):
        thread.fire("UserPromptSubmit", prompt="Go on.", **nameless)
        thread.fire("Stop", last_assistant_message="Done.", **nameless)
    place.settle()
    assert texts(place.journal, thread.session) == ["Go on.", "Done."] * 2
    assert "Go on." in everything(client)
    for number in range(3):  # the transcript appears, and has one more turn
        if number == 2:
            thread.fire("UserPromptSubmit", prompt="Go on.", **nameless)
        thread.prompt("Go on.", hook=False)
        thread.say("Done.", final=True)
    thread.fire("Stop", last_assistant_message="Done.", **nameless)
    place.settle()
    assert texts(place.journal, thread.session) == ["Go on.", "Done."] * 3
    assert import_transcript(place.journal, thread.transcript)["stored"] == 0


@both
def test_a_turn_without_an_id_ends_when_its_hook_or_transcript_says_so(place, harness):
    thread = place.thread(harness)
    nameless = {"turn_id": None, "prompt_id": None}
    thread.start()
    place.settle()
    thread.prompt("A short one.", hook=False)
    thread.say("Done.", final=True)
    thread.fire("Stop", last_assistant_message="Done.", **nameless)
    place.settle()
    assert last_run(place.journal, thread.session).status == "complete"
    for request in ("This fails.", "So does this."):
        thread.fire("UserPromptSubmit", prompt=request, **nameless)
        time.sleep(1)  # in which the worker must not take the earlier failure for this turn's
        thread.prompt(request, hook=False)
        thread.fail()
        place.settle()
        assert texts(place.journal, thread.session)[-1] == request
        assert last_run(place.journal, thread.session).status == "failed"


def test_a_worker_with_nothing_to_follow_does_not_linger(place, client):
    launcher, thread = place.thread(), place.thread()
    launcher.fire("SessionStart", session_id=thread.session)
    launcher.kill()
    thread.fire("UserPromptSubmit", turn_id="1", prompt="An open request.")
    place.settle()
    assert "An open request." in everything(client)


def test_a_worker_does_not_bring_back_a_deleted_data_folder(place):
    worker = Worker(Thread.of(place.journal, "a"), {"work_tree": str(place.folder)})
    shutil.rmtree(place.home)
    with pytest.raises(FileNotFoundError):
        read_messages(worker.journal, "a")
    assert not place.home.exists()


def test_a_closed_input_is_no_error():
    done = subprocess.run(["sh", "-c", '"$@" hook codex <&-', "sh", *HEYAIRA], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_package_in_the_repository_is_not_run_by_the_worker(place, client):
    (place.folder / "heyaira").mkdir()
    (place.folder / "heyaira" / "__init__.py").write_text("raise SystemExit")
    payload = {"hook_event_name": "Stop", "session_id": "a", "turn_id": "1"}
    subprocess.run(
        [sys.executable, "-P", "-m", "heyaira", "hook", "codex"],
        input=json.dumps(payload | {"last_assistant_message": "Done."}).encode(),
        cwd=place.folder,
        check=True,
    )
    eventually(lambda: "Done." in everything(client))


def test_the_last_request_is_served_whenever_it_comes(place, client):
    thread = place.thread()
    for number, pause in enumerate((0, 0.3, 0.5, 0.6)):
        time.sleep(pause)
        thread.fire("Stop", turn_id=str(number), last_assistant_message=f"Answer {number}.")
        eventually(lambda number=number: f"Answer {number}." in everything(client))


@both
def test_the_prompt_hook_imports_nothing_slow_and_no_other_harness(harness):
    modules = f"heyaira.harness.hooks.dispatch, heyaira.harness.adapters.{harness}"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    slow = {
        "heyaira.remote.client",
        "heyaira.continuity.checkpoints.summary",
        "heyaira.harness.adapters.work",
        "click",
        "dataclasses",
        "psutil",
        "subprocess",
    }
    assert not slow.intersection(loaded)
    assert [name for name in HARNESSES if f"heyaira.harness.adapters.{name}" in loaded] == [harness]


def test_only_the_adapters_name_a_harness():
    package = Path(heyaira.__file__).parent
    sources = [*(package / "harness").rglob("*.py"), *(package / "cli" / "repo").rglob("*.py")]
    named = re.compile("|".join(HARNESSES), re.IGNORECASE)
    others = [path for path in sources if not path.is_relative_to(package / "harness" / "adapters")]
    assert not [path for path in others if named.search(path.read_text())]


def test_a_new_thread_whose_prompt_comes_before_its_start_is_still_new(place, tmp_path):
    first = place.thread()
    first.prompt("Add retries to the uploader.")
    first.kill()
    place.settle()
    thread = place.thread("copilot", COPILOT_CLI="1", COPILOT_HOME=str(tmp_path))
    nameless = {"prompt_id": None, "transcript_path": None}
    thread.fire("UserPromptSubmit", prompt="Carry on.", **nameless)
    told = thread.fire("SessionStart", source="new", initial_prompt="Carry on.", **nameless)
    assert "Unfinished work of" in told["additionalContext"]
    assert Thread.of(place.journal, thread.session).offers()
