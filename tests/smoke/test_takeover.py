"""The takeover benchmark derives the right facts, and its matching can fail."""

import json
from datetime import UTC, datetime
from random import Random

import pytest

from smoke.quality.takeover.checks import check_of
from smoke.quality.takeover.cuts import Cut, choose_cuts
from smoke.quality.takeover.events import Call, Result
from smoke.quality.takeover.facts import Fact, Kind, needed_facts
from smoke.quality.takeover.matching import Text
from smoke.quality.takeover.texts import tail
from smoke.quality.takeover.thread import Thread

FAILURE = "--- FAIL: TestTotal (0.00s)\n    cart_test.go:9: got 3\nFAIL"


def thread_of(*rows):
    stamped = ({"timestamp": "2026-01-01T10:00:00.000Z", **row} for row in rows)
    return Thread.read([json.dumps(row, separators=(",", ":")) for row in stamped])


def claude(role, content, **more):
    return {"type": role, "cwd": "/shop", "message": {"content": content}, **more}


def used(tool, arguments, output="", *, is_error=False, details=None):
    call = {"type": "tool_use", "id": "call", "name": tool, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": "call", "content": output, "is_error": is_error}
    return claude("assistant", [call]), claude("user", [result], toolUseResult=details)


def codex(kind, **fields):
    return {"payload": {"type": kind, **fields}}


def called(call_id, tool, **arguments):
    return codex("function_call", call_id=call_id, name=tool, arguments=json.dumps(arguments))


def gave(call_id, output):
    return codex("function_call_output", call_id=call_id, output=output)


def stated(thread):
    return [
        (kind, value if isinstance(value, str) else (value.programs, value.passed))
        for kind, value in ((fact.kind, fact.value) for fact in needed_facts(thread))
    ]


def ran(command, output="", succeeded=True):
    return check_of(Result(Call("Bash", {}, command), output, succeeded))


CLAUDE = thread_of(
    claude("user", "Add a cart"),
    *used("Write", {"file_path": "/shop/cart.go"}),
    *used("AskUserQuestion", {}, details={"answers": {"Which unit?": "Whole cents"}}),
    claude("user", "<system-reminder>Be brief.</system-reminder>Now total it"),
    claude("user", "A skill's text", isMeta=True),
    *used("TaskCreate", {"subject": "Sum the lines"}, "Task #1 created"),
    *used("TaskCreate", {"subject": "Round the tax"}, "Task #2 created"),
    *used("TaskUpdate", {"taskId": "1", "status": "completed"}),
    *used("Edit", {"file_path": "/shop/total.go"}),
    *used("Edit", {"file_path": "/shop/tax.go"}, "String not found", is_error=True),
    *used("Write", {"file_path": "/shop-notes/plan.md"}),
    *used("Bash", {"command": "go test ./... 2>&1 | tail"}, FAILURE),
    *used(
        "Bash",
        {"command": "make lint"},
        "The user doesn't want to proceed, and the user said:\nSkip the linter",
        is_error=True,
    ),
)


def test_the_facts_of_a_claude_code_thread():
    assert stated(CLAUDE) == [
        (Kind.REQUEST, "Now total it"),
        (Kind.PLAN_ITEM, "Round the tax"),
        (Kind.TURN_FILE, "total.go"),
        (Kind.CHECK, (["go test"], False)),
        (Kind.FAILING_TEST, "TestTotal"),
        (Kind.ANSWER, "Whole cents"),
        (Kind.ANSWER, "Skip the linter"),
        (Kind.THREAD_FILE, "cart.go"),
        (Kind.THREAD_FILE, "total.go"),
    ]


def test_the_facts_of_a_codex_thread_whose_check_ends_in_a_later_call():
    plan = [{"step": "Sum", "status": "completed"}, {"step": "Round", "status": "in_progress"}]
    thread = thread_of(
        {"type": "session_meta", "payload": {"cwd": "/shop"}},
        codex("user_message", message="Total the cart"),
        called("a", "update_plan", plan=plan),
        gave("a", "Plan updated"),
        codex("custom_tool_call", call_id="b", name="apply_patch", input="*** Add File: total.go"),
        gave("b", "Success. Updated the following files"),
        codex("custom_tool_call", call_id="c", name="apply_patch", input="*** Update File: tax.go"),
        gave("c", "apply_patch verification failed"),
        called("d", "exec_command", cmd="env GOCACHE=/tmp/go go test ./..."),
        gave("d", f"Process running with session ID 7\nOutput:\n{FAILURE}\n"),
        called("e", "write_stdin", session_id=7),
        gave("e", "Process exited with code 1\nOutput:\n"),
        called("f", "exec_command", cmd="go vet ./..."),
    )
    assert stated(thread) == [
        (Kind.REQUEST, "Total the cart"),
        (Kind.PLAN_ITEM, "Round"),
        (Kind.TURN_FILE, "total.go"),
        (Kind.CHECK, (["go test"], False)),
        (Kind.FAILING_TEST, "TestTotal"),
        (Kind.THREAD_FILE, "total.go"),
    ]


def test_a_command_that_only_mentions_a_check_is_none():
    assert ran("git commit -m 'Fix it; go test passes'") is None
    assert ran("cat <<EOF\ngo test ./...\nEOF") is None


def test_a_failure_that_may_be_another_program_s_gives_no_verdict():
    assert ran("go build ./... && ./shop", "no such flag", succeeded=False).passed is None


def test_a_cut_is_moved_in_place_and_time():
    cut = CLAUDE.cut(len(CLAUDE.lines), "/new", datetime(2030, 5, 6, tzinfo=UTC))
    assert cut.folder == "/new"
    assert {json.loads(line)["timestamp"] for line in cut.lines} == {"2030-05-06T00:00:00.000Z"}
    assert "/shop-notes/plan.md" in "".join(cut.lines)
    assert stated(cut) == stated(CLAUDE)


def test_the_cuts_fall_at_every_kind_of_moment():
    cuts = choose_cuts(CLAUDE, 4, Random(0))
    assert len({cut.moment for cut in cuts}) == 4
    assert Cut(len(CLAUDE.lines) - 2, "after a failing check") in cuts


def test_an_empty_text_holds_nothing_and_the_tail_holds_what_it_shows():
    facts = needed_facts(CLAUDE)
    assert not any(map(Text("", "/shop").holds, facts))
    text = Text(tail(CLAUDE.events()) + " Whole cents", "/shop")
    assert all(map(text.holds, facts))


@pytest.mark.parametrize(
    ("fact", "holding", "lacking"),
    [
        (Fact(Kind.REQUEST, 'Say "é"\n  twice'), r'"Say \"\u00e9\"\ntwice"', "Say é twice"),
        (Fact(Kind.REQUEST, "yes"), "User: yes.", "yesterday"),
        (Fact(Kind.REQUEST, "word " * 30), "word " * 12 + "…", "word " * 8 + "…"),
        (Fact(Kind.TURN_FILE, "a/b.go"), "/shop/a/b.go:12", "x/a/b.go a/b.go.orig b.go"),
        (Fact(Kind.CHECK, ran("go test ./ok")), "`go test ./ok` passed", "go test ./ok\npassed"),
        (Fact(Kind.CHECK, ran("go test", "", False)), "go test: exit 1", "go test passed"),
        (Fact(Kind.CHECK, ran("go test | tail", FAILURE)), f"go test\n{FAILURE}", FAILURE),
        (Fact(Kind.CHECK, ran("make test")), "make test: ok", "make test-all: ok"),
    ],
)
def test_matching(fact, holding, lacking):
    assert Text(holding, "/shop").holds(fact)
    assert not Text(lacking, "/shop").holds(fact)
