"""What a thread did, from its transcript and from its hooks."""

import json

import pytest

from heyaira.continuity.commands.edits import written_paths
from heyaira.harness.adapters import shell
from heyaira.harness.adapters.codex.javascript import calls_in
from tests.harness.rows import (
    AT,
    FAILING,
    FOLDER,
    PATCH,
    REFUSAL,
    Claude,
    Codex,
    outcomes,
    records_of,
)
from tests.journal.support import files_holding

TEST = "tests/test_menu.py::test_price"
MISMATCH = "apply_patch verification failed: Failed to find expected lines in menu.py:\nold line"
DONE, SCRIPT_FAILED = "Script completed\nOutput:\n", "Script failed\nOutput:\n\nScript error:\n"


@pytest.fixture
def claude(stored):
    return lambda *rows: [r for r in stored([Claude.prompt("Go."), *rows]) if r["kind"] == "step"]


@pytest.fixture
def codex(stored):
    def steps(*rows, **opening):
        records = stored([Codex.opening(**opening), *Codex.turn("Go."), *rows])
        return [record for record in records if record["kind"] == "step"]

    return steps


def script(name, *calls):
    lines = [f"text(await tools.{tool}({json.dumps(given)}));" for tool, given in calls]
    return Codex.custom(name, "exec", "\n".join(lines))


def test_claude_codes_edits_with_their_outcomes_and_none_of_their_text(claude, home):
    steps = claude(
        Claude.call("a", "Edit", file_path=f"{FOLDER}/a.py", new_string="new line"),
        Claude.result("a", "Updated:\nnew line", {"originalFile": "old line"}),
        Claude.call("b", "MultiEdit", file_path=f"{FOLDER}/b.py"),
        Claude.error("b", "<tool_use_error>Not found.\nerror: old line</tool_use_error>"),
        Claude.call("c", "NotebookEdit", notebook_path="/elsewhere/c.ipynb"),
        Claude.error("c", REFUSAL),
        Claude.call("d", "Write", file_path=f"{FOLDER}/d.py", content="new line"),
    )
    assert [(step["result"], step["paths"]) for step in steps] == [
        ("done", ["a.py"]),
        ("failed", ["b.py"]),
        ("refused", ["/elsewhere/c.ipynb"]),
        ("begun", ["d.py"]),
    ]
    assert steps[1]["lines"] == ["Not found."]
    assert not files_holding(home, "old line") + files_holding(home, "new line")


CHANGES = {f"{FOLDER}/menu.py": {"type": "update", "unified_diff": "+new line"}}
HEREDOC = f"apply_patch <<'EOF'\n{PATCH}\nEOF"
SUCCESS = json.dumps({"output": "Success.", "metadata": {"exit_code": 0}})
CHANGED = Codex.item("FileChange", id="exec-1", changes=CHANGES, status="completed")


@pytest.mark.parametrize(
    "rows, result",
    [
        ([Codex.custom("a", "apply_patch", PATCH), Codex.output("a", SUCCESS)], "done"),
        ([Codex.custom("a", "apply_patch", PATCH), Codex.output("a", MISMATCH)], "failed"),
        ([Codex.custom("a", "apply_patch", PATCH)], "begun"),
        (
            [
                Codex.call("a", "apply_patch", input=PATCH),
                Codex.output("a", "patch rejected by user"),
            ],
            "refused",
        ),
        (
            [Codex.call("a", "shell", command=["apply_patch", PATCH]), Codex.output("a", SUCCESS)],
            "done",
        ),
        (
            [
                Codex.call("a", "exec_command", cmd=HEREDOC),
                Codex.event("patch_apply_end", call_id="a", changes=CHANGES, success=True),
                Codex.output("a", "Exit code: 0\nOutput:\nSuccess."),
            ],
            "done",
        ),
        ([script("a", ("apply_patch", PATCH)), CHANGED, Codex.output("a", DONE)], "done"),
        ([script("a", ("exec_command", {"cmd": HEREDOC})), CHANGED], "done"),
        ([Codex.custom("a", "exec", "await tools.apply_patch(made())"), CHANGED], "done"),
        (
            [script("a", ("apply_patch", PATCH)), Codex.output("a", SCRIPT_FAILED + MISMATCH)],
            "failed",
        ),
    ],
)
def test_a_codex_patch_in_each_form_is_one_step(codex, home, rows, result):
    [step] = codex(*rows)
    assert (step["action"], step["result"], step["paths"]) == ("edit", result, ["menu.py"])
    assert not files_holding(home, "old line") + files_holding(home, "new line")


