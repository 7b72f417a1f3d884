"""What the record cites is checked against the clone."""

import os
import shutil

import psutil

from tests.briefing.clones import REQUEST
from tests.support import finish_work, new_task, remember, start_work


def hand_off(clone):
    clone.git("switch", "-c", "topic")
    started = start_work(clone.client, new_task(clone.client), branch="topic")
    commit = clone.commit({"upload.py": "better\n"})
    finish_work(clone.client, started, result_commit=commit)
    return commit


def test_a_commit_is_unpushed_where_it_was_made_and_missing_elsewhere(here, new_clone):
    there, commit = new_clone(), hand_off(here)
    assert f"{commit[:12]} has not been pushed" in here.brief().warning("commit_unpushed")
    assert "git fetch" in there.brief().warning("commit_missing")
    assert "git fetch" in there.thread().start()
    here.git("push", "origin", "topic")
    assert (here.brief().codes, there.brief().codes) == ([], ["commit_missing"])
    there.git("fetch")
    assert there.brief().codes == []


def test_a_shallow_clone_does_not_call_pushed_work_unpushed(remote, new_clone):
    remote.commit({"retry.py": "more\n"})
    shallow = new_clone("--depth=1")
    hand_off(shallow)
    shallow.git("push", "origin", "topic")
    shallow.killed(is_briefed=False)
    for told in (shallow.brief(), new_clone().brief()):
        assert told.codes == [] and "not pushed" not in told.text


def test_an_entry_that_names_a_file_that_is_gone_is_marked(here, client):
    remember(client, "Uploads start in upload.py", type="decision")
    remember(client, "Keep it flat", "Above all `retry.py`.", "constraint")
    remember(client, "README.md is short, and Node.js is not used", type="decision")
    assert here.brief().codes == []
    here.git("mv", "upload.py", "send.py")
    here.git("rm", "retry.py")
    here.commit({})
    told = here.brief()
    assert told.codes == ["path_gone"] * 2
    assert "[may be out of date: upload.py is now send.py]" in told.text
    assert "[may be out of date: retry.py was deleted]" in told.text


def test_a_slow_status_costs_neither_the_branch_nor_the_checks(here, client, tmp_path):
    commit = hand_off(here)
    elsewhere = start_work(client, new_task(client, "Other work"), branch="other")
    finish_work(client, elsewhere, next_step="Do the other thing.")
    (programs := tmp_path / "bin").mkdir()
    (programs / "git").write_text(
        f'#!/bin/sh\n[ "$5" = status ] && sleep 3\nexec {shutil.which("git")} "$@"\n'
    )
    (programs / "git").chmod(0o700)
    text = here.thread(PATH=f"{programs}:{os.environ['PATH']}").start()
    assert "Do the rest." in text and "Do the other thing." not in text
    assert f"{commit[:12]} has not been pushed" in text


def test_waiting_for_the_status_does_not_use_up_the_time_for_paths(here, client, tmp_path):
    remember(client, "Uploads start in upload.py", type="decision")
    (here.folder / "upload.py").unlink()
    (programs := tmp_path / "bin").mkdir()
    slow = 'case "$5" in status) sleep 0.6;; diff-index) sleep 0.15;; esac'
    (programs / "git").write_text(f'#!/bin/sh\n{slow}\nexec {shutil.which("git")} "$@"\n')
    (programs / "git").chmod(0o700)
    assert "upload.py was deleted" in here.thread(PATH=f"{programs}:{os.environ['PATH']}").start()


def test_a_git_that_hangs_does_not_hold_the_start_hook_or_make_it_guess(here, client, tmp_path):
    hand_off(here)
    remember(client, "Uploads start in gone.py", type="decision")
    here.killed(is_briefed=False)
    (programs := tmp_path / "bin").mkdir()
    (programs / "git").write_text(f"#!/bin/sh\necho $$ >> {tmp_path}/pids\nexec sleep 600\n")
    (programs / "git").chmod(0o700)
    text = here.thread(PATH=f"{programs}:{os.environ['PATH']}").start()
    pid = (tmp_path / "pids").read_text().split()[0]
    psutil.Process(int(pid)).kill()  # it is still there, so the hook did not wait for it
    assert REQUEST in text and "Do the rest." in text and "Warnings" not in text
