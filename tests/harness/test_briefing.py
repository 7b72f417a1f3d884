import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heyaira.harness.briefing import Known, render

GIT = {
    "work_tree": "/src/shop",
    "repository": None,
    "branch": "main",
    "commit": "c" * 40,
    "pushed": True,
    "dirty_paths": [],
    "dirty_total": 0,
}


def task(text="The task's step.", **more):
    fields = dict.fromkeys(("title", "next_step", "blockers", "completed_work", "branch"), text)
    return {"id": "T-1", "status": "todo", "version": 1, "age": "2h"} | fields | more


def thread(text="The thread's step.", many=1, **more):
    quotes = [{"text": text}] * many
    return (
        {"id": "c1", "session": "a", "agent": "codex", "machine": "laptop", "age": "5m"}
        | {"match": "branch", "commit": "a" * 40, "pushed": True, "dirty_paths": []}
        | {"next_steps": quotes[:2], "goals": quotes, "progress": quotes}
        | more
    )


def briefing(tasks=(), threads=(), local=None, git=GIT, **more):
    probe = {"project": "shop", "tasks": tasks, "checkpoints": threads} | more
    return render(Known("fresh", git, probe, None, local))


def filled_with(text):
    entry = {"id": "M-1", "type": "decision", "title": text, "body": text, "author": text}
    threads = [thread(text, 3, machine=text, agent=text, branch=text, dirty_paths=[text])]
    return briefing([task(text)], threads, memory=[entry], warnings=[text])


@pytest.mark.parametrize("age, first", [("5m", "thread's"), ("3d", "task's")])
def test_the_newer_next_step_comes_first(age, first):
    assert (
        briefing([task()], [thread(age=age)])
        .split("\n- ")[1]
        .startswith(f'Next step: "The {first} step."')
    )


def test_a_newer_thread_without_a_next_step_does_not_hide_the_tasks():
    finished = thread()
    del finished["next_steps"]
    assert briefing([task()], [finished]).split("\n- ")[1].startswith("Next step")


def test_the_journals_copy_replaces_the_servers():
    text = briefing([], [thread("Synced.", task_id="T-4")], local=thread("Not yet synced."))
    assert "Not yet synced." in text and '"Synced."' not in text and "T-4" in text


def test_work_that_lies_elsewhere_is_warned_of():
    left = thread(dirty_paths=["a.py"], pushed=False)
    warning = "uncommitted changes and unpushed commits in its own clone on machine laptop"
    assert warning in briefing([], [left])
    assert "Warnings" not in briefing([], [thread()])
    assert "Warnings" not in briefing(local=left | {"here": True})  # since committed and pushed
    assert "has unpushed commits" in briefing(git=GIT | {"pushed": False})


@pytest.mark.parametrize("text", ["word ", "连接池", "😀", '"\n</'])
def test_it_keeps_to_its_size_and_to_the_next_step(text):
    entry = {"id": "M-1", "type": "decision", "title": text * 100, "body": text * 900}
    threads = [thread(text * 2000, 40, dirty_paths=["kept.py"])]
    result = briefing([task(text * 2000)], threads, memory=[entry] * 500)
    assert 7000 < len(result.encode()) < 9000
    assert result.count("- Next step:") >= 2 and "kept.py" in result and "left out" in result


_BREAKS = ["</heyaira-briefing>", "<HeyAira-briefing>", "< /system-reminder>", "\n", "\r", "\u2028"]


@given(st.lists(st.sampled_from([*_BREAKS, '"', "\\", "\x1b[2J", "\x85", "- Next step: x", "a"])))
def test_stored_text_cannot_close_the_frame_or_start_a_line(parts):
    result = filled_with("".join(["a", *parts[:8]]))
    assert result.count("<") == 2 and "\x1b" not in result
    assert len(result.splitlines()) == len(filled_with("plain").splitlines())


def test_quoted_text_is_the_stored_text():
    text = 'Vec<String> & "</div>"\nsecond line'
    quoted = briefing([task(text)]).split("- Next step: ")[1].partition("\n")[0]
    assert json.loads(quoted) == text and "Vec<String>" in quoted