def chunk(**more):
    return DONE + json.dumps({"wall_time_seconds": 1, **more})


PYTEST = ("exec_command", {"cmd": "pytest"})
CODEX_CHECKS = {
    "at once": [
        Codex.call("a", "shell_command", command="pytest"),
        Codex.output("a", f"Exit code: 1\nWall time: 1 seconds\nOutput:\n{FAILING}"),
    ],
    "oldest": [
        Codex.call("a", "shell", command=["bash", "-lc", "pytest"]),
        Codex.output("a", json.dumps({"output": FAILING, "metadata": {"exit_code": 1}})),
    ],
    "in the sandbox": [
        Codex.call("a", "shell", command=["pwsh", "-NoProfile", "-Command", "pytest"]),
        Codex.output("a", f"failed in sandbox X: exit code: 1, stdout: {FAILING}, stderr: "),
    ],
    "polled": [
        Codex.call("a", "exec_command", cmd="pytest"),
        Codex.output("a", "Process running with session ID 7\nOutput:\n"),
        Codex.call("b", "write_stdin", session_id=7),
        Codex.output("b", f"Process running with session ID 7\nOutput:\n{FAILING}\n"),
        Codex.call("c", "write_stdin", session_id=7),
        Codex.output("c", "Process exited with code 1\nOutput:\n"),
    ],
    "script": [
        script("a", PYTEST),
        Codex.output("a", chunk(session_id=7, output="")),
        script("b", ("write_stdin", {"session_id": 7})),
        Codex.ran("exec-1", "pytest", FAILING, exit_code=1, status="failed"),
        Codex.output("b", chunk(exit_code=1, output="")),
    ],
    "script, unlisted": [
        script("a", PYTEST),
        Codex.output("a", chunk(session_id=7, output=FAILING)),
        script("b", ("write_stdin", {"session_id": 7})),
        Codex.output("b", chunk(exit_code=1, output="")),
    ],
}
ENDED = (
    "<task-notification>\n<task-id>b1</task-id>\n<status>failed</status>\n"
    '<summary>Background command "tests" failed with exit code 1</summary>\n</task-notification>'
)
CLAUDE_CHECKS = {
    "at once": [
        Claude.call("a", "Bash", command="pytest"),
        Claude.error("a", f"Exit code 1\n{FAILING}"),
    ],
    "result first": [
        Claude.error("a", f"Exit code 1\n{FAILING}"),
        Claude.call("a", "Bash", command="pytest"),
    ],
    "background": [
        Claude.call("a", "Bash", command="pytest", run_in_background=True),
        Claude.result("a", "Running.", {"backgroundTaskId": "b1"}),
        Claude.queue("enqueue", content=ENDED),
        Claude.call("b", "TaskOutput", task_id="b1"),
        Claude.result("b", "", {"task": {"status": "failed", "exitCode": 1, "output": FAILING}}),
    ],
}


def assert_is_the_failed_check(step):
    assert (step["subject"], step["result"], step["exit_status"]) == ("pytest", "failed", 1)
    assert step["check"] == {"program": "pytest", "passed": False, "failing": [TEST]}


@pytest.mark.parametrize("form", CODEX_CHECKS)
def test_a_codex_command_is_begun_until_it_ends(codex, form):
    rows = CODEX_CHECKS[form]
    assert outcomes(codex(rows[0])) == [("run", "begun", "pytest")]
    [step] = codex(*rows, **{"history_mode": "paginated"} if form == "script" else {})
    assert_is_the_failed_check(step)


@pytest.mark.parametrize("form", CLAUDE_CHECKS)
def test_a_claude_code_command(claude, form):
    [step] = claude(*CLAUDE_CHECKS[form])
    assert_is_the_failed_check(step)


