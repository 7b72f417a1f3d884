import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heyaira.continuity.errors import HeyAiraError
from heyaira.harness.adapters.turns import SETTLED, words_id
from heyaira.harness.transcripts.following import Follower
from heyaira.harness.transcripts.reading import read_transcript
from tests.harness.rows import AT, encoded

TOOL_USE = {"type": "tool_use", "id": "c1", "name": "Bash", "input": {"command": "make"}}
TOOL_RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": "output"}


def codex(kind, **payload):
    return {"timestamp": AT, "type": kind, "payload": payload}


def event(kind, **payload):
    return codex("event_msg", type=kind, **payload)


def old_codex_message(text, phase="user"):
    if phase == "user":
        return event("user_message", message=text)
    return event("agent_message", message=text, phase=phase)


def codex_message(text, phase="user"):
    kind, part = ("UserMessage", "text") if phase == "user" else ("AgentMessage", "Text")
    item = {"type": kind, "content": [{"type": part, "text": text}], "phase": phase}
    return event("item_completed", item=item)


def rollout(say):
    return [
        codex("session_meta", id="thread-a", cwd="/src/shop"),
        event("task_started", turn_id="t1"),
        codex("response_item", type="message", role="user", content="injected context"),
        say("Add a café menu."),
        say("Reading.", "commentary"),
        say("Added.\n", "final_answer"),
        event("task_complete", turn_id="t1"),
        event("task_started", turn_id="t2"),
        say("yes"),
        say("Reading.", "commentary"),
        event("task_complete", turn_id="t2", error={"message": "rate limit"}),
        event("task_started", turn_id="t3"),
        say("yes"),
        say("Reading.", None),
        say("yes"),
        say("Reading.", None),
        event("turn_aborted", turn_id="t3"),
        event("task_started", turn_id="t4"),
        say("Go on."),
        say("Nearly there.", "commentary"),
    ]


def claude(kind, content, stop_reason=None, **row):
    message = {"content": content, "stop_reason": stop_reason}
    return {"type": kind, "message": message, "sessionId": "thread-a", "timestamp": AT, **row}


def text(words):
    return [{"type": "text", "text": words}]


def claude_rows(*, current):
    def prompt(words, turn):
        ids = {"promptId": turn, "turnPromptId": turn} if current else {}
        return claude("user", words, cwd="/src/shop", **ids)

    def say(words, stop_reason):
        return claude("assistant", text(words), stop_reason if current else None)

    tool = [claude("assistant", [TOOL_USE]), claude("user", [TOOL_RESULT])]
    queued = {"type": "queued_command", "prompt": "yes"}
    rows = [
        {"type": "file-history-snapshot"},
        prompt("Add a café menu.", "t1"),
        claude("user", "injected context", isMeta=True),
        say("\n\n", "tool_use"),
        say("Reading.", "tool_use"),
        *tool,
        claude("assistant", text("A subagent's words."), isSidechain=True),
        say("Added.\n", "end_turn"),
        claude("user", "<command-name>/model</command-name>"),
        claude("user", "<local-command-stdout>Set.</local-command-stdout>"),
        claude("user", "A summary of the above.", isCompactSummary=True),
        claude("user", "<task-notification>done</task-notification>"),
        prompt("yes", "t2"),
        say("Reading.", "tool_use"),
        *tool,
        claude("assistant", text("API Error"), isApiErrorMessage=True),
        prompt("yes", "t3"),
        say("Reading.", "tool_use"),
        *tool,
        {"type": "attachment", "attachment": queued, "sessionId": "thread-a", "timestamp": AT},
        say("Reading.", "tool_use"),
        claude("user", text("[Request interrupted by user]")),
        prompt([*text("<ide_opened_file>a.py</ide_opened_file>"), *text("Go on.")], "t4"),
        say("Nearly there.", "tool_use"),
        *tool,
    ]
    return [{**row, "uuid": f"u{n}"} for n, row in enumerate(rows)]


SAMPLES = {
    "codex": rollout(codex_message),
    "codex old": rollout(old_codex_message),
    "claude": claude_rows(current=True),
    "claude old": claude_rows(current=False),
}
every_format = pytest.mark.parametrize("name", SAMPLES)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("transcripts") / "my thread é.jsonl"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else encoded(content))
        return read_transcript(path)

    return read


@every_format
def test_visible_messages_with_their_part_in_the_turn(read, name):
    transcript = read(SAMPLES[name])
    assert (transcript.harness, transcript.session) == (name.split()[0], "thread-a")
    assert (transcript.cwd, transcript.broken, transcript.unknown) == ("/src/shop", 0, 0)
    assert [(m["role"], m["text"], m["status"], "progress" in m) for m in transcript.messages] == [
        ("user", "Add a café menu.", "complete", False),
        ("assistant", "Reading.", "complete", True),
        ("assistant", "Added.\n", "complete", False),
        ("user", "yes", "complete", False),
        ("assistant", "Reading.", "failed", True),
        ("user", "yes", "complete", False),
        ("assistant", "Reading.", "complete", True),
        ("user", "yes", "complete", False),
        ("assistant", "Reading.", "partial", True),
        ("user", "Go on.", "complete", False),
        ("assistant", "Nearly there.", "partial", True),
    ]
    assert len({message["id"] for message in transcript.messages}) == 11


@every_format
def test_as_a_file_grows_ids_stay_and_every_change_raises_the_revision(read, name):
    before = []
    for length in range(2, len(SAMPLES[name]) + 1):
        after = read(SAMPLES[name][:length]).messages
        for old, new in zip(before, after[: len(before)], strict=True):
            assert old["id"] == new["id"]
            assert old == new or old["revision"] < new["revision"] <= SETTLED
        before = after


