"""All that the person typed or chose is theirs, wherever a harness files it. Nothing else is."""

import json
import sys

import pytest

from heyaira.continuity.errors import HeyAiraError
from heyaira.harness.adapters.turns import SETTLED, words_id
from heyaira.harness.lifecycle import import_transcript
from heyaira.harness.transcripts.past_threads import past_transcripts
from heyaira.journal.writing import write
from smoke.clients.desk import everything
from tests.harness.rows import AT, REFUSAL, Claude, Codex, encoded, outcomes, own_words, records_of
from tests.journal.support import files_holding

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

REMINDER = "<system-reminder>\nNot the user's.\n</system-reminder>"
TEAMMATE = '<teammate-message teammate_id="db">Not the user\'s.</teammate-message>'
EDITOR = (
    "# Context from my IDE setup:\n\n## Active selection of the file:\nNot the user's.\n\n"
    "## My request for Codex:\nFix it.\n"
)
ANSWER = json.dumps([{"question": "Which port?", "answer": "8080"}])
APPROVED = "Implement the following plan: # Menu"
PROMPTS = [
    ("claude", f"{REMINDER}\nFix it.", ["Fix it."]),
    ("claude", f"Fix it.\n{REMINDER}", ["Fix it."]),
    ("claude", f"{REMINDER}{REMINDER}Fix it. {REMINDER}", ["Fix it."]),
    ("claude", "<ide_selection>Not the user's.</ide_selection> Fix it.", ["Fix it."]),
    ("claude", "Why is <system-reminder> shown?", ["Why is <system-reminder> shown?"]),
    ("claude", TEAMMATE, []),
    ("claude", f"Another Claude session sent a message:\n{TEAMMATE}\nNot the user's.", []),
    ("claude", '<channel source="chat">Not the user\'s.</channel>', []),
    ("claude", "<task-notification>Ended.</task-notification>\nNot the user's.", []),
    ("claude", "Implement the following plan:\n\n# Menu\n1. Add it", [APPROVED]),
    ("codex", EDITOR, ["Fix it.\n"]),
    ("codex", f"{REMINDER}\nFix it.\n{REMINDER}", ["Fix it."]),
    ("codex", "# Title\nFix it.", ["# Title\nFix it."]),
    ("codex", "<subagent_notification>Not the user's.</subagent_notification>", []),
    ("codex", "PLEASE IMPLEMENT THIS PLAN:\n# Menu\n1. Add it", [APPROVED]),
    (
        "codex",
        f"<send_user_message_question_reply>\n{ANSWER}\n</send_user_message_question_reply>",
        [("8080", "Which port?")],
    ),
]


@pytest.mark.parametrize("harness, prompt, words", PROMPTS)
def test_of_a_prompt_an_import_keeps_the_users_words(stored, home, harness, prompt, words):
    if harness == "claude":
        rows = [Claude.prompt("Hello."), Claude.prompt(prompt)]
    else:
        rows = [Codex.opening(), *Codex.turn("Hello."), *Codex.turn(prompt)]
    assert own_words(stored(rows)) == ["Hello.", *words]
    assert not files_holding(home, "Not the user's")


@pytest.mark.parametrize("harness", ["codex", "claude"])
@pytest.mark.parametrize("has_transcript", [False, True])
def test_a_hook_keeps_the_same_words_once(place, harness, has_transcript):
    thread, expected = place.thread(harness), []
    for _, prompt, words in (case for case in PROMPTS if case[0] == harness):
        if has_transcript:
            thread.prompt(prompt)
        else:
            thread.fire("UserPromptSubmit", prompt=prompt, turn_id=f"turn {len(expected)}")
        expected += words
    thread.answer("Done.")
    place.settle()
    assert own_words(records_of(place.journal, thread.session)) == expected
    assert not files_holding(place.home, "Not the user's")