def test_a_background_command_ends_with_its_notice_and_the_output_that_this_names(claude, tmp_path):
    rows = CLAUDE_CHECKS["background"][:2]
    assert outcomes(claude(*rows)) == [("run", "begun", "pytest")]
    output = tmp_path / "tasks" / "b1.output"
    output.parent.mkdir()
    output.write_text(FAILING)
    notice = ENDED.replace("<status>", f"<output-file>{output}</output-file>\n<status>")
    [step] = claude(*rows, Claude.prompt(notice))
    assert_is_the_failed_check(step)


def test_a_script_that_fails_leaves_out_the_calls_that_it_never_made(codex):
    steps = codex(
        script("a", ("exec_command", {"cmd": "make"}), ("apply_patch", PATCH), PYTEST),
        Codex.ran("exec-1", "make", exit_code=0),
        Codex.output("a", SCRIPT_FAILED + MISMATCH),
        script("b", ("exec_command", {"cmd": "rm -r data"}), PYTEST),
        Codex.ran("exec-2", "rm -r data", status="declined"),
        Codex.output("b", SCRIPT_FAILED + 'exec_command failed: Rejected("rejected by user")'),
    )
    assert sorted(outcomes(steps)) == [
        ("edit", "failed", "apply_patch menu.py"),
        ("run", "done", "make"),
        ("run", "refused", "rm -r data"),
    ]


def test_claude_codes_plans(claude):
    steps = claude(
        Claude.call("a", "TodoWrite", todos=[{"content": "Price it", "status": "pending"}]),
        Claude.result("a"),
        Claude.call("b", "TaskCreate", subject="Print it"),
        Claude.result("b", "Created.", {"task": {"id": "7"}}),
        Claude.call("c", "TaskUpdate", taskId="7", status="deleted"),
        Claude.result("c", "", {"success": True}),
        Claude.call("d", "TaskUpdate", taskId="9", status="completed"),
        Claude.result("d", "Task not found", {"success": False}),
    )
    assert [(step.get("plan"), step.get("replaces_plan")) for step in steps] == [
        ([{"key": "Price it", "text": "Price it", "status": "pending"}], True),
        ([{"key": "7", "text": "Print it", "status": "pending"}], False),
        ([{"key": "7", "text": "", "status": "dropped"}], False),
        (None, None),
    ]


def test_why_a_turn_stopped(claude, stored):
    limit = Claude.say("You've hit your limit.\nMore.", isApiErrorMessage=True)
    assert outcomes(
        claude(limit, Claude.prompt("On."), Claude.prompt("[Request interrupted by user]"))
    ) == [
        ("stop", "failed", "You've hit your limit."),
        ("stop", "interrupted", "Interrupted by the user"),
    ]
    error = {"message": "Usage limit reached."}
    rows = [Codex.row("session_meta", id="b"), *Codex.turn("Go."), Codex.event("error", **error)]
    rows += [Codex.event("task_complete", error=error), *Codex.turn("On.")]
    assert outcomes(stored([*rows, Codex.event("turn_aborted", reason="interrupted")])) == [
        ("stop", "failed", "Usage limit reached."),
        ("stop", "interrupted", "Interrupted by the user"),
    ]


def hook(thread, name, tool, given, event="PostToolUse", **more):
    thread.fire(event, tool_use_id=name, tool_name=tool, tool_input=given, **more)


def test_claude_codes_hooks_and_transcript_tell_of_the_same_steps(place):
    thread, path = place.thread("claude"), str(place.folder / "menu.py")
    thread.prompt("Go.")
    hook(thread, "e", "Edit", {"file_path": path}, tool_response={"newString": "new line"})
    failure = {"event": "PostToolUseFailure", "error": f"Exit code 1\n{FAILING}"}
    hook(thread, "a", "Bash", {"command": "pytest"}, **failure)
    thread.fire("StopFailure", error="rate_limit")
    expected = [("edit", "done", "Edit menu.py"), ("run", "failed", "pytest")]
    stop = ("stop", "failed", "rate_limit")
    assert outcomes(records_of(place.journal, thread.session)) == [*expected, stop]
    # No hook tells of this one.
    thread.write(Claude.call("r", "Read", file_path=path), Claude.error("r", "It is too large."))
    thread.write(Claude.call("e", "Edit", file_path=path), Claude.result("e"))
    thread.write(*CLAUDE_CHECKS["at once"])
    thread.fail()
    thread.fire("SessionEnd")
    place.settle()
    assert outcomes(records_of(place.journal, thread.session)) == [
        ("look", "failed", "Read menu.py"),
        *expected,
        ("stop", "failed", "Overloaded"),
    ]