@pytest.mark.parametrize("name", ["codex", "codex old", "claude"])
def test_a_hook_computes_the_same_ids(read, name):
    transcript = read(SAMPLES[name])
    harness, (prompt, _, answer) = transcript.harness, transcript.messages[:3]
    assert prompt["id"] == words_id(harness, "t1", "user", "Add a café menu.")
    assert answer["id"] == words_id(harness, "t1", "assistant", "Added.")


def ids(transcript):
    return [message["id"] for message in transcript.messages]


def placeless(transcript):
    return transcript._replace(records=[r | {"position": 0} for r in transcript.records])


def test_a_codex_fork_that_copies_history_keeps_its_ids(read):
    fork = read([codex("session_meta", id="thread-b"), *SAMPLES["codex old"]])
    assert fork.session == "thread-b"
    assert ids(fork) == ids(read(SAMPLES["codex old"]))


@pytest.mark.parametrize("name", ["claude", "claude old"])
def test_a_claude_fork_keeps_ids_though_it_overwrites_prompt_ids(read, name):
    overwritten = {"sessionId": "thread-b"} | ({"promptId": "t9"} if name == "claude" else {})
    fork = read([row | overwritten for row in SAMPLES[name]])
    assert {message["session"] for message in fork.messages} == {"thread-b"}
    assert ids(fork) == ids(read(SAMPLES[name]))


def test_a_claude_fork_of_a_compacted_thread_leaves_the_copied_answer_to_its_parent(read):
    rows = [
        claude("user", "A summary.", isCompactSummary=True, promptId="t9"),
        claude("assistant", text("Added."), "end_turn", requestSessionId="parent"),
        claude("user", "Now the manual.", promptId="t9"),
    ]
    assert [message["text"] for message in read(rows).messages] == ["Now the manual."]


def test_claude_rows_written_twice_count_once(read):
    assert ids(read(SAMPLES["claude"] * 2)) == ids(read(SAMPLES["claude"]))


def test_the_words_of_a_slash_command_are_the_prompt_that_a_hook_sees(read):
    wrapped = (
        "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n"
        "<command-args>the menu</command-args>"
    )
    assert ids(read([claude("user", wrapped, promptId="t1")])) == [
        words_id("claude", "t1", "user", "/fix the menu")
    ]


@every_format
def test_a_file_as_people_save_it(read, name):
    saved = b"\xef\xbb\xbf" + encoded(SAMPLES[name]).replace(b"\n", b"\r\n\r\n").rstrip()
    assert placeless(read(saved)) == placeless(read(SAMPLES[name]))


@every_format
def test_broken_and_unknown_lines_are_counted_and_skipped(read, name):
    odd = b'{"type": "novel"}\n[1]\n\xff\xfe\n' + b"[" * 100_000 + b'\n{"type": "us'
    transcript = read(b"torn}\n" + encoded(SAMPLES[name]) + odd)
    assert (transcript.broken, transcript.unknown) == (5, 1)
    assert placeless(transcript).records == placeless(read(SAMPLES[name])).records


def test_a_rollout_whose_first_line_is_broken_is_named_after_its_file(read):
    transcript = read(encoded(SAMPLES["codex"])[20:])
    assert (transcript.session, transcript.broken) == ("my thread é", 1)
    assert ids(transcript) == ids(read(SAMPLES["codex"]))


@pytest.mark.parametrize("content", [b"", b"# Notes\n", b'{"type": "user"}\n', bytes(range(256))])
def test_a_file_that_is_no_transcript(read, content):
    with pytest.raises(HeyAiraError, match=r"no .* transcript of Codex .* or Claude Code"):
        read(content)


def test_a_missing_file_or_a_folder(tmp_path):
    for path in (tmp_path, tmp_path / "missing.jsonl"):
        with pytest.raises(HeyAiraError, match="Cannot read"):
            read_transcript(path)


def mutated(value, draw):
    """The value with one part, at any depth, replaced by something of another kind."""
    if isinstance(value, dict | list) and value and draw(st.integers(0, 4)):
        key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        copy = value.copy()
        copy[key] = mutated(value[key], draw)
        return copy
    return draw(st.sampled_from([None, 1, True, "", "\0", "0001-01-01T00:00+09:00", [], [1], {}]))


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.sampled_from(list(SAMPLES)), st.data(), st.binary())
def test_damage_never_gives_a_traceback_or_a_malformed_message(read, name, data, junk):
    rows = [mutated(row, data.draw) if data.draw(st.booleans()) else row for row in SAMPLES[name]]
    with contextlib.suppress(HeyAiraError):
        for message in read(encoded(rows) + junk).messages:
            assert message["session"]
            assert message["text"].strip()
            assert "\0" not in message["text"]
            assert message["at"] == AT


@given(st.lists(st.integers(1, 400), min_size=1), st.booleans())
def test_following_a_file_in_any_pieces_equals_reading_it(tmp_path_factory, sizes, as_on_windows):
    path = tmp_path_factory.mktemp("followed") / "rollout.jsonl"
    rows = [json.dumps(row, ensure_ascii=False) for row in rollout(codex_message)]
    content = ("\ufeff" + "\r\n".join(rows) if as_on_windows else "\n".join([*rows, ""])).encode()
    follower, seen, end = Follower("codex", "thread-a", path), {}, 0
    assert list(follower.news()) == []
    for size in [*sizes, len(content)]:
        path.write_bytes(content[: (end := end + size)])
        seen |= {message["id"]: message for part in follower.news() for message in part.messages}
    assert list(seen.values()) == read_transcript(path).messages
    assert list(follower.news()) == []