@pytest.mark.parametrize(
    "text, marks",
    [
        (f"{REFUSAL} To tell you how to proceed, the user said:\nNever drop the ledger", {}),
        (f"{REFUSAL} the user said:\nNever drop the ledger\n\n{REMINDER}", {}),
        ("Never drop the ledger", {"holdsPersonsWords": True}),
    ],
)
def test_words_given_with_a_refusal(stored, text, marks):
    call = Claude.call("c1", "Bash", command="cd db && psql -c 'DROP TABLE ledger'")
    records = stored([Claude.prompt("Tidy up."), call, Claude.error("c1", text, **marks)])
    assert own_words(records) == ["Tidy up.", ("Never drop the ledger", "Bash psql")]
    assert outcomes(records)[0][:2] == ("run", "refused")


def test_neither_a_bare_refusal_nor_a_commands_output_is_the_users(stored):
    rows = [Claude.prompt("Tidy up.")]
    for name, text in enumerate([REFUSAL, "Exit code 1\nthe user said:\nDrop it all"]):
        rows += [Claude.call(str(name), "Bash", command="make"), Claude.error(str(name), text)]
    assert own_words(stored(rows)) == ["Tidy up."]


def test_answers_in_claude_codes_dialog_by_hook_and_transcript(place):
    thread = place.thread("claude")
    thread.prompt("Add a cache.")
    answers = {"answers": {"Where?": "Redis", "How long?": "A day"}}
    answers["annotations"] = {"Where?": {"notes": "we run it already"}}
    call = {"tool_name": "AskUserQuestion", "tool_use_id": "c1", "tool_input": {}}
    thread.fire("PostToolUse", **call, tool_response=answers)
    expected = ["Add a cache.", ("Redis, we run it already", "Where?"), ("A day", "How long?")]
    assert own_words(records_of(place.journal, thread.session)) == expected
    thread.write(Claude.call("c1", "AskUserQuestion"), Claude.result("c1", "Answered.", answers))
    thread.answer("Done.")
    place.settle()
    assert own_words(records_of(place.journal, thread.session)) == expected


def test_answers_in_codexs_dialog_by_hook_and_transcript(place):
    thread = place.thread("codex")
    thread.prompt("Add a cache.")
    asked = [{"id": "a", "question": "Where?"}, {"id": "b", "question": "PIN?", "isSecret": True}]
    given = {"a": {"answers": ["Redis", "user_note: we run it"]}, "b": {"answers": ["pin-4711"]}}
    result = json.dumps({"answers": given})
    call = {"tool_name": "request_user_input", "tool_use_id": "c1"}
    thread.fire("PostToolUse", **call, tool_input={"questions": asked}, tool_response=result)
    expected = ["Add a cache.", ("Redis, we run it", "Where?")]
    assert own_words(records_of(place.journal, thread.session)) == expected
    thread.write(
        Codex.call("c1", "request_user_input", questions=asked), Codex.output("c1", result)
    )
    thread.answer("Done.")
    place.settle()
    assert own_words(records_of(place.journal, thread.session)) == expected
    assert not files_holding(place.home, "pin-4711")


ENQUEUE = Claude.queue("enqueue", content="Use tabs.")
REMOVE = Claude.queue("remove", content="Use tabs.", reason="absorbed_mid_turn")
NOTICE = Claude.queue("enqueue", content="<task-notification>Ended.</task-notification>")


@pytest.mark.parametrize(
    "rows, times",
    [
        ([ENQUEUE, Claude.queue("remove")], 1),
        ([NOTICE, ENQUEUE, Claude.queue("remove"), Claude.queue("remove")], 1),
        ([ENQUEUE, REMOVE, Claude.queued("Use tabs.")], 1),
        ([ENQUEUE, Claude.queued("Use tabs."), Claude.queue("remove")], 1),
        ([ENQUEUE, Claude.queue("dequeue"), Claude.prompt("Use tabs.")], 1),
        ([ENQUEUE] * 2 + [REMOVE] * 2 + [Claude.queued("Use tabs.") for _ in "12"], 2),
        ([ENQUEUE, Claude.queue("popAll"), Claude.queue("remove")], 0),
        ([ENQUEUE, REMOVE, Claude.queued("Use tabs.", origin={"kind": "peer"})], 0),
    ],
)
def test_a_prompt_typed_in_mid_turn_is_stored_as_often_as_it_was_sent(stored, rows, times):
    records = stored([Claude.prompt("Format it."), Claude.say("Reading."), *rows])
    assert own_words(records) == ["Format it."] + ["Use tabs."] * times