def test_codexs_hooks_and_transcript_tell_of_the_same_steps(place):
    thread, plan = place.thread("codex"), {"plan": [{"step": "Price it", "status": "pending"}]}
    thread.prompt("Go.")
    thread.write(script("a", ("update_plan", plan), ("apply_patch", PATCH), PYTEST))
    hook(thread, "exec-0", "update_plan", plan, tool_response="Plan updated")
    patched = {"tool_response": "Exit code: 0\nOutput:\n", "parent_tool_use_id": "exec-1"}
    hook(thread, "inner", "apply_patch", {"command": PATCH}, **patched)
    hook(thread, "exec-2", "Bash", {"command": "pytest"}, tool_response=FAILING)
    changes = {str(place.folder / "menu.py"): {}}
    thread.write(Codex.item("FileChange", id="exec-1", changes=changes, status="completed"))
    thread.write(Codex.ran("exec-2", "pytest", FAILING, exit_code=1), Codex.output("a", DONE))
    thread.answer("Done.")
    place.settle()
    _, planned, edited, checked, _ = records_of(place.journal, thread.session)
    assert (planned["plan"][0]["text"], edited["paths"]) == ("Price it", ["menu.py"])
    assert_is_the_failed_check(checked)


def test_of_a_subagent_its_edits_and_commits_are_the_threads(place):
    thread, theirs = place.thread("claude"), {"agent_id": "helper"}
    thread.prompt("Go.")
    hook(thread, "a", "Read", {"file_path": "menu.py"}, **theirs)
    hook(thread, "b", "Write", {"file_path": "menu.py"}, **theirs)
    committed = {"tool_response": {"stdout": "[main 1a2b3c4] Add a menu"}}
    hook(thread, "c", "Bash", {"command": "git commit -am 'Add a menu'"}, **theirs, **committed)
    _, edit, commit = records_of(place.journal, thread.session)
    assert edit["paths"] == ["menu.py"]
    assert commit["commits"] == [{"id": "1a2b3c4", "subject": "Add a menu"}]


@pytest.mark.parametrize(
    "line, kept, written",
    [
        ("cat > a.py <<'EOF'\nbody > b\nEOF\nmake", "cat > a.py <<'EOF'\nmake", ["a.py"]),
        ("cd src && cat <<EOF >> a.py\nbody", "cd src && cat <<EOF >> a.py", ["src/a.py"]),
        ("echo 'body; x' > \"a b.txt\"", 'echo … > "a b.txt"', ["a b.txt"]),
        ("printf 'body' | tee -a a.py", "printf … | tee -a a.py", ["a.py"]),
        ("python -c 'a = 1\nbody'", "python -c '…'", []),
        ("sort <<< 'body' < in.txt", "sort <<< … < in.txt", []),
        ('git commit -m "Subject\n\nbody"', 'git commit -m "Subject…"', []),
        ("git commit -m \"$(cat <<'EOF'\nbody\nEOF\n)\"", 'git commit -m "…"', []),
        ("sed -i '' -e s/a/b/ a.py b.py", "sed -i … a.py b.py", ["a.py", "b.py"]),
        ("sed -n 1,5p a.py 2>&1 >/dev/null", None, ["/dev/null"]),
        ("pytest > report.txt; echo $((1 << 2)) done", None, []),
    ],
)
def test_a_command_less_its_bodies_and_the_files_that_it_writes(line, kept, written):
    assert shell.without_bodies(line) == (kept or line)
    assert written_paths(line) == written


@pytest.mark.parametrize(
    "source, argument",
    [
        (
            "tools.x({cmd: 'a\\n\\u00e9', n: 30 * 1000, /* why */ list: [`b`,],})",
            {"cmd": "a\né", "n": 30, "list": ["b"]},
        ),
        ("const cmd = 'a' + \"b\"; // tools.y(1)\nawait tools.x({cmd})", {"cmd": "ab"}),
        ("const p = ['a', 'b'].join('\\n')\ntools.x(p)", "a\nb"),
        ("tools.x(String.raw`a\\n tools.y()`)", "a\\n tools.y()"),
        ("tools.x({cmd: `ls ${folder}`, more: f(1, {a: 2})})", {"cmd": None, "more": None}),
    ],
)
def test_the_calls_that_a_script_spells_out(source, argument):
    assert calls_in(source) == [("x", argument)]


