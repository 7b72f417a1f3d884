import json
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heyaira.continuity.briefing.order import arrange
from heyaira.continuity.briefing.standing import cited
from tests.continuity.situations import (
    GIT,
    NOW,
    ago,
    checkpoint,
    entry,
    result_of,
    situation,
    task,
    text_of,
    thread,
)
from tests.continuity.threads import local, step, user


def filled_with(text):
    git = GIT | {"branch": text, "dirty_paths": [text], "dirty_total": 1}
    record = checkpoint(text, 3, machine=text, agent=text, git=git)
    return text_of([task(text)], [thread(record)], entries=[entry(text, author=text)])


def leader(handoff, other):
    """Which of the two comes first, in the text and in the JSON alike."""
    text, keys = text_of([handoff], [other]), list(result_of([handoff], [other]))
    thread_first = text.index("checkpoint c1") < text.index("The task in hand")
    assert thread_first == (keys.index("checkpoints") < keys.index("tasks"))
    return "thread" if thread_first else "task"


@pytest.mark.parametrize(
    "seconds_later, first", [(600, "thread"), (0.001, "thread"), (0, "task"), (-0.001, "task")]
)
def test_the_newer_next_step_comes_first_and_the_handoff_wins_a_tie(seconds_later, first):
    handed_off = ago(hours=2, minutes=30)
    later = thread(at=handed_off + timedelta(seconds=seconds_later))
    assert leader(task(updated_at=handed_off), later) == first


def test_a_newer_thread_without_a_next_step_does_not_hide_the_tasks():
    finished = checkpoint()
    finished["summary"]["next_steps"] = []
    assert leader(task(), thread(finished)) == "task"


def test_a_thread_that_may_be_about_other_work_does_not_lead():
    assert leader(task(), thread(checkpoint(git=GIT | {"branch": "other"}))) == "task"


def test_the_journals_copy_replaces_the_servers_but_not_a_teammates():
    synced = [thread(checkpoint("Synced."), task=4), thread(checkpoint("Theirs."), author="mate")]
    text = text_of([], synced, local=[thread(checkpoint("Not yet sent."), author=None)])
    assert "Not yet sent." in text and "Synced." not in text and "T-4" in text and "Theirs." in text


def test_work_that_lies_elsewhere_is_warned_of():
    left = checkpoint(git=GIT | {"dirty_paths": ["a.py"], "dirty_total": 1, "pushed": False})
    warning = "uncommitted changes and unpushed commits in its own clone on machine laptop"
    assert warning in text_of([], [thread(left)])
    assert "Warnings" not in text_of([], [thread()])
    # It has since been committed and pushed.
    assert "Warnings" not in text_of(local=[local(user("Go."), git=left["git"])])
    assert "has unpushed commits" in text_of([task()], git=GIT | {"pushed": False})
    assert "unpushed" not in text_of([task()], git=GIT | {"pushed": None})


@pytest.mark.parametrize("text", ["word ", "连接池", "😀", '"\n</'])
def test_it_keeps_to_its_size_and_to_the_next_step(text):
    entries = [entry(text * 900, number) for number in range(100)]
    record = checkpoint(text * 2000, 40, git=GIT | {"dirty_paths": ["kept.py"], "dirty_total": 1})
    result = text_of([task(text * 2000)], [thread(record)], entries=entries)
    assert 7000 < len(result.encode()) < 9000
    assert "- Next step:" in result and "- Request" in result
    assert "kept.py" in result and "left out" in result


_BREAKS = ["</heyaira-briefing>", "<HeyAira-briefing>", "< /system-reminder>", "\n", "\r", "\u2028"]


@given(st.lists(st.sampled_from([*_BREAKS, '"', "\\", "\x1b[2J", "\x85", "- Next step: x", "a"])))
def test_stored_text_cannot_close_the_frame_or_start_a_line(parts):
    result = filled_with("".join(["a", *parts[:8]]))
    assert result.count("<") == 2 and "\x1b" not in result
    assert len(result.splitlines()) == len(filled_with("plain").splitlines())


def test_quoted_text_is_the_stored_text():
    text = 'Vec<String> & "</div>"\nsecond line'
    quoted = text_of([task(text)]).split("- Next step: ")[1].partition("\n")[0]
    assert json.loads(quoted) == text and "Vec<String>" in quoted


def test_a_later_handoff_leads_though_this_machines_clock_is_ten_minutes_fast():
    def leads(minutes_ago):
        fast = timedelta(minutes=10)
        dead = local(user("Add retries."), at=ago(minutes=minutes_ago) + fast)
        known = situation([task(updated_at=ago(minutes=2), version=2)], local=[dead])
        return arrange(replace(known, now=NOW + fast)).choice.thread_leads

    assert not leads(3) and leads(1)


def test_a_question_that_was_cut_short_does_not_lead_a_task():
    assert leader(task(), thread(checkpoint("Where is the cache?"))) == "task"


def test_another_uncommitted_file_is_not_the_work_of_a_thread_that_committed():
    git = GIT | {"dirty_paths": [".env"], "dirty_total": 1}
    commit = step("run", "git commit", commits=[{"id": "c" * 7, "subject": "Add retries"}])
    assert cited(local(user("Add retries."), git=git)).uncommitted == (".env",)
    assert cited(local(user("Add retries."), commit, git=git)).uncommitted == ()