def test_a_prompt_that_only_the_transcript_shows_to_be_anothers_stops_counting(place):
    thread = place.thread("claude")
    thread.prompt("Watch the build.")
    thread.turn = "second"
    thread.fire("UserPromptSubmit", prompt="Deploy now.")
    thread.write(Claude.prompt("Deploy now.", origin={"kind": "coordinator"}))
    thread.answer("Done.")
    place.settle()
    assert own_words(records_of(place.journal, thread.session)) == ["Watch the build."]


def test_a_codex_goal_is_the_users_unless_the_agent_set_it(stored):
    def goal(objective, **more):
        return Codex.event("thread_goal_updated", goal={"objective": objective}, **more)

    rows = [goal("Ship it."), goal("Ship it."), goal("Tidy up.", turnId="t1"), goal("Tidy up.")]
    assert own_words(stored([Codex.opening(), *rows])) == ["Ship it."]


def test_commands_that_the_user_types(stored):
    wrapped = "<command-message>ship</command-message>\n<command-name>/ship</command-name>"
    shell = ["<bash-input>make</bash-input>", "<bash-stdout>ok</bash-stdout><bash-stderr>"]
    records = stored([Claude.prompt(text) for text in (wrapped, *shell)])
    assert own_words(records) == ["/ship"]
    assert outcomes(records) == [("run", "done", "make")]


@pytest.mark.parametrize("kind", ["review", {"thread_spawn": {}}, {"other": "guardian"}])
def test_a_codex_subagents_rollout_is_no_thread_of_the_users(place, client, kind):
    thread = place.thread("codex")
    thread.write(Codex.opening(source={"subagent": kind}))
    thread.prompt("Judge this tool output.")
    thread.use("Bash", "", command="touch a")
    thread.answer("It is safe.")
    place.settle()
    assert import_transcript(place.journal, thread.transcript)["messages"] == 0
    assert "subagent" in place.journal.notes[0]
    assert not files_holding(place.home, "Judge this") and not everything(client)


@pytest.mark.parametrize(
    "rows, approval",
    [
        (
            [
                Codex.opening(),
                *Codex.turn("Plan a menu."),
                Codex.item("Plan", text="# Menu"),
                *Codex.turn("Implement the plan."),
            ],
            "Implement the plan.",
        ),
        (
            [
                Claude.prompt("Plan a menu."),
                Claude.call("c1", "ExitPlanMode", plan="# Menu"),
                Claude.result("c1", "User has approved your plan.", {"plan": "# Menu"}),
            ],
            ("Approved", "the plan"),
        ),
    ],
    ids=["codex", "claude"],
)
def test_a_plan_is_the_agents_and_its_approval_the_users(stored, rows, approval):
    records = stored(rows)
    assert [(r["role"], r["text"]) for r in records if "is_plan" in r] == [("assistant", "# Menu")]
    assert own_words(records) == ["Plan a menu.", approval]


def chained(parent, *rows):
    for row in rows:
        row["parentUuid"], parent = parent and parent["uuid"], row
    return list(rows)


def test_a_turn_that_is_rewound_in_claude_code(stored):
    kept = chained(None, Claude.prompt("First."), Claude.say("Done."), Claude.row("system"))
    edit = [Claude.call("c1", "Write", file_path="a.py"), Claude.result("c1")]
    undone = chained(kept[-1], Claude.prompt("Wrong."), *edit, Claude.prompt("Worse."))
    assert own_words(stored(kept + undone)) == ["First.", "Wrong.", "Worse."]
    local = Claude.prompt("<command-name>/model</command-name>")
    records = stored(kept + undone + chained(kept[-1], local, Claude.prompt("Right.")))
    assert own_words(records) == ["First.", "Right."] and not outcomes(records)