@pytest.mark.parametrize(
    "line",
    [
        "cat > a <<'1'\nbody\n1",
        "cat > a << '---'\nbody\n---",
        "cat > a <<EOF\n  EOF\nbody\nEOF",
        "{ echo body; echo body; } > a",
        "echo body | sponge a",
        "printf '%s' \\\n body > a",
        "# don't wait\npython -c 'a = 1\nbody'",
        "node -e \"fs.writeFileSync('a', 'body')\"",
        "@'\nit's a\nbody\n'@ | Set-Content a",
        "Set-Content a -Value 'body'",
        "cd b && sed -i.bak -e 's|a|body; body|' -e '3i body' a && make",
        "find . -exec sed -i 's/body/b/' {} +",
        'perl -0pi -e "s/a/body/" a',
        "sed 's/a/body/' a > b",
    ],
)
def test_no_way_to_write_a_file_keeps_its_contents(line):
    assert "body" not in shell.without_bodies(line)


@pytest.mark.parametrize(
    "line, printed, written",
    [
        ("sed -i s/a/b/ a.rs", "sed: can't read a.rs: No such file or directory", []),
        ("cd web && echo 1 > a.rs", "bash: line 1: cd: web: No such file or directory", []),
        ("cargo test && echo 1 > a.rs", "test a ... FAILED", []),
        ("./prepare && echo 1 > a.rs", "", []),
        ("./prepare && echo 1 > a.rs && pytest", FAILING, ["a.rs"]),
        ("mkdir -p b && echo 1 > a.rs && ./try", "", ["a.rs"]),
        ("cat > a.rs <<EOF\nbody\nEOF\n./try", "", ["a.rs"]),
    ],
)
def test_a_line_that_failed_wrote_only_what_came_before_the_failure(claude, line, printed, written):
    [step] = claude(
        Claude.call("a", "Bash", command=line), Claude.error("a", f"Exit code 1\n{printed}")
    )
    assert (step["action"], step.get("paths", [])) == ("run", written)


def test_a_command_edits_only_the_files_in_the_work_tree(claude):
    line = "cp a.rs /tmp/a.rs && rm src/a.rs ../other && cargo fmt && prettier -w ."
    [step] = claude(Claude.call("a", "Bash", command=line), Claude.result("a"))
    assert step["paths"] == ["src/a.rs", "."]


def test_an_early_rollout_of_bare_items(stored):
    def message(role, text):
        return {"type": "message", "role": role, "content": [{"type": "text", "text": text}]}

    rows = [
        {"id": "thread-a", "timestamp": AT, "instructions": None},
        {"record_type": "state"},
        message("user", f"<environment_context>\n  <cwd>{FOLDER}</cwd>\n</environment_context>"),
        message("user", "Go."),
        Codex.call("e", "shell", command=["apply_patch", PATCH])["payload"],
        Codex.output("e", SUCCESS)["payload"],
        message("assistant", "Edited."),
        message("user", "Go."),
        *(row["payload"] for row in CODEX_CHECKS["in the sandbox"]),
    ]
    asked, edit, answer, again, check = stored(rows)
    assert [each["text"] for each in (asked, answer, again)] == ["Go.", "Edited.", "Go."]
    assert (edit["paths"], edit["at"]) == (["menu.py"], AT)
    assert_is_the_failed_check(check)


def test_codexs_hook_alone_calls_no_command_a_success(place):
    thread = place.thread("codex")
    thread.start()
    thread.prompt("Go.")
    hook(thread, "a", "Bash", {"command": "./deploy.sh"}, tool_response="Denied")
    hook(thread, "b", "Bash", {"command": "pytest"}, tool_response=FAILING)
    thread.kill()
    place.settle()
    briefing = place.thread("claude").start()
    assert '"./deploy.sh": outcome not known' in briefing
    assert f'Last check: "pytest" FAILED; failing: "{TEST}"' in briefing
