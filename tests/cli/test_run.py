import json
import os
import signal
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest

from heyaira.journal.connection import save_connection
from heyaira.journal.history import read_messages
from smoke.clients.desk import everything
from smoke.rig.servers import HEYAIRA
from smoke.rig.workers import eventually
from tests.harness.hooked import repository
from tests.journal.support import files_holding, sql, texts

RUN = [*HEYAIRA, "run", "--session", "a", "--"]


@pytest.fixture
def place(tmp_path, home):
    with repository(tmp_path / "café shop", home) as place:
        yield place


def run(place, *command, typed=b""):
    return subprocess.run([*RUN, *command], cwd=place.folder, input=typed, capture_output=True)


def ending(place):
    last = read_messages(place.journal, "a")[-1]
    assert sql(place.journal, "SELECT status FROM runs") == [(last["status"],)]
    return last["status"], last["text"]


def test_bytes_pass_through_and_the_thread_is_synced(place, client):
    save_connection(place.journal, client)
    script = r"cat; printf '\033[1m10%%\rDone\033[0m \377\n'; echo warning >&2"
    done = run(place, "sh", "-c", script, typed=b"Add retries.\n")
    output = b"Add retries.\n\033[1m10%\rDone\033[0m \377\n"
    assert (done.returncode, done.stdout, done.stderr) == (0, output, b"warning\n")
    assert texts(place.journal, "a")[1:] == ["Add retries.", "Add retries.\nDone \ufffd"]
    assert ending(place)[0] == "complete"
    eventually(lambda: "Done" in everything(client))


def test_the_next_agent_is_briefed_with_no_server(place):
    run(place, "echo", "The parser is half done.")
    done = subprocess.run(
        [*HEYAIRA, "run", "printenv", "HEYAIRA_BRIEFING"], cwd=place.folder, capture_output=True
    )
    assert b"The parser is half done." in done.stdout


def test_a_failure_keeps_its_status(place):
    assert run(place, "sh", "-c", "exit 3").returncode == 3
    assert ending(place) == ("failed", "[The command failed with status 3.]")


def test_a_mistyped_command_is_no_unfinished_work(place, heyaira):
    done = run(place, "no-such-agent")
    assert done.returncode == 127 and b"Cannot run no-such-agent" in done.stderr
    told = heyaira("brief", cwd=place.folder).stdout
    assert "<heyaira-briefing>" in told and "no-such-agent" not in told


@pytest.mark.parametrize("command, state", [("true", "finished"), ("false", "unfinished")])
def test_a_bare_command_does_not_take_up_a_dead_threads_work(place, heyaira, command, state):
    dead = ["run", "--session", "dead", "--prompt", "Add retries.", "false"]
    subprocess.run([*HEYAIRA, *dead], cwd=place.folder, input=b"", capture_output=True)
    run(place, command)
    place.settle()
    told = json.loads(heyaira("brief", "--json", cwd=place.folder).stdout)
    states = {one["id"]: one["state"] for one in told["threads"]}
    assert states == {"dead": "unfinished", "a": state}


def test_output_that_cannot_be_written_is_a_failure(place):
    with Path(os.devnull).open("rb") as unwritable:
        done = subprocess.run(
            [*RUN, "echo", "Done."], cwd=place.folder, stdout=unwritable, stderr=subprocess.PIPE
        )
    assert done.returncode == 1 and b"Cannot write the command's output" in done.stderr
    assert ending(place)[0] == "failed"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_agent_is_partial(place, number):
    script = "echo Half done.; exec sleep 60"
    with subprocess.Popen(
        [*RUN, "sh", "-c", script],
        cwd=place.folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        if number == signal.SIGKILL:
            eventually(lambda: len(texts(place.journal, "a")) == 2)
            os.killpg(process.pid, number)
        else:
            process.send_signal(number)
    assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
    place.settle()
    status, text = ending(place)
    assert status == "partial" and text.startswith("Half done.")


def test_long_output_passes_whole_and_its_end_is_kept(place):
    done = run(place, "seq", "1000000")
    assert done.stdout.count(b"\n") == 1_000_000
    text = ending(place)[1]
    assert text.startswith("[The start is left out.]") and text.endswith("\n1000000")


def test_a_secret_printed_slowly_is_never_stored(place):
    (place.folder / "agent").write_text(
        f"printf 'The key is ghp_{'a1B2' * 4}'; sleep 1.5; echo {'a1B2' * 5}"
    )
    run(place, "sh", "agent")
    assert ending(place)[1].startswith("The key is") and not files_holding(place.home, "a1B2")


def test_a_background_process_does_not_hold_the_wrapper(place):
    done = run(place, "sh", "-c", "sleep 100 2>/dev/null & echo $!")
    os.kill(int(done.stdout), signal.SIGKILL)  # fails if the wrapper outwaited it


def test_with_capture_off_nothing_is_stored(place, client):
    save_connection(place.journal, client, capture=False)
    assert run(place, "echo", "Private.").stdout == b"Private.\n"
    assert not files_holding(place.home, "Private.")


def test_an_interactive_agent_keeps_its_terminal(place):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(ours, (30, 99))
    before = termios.tcgetattr(ours)
    code = "import os; print('Hello,', input(f'{os.get_terminal_size().columns}? '))"
    shown = b""
    with subprocess.Popen(
        [*RUN, sys.executable, "-c", code],
        cwd=place.folder,
        preexec_fn=lambda: os.login_tty(theirs),
    ) as process:
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 1024):
                shown += chunk
                if shown.endswith(b"99? "):
                    os.write(ours, b"owner\r")
    assert process.returncode == 0 and termios.tcgetattr(ours) == before
    os.close(ours)
    assert ending(place) == ("complete", "99? owner\nHello, owner")