def test_neither_parallel_calls_nor_a_compaction_is_a_rewind(stored):
    calls = [Claude.call(name, "Read") for name in "ab"]
    rows = chained(None, Claude.prompt("First."), *calls, Claude.result("b", details={}))
    rows += chained(calls[0], Claude.result("a", details={}), Claude.prompt("Second."))
    boundary = Claude.row("system", logicalParentUuid=rows[-1]["uuid"])
    summary = Claude.prompt("A summary.", isCompactSummary=True)
    rows += chained(None, boundary, summary, Claude.prompt("Third."))
    assert own_words(stored(rows)) == ["First.", "Second.", "Third."]


def test_turns_that_are_rolled_back_in_codex(stored):
    rows = [Codex.opening(), *Codex.turn("First."), *Codex.turn("Wrong."), Codex.say("On it.")]
    rows += [*Codex.turn("Worse."), *[Codex.event("thread_rolled_back", num_turns=1)] * 2]
    assert [record["text"] for record in stored(rows + Codex.turn("Right."))] == [
        "First.",
        "Right.",
    ]


def test_a_codex_thread_that_is_taken_back_goes_on_in_another_file(journal, tmp_path):
    kept = encoded([Codex.opening(), *Codex.turn("First."), *Codex.turn("Second.")])
    base = {"thread_id": "thread-a", "end_ordinal_exclusive": 5, "end_byte_offset": len(kept)}
    old, new = tmp_path / "rollout-1-thread-a.jsonl", tmp_path / "rollout-2-thread-a_b.jsonl"
    old.write_bytes(kept + encoded(Codex.turn("Wrong.")))
    new.write_bytes(encoded([Codex.opening(history_base=base), *Codex.turn("Right.")]))
    for path in (new, old):
        import_transcript(journal, path)
    assert own_words(records_of(journal, "thread-a")) == ["First.", "Second.", "Right."]


def test_a_compressed_rollout_is_found_and_imported(journal, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    path = tmp_path / "sessions" / "rollout-a.jsonl.zst"
    path.parent.mkdir()
    opening = Codex.row("session_meta", id="thread-a", cwd=str(journal.work_tree))
    packed = zstd.compress(encoded([opening, *Codex.turn("Add a menu.")]))
    path.write_bytes(packed)
    assert past_transcripts(journal, ["codex"]) == [path]
    import_transcript(journal, path)
    assert own_words(records_of(journal, "thread-a")) == ["Add a menu."]
    for damaged in (packed[:-9], b"plain"):
        path.write_bytes(damaged)
        with pytest.raises(HeyAiraError, match="no whole Zstandard file"):
            import_transcript(journal, path)


def test_what_the_first_release_stored_with_its_context_is_not_doubled(journal, stored):
    texts = ["Plain.", f"Fix it.\n{REMINDER}", TEAMMATE]
    common = {"kind": "message", "session": "thread-a", "agent": "claude", "role": "user"}
    common |= {"status": "complete", "revision": SETTLED, "at": AT}
    ids = [words_id("claude", "t1", "user", text) for text in texts]
    write(journal, [common | {"id": i, "text": text} for i, text in zip(ids, texts, strict=True)])
    records = stored([Claude.prompt(text, promptId="t1") for text in texts])
    assert [(r["id"], r["text"]) for r in records] == [(ids[0], "Plain."), (ids[1], "Fix it.")]


def test_a_resumed_claude_code_thread_is_named_by_its_last_rows(stored):
    records = stored([Claude.prompt("First."), Claude.prompt("Second.", sessionId="thread-b")])
    assert {record["session"] for record in records} == {"thread-b"}


def test_the_users_own_headings_are_no_editors_context(stored):
    text = "# Bug\nThe total is wrong.\n## My request:\nFix it."
    assert own_words(stored([Codex.opening(), *Codex.turn(text)])) == [text]
