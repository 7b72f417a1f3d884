import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heyaira.continuity.commands.findings import failure_lines, read_command

CHECKS = {
    "make lint": "make lint",
    "make -j 4 -C /home/dev/app": "make",
    "make -s clean test TOKEN=abc": "make test",
    "mise run test:ci -- -run X": "mise run test:ci",
    "npm run build": "npm run build",
    "pnpm --filter web typecheck": "pnpm typecheck",
    "yarn workspace web test": "yarn test",
    "./scripts/verify.sh --fast": "verify.sh",
    "bash -x /home/dev/app/run_tests.sh": "run_tests.sh",
    "uv run --with httpx pytest -k 'a or b'": "pytest",
    "/home/dev/.venv/bin/python3.12 -m mypy src": "mypy",
    "python manage.py test cart": "manage.py test",
    "cd x && FOO=1 timeout 60 go test ./... 2>&1 | tail -20": "go test",
    "(cd web; npx --yes tsc --noEmit)": "tsc",
    "bash -lc 'cargo +nightly fmt --check'": "cargo fmt",
    "docker compose exec -T -e A=1 app bin/rails test": "rails test",
    "cmake --build out": "cmake --build",
    "mvn -q clean install": "mvn install",
    "ruff check . && \\\n  pytest $(git ls-files '*_test.py')": "ruff check, pytest",
    "cat > a.py <<'EOF'\nit's\nEOF\n# don't wait\npytest a.py": "pytest",
    "docker compose -f ci.yml run --rm app bundle exec rspec": "rspec",
    "pnpm --filter web exec vitest run": "vitest",
    "pnpm turbo run build --filter=web": "turbo build",
    "yarn nx affected --target=test": "nx test",
    "yarn workspaces foreach run test": "yarn run test",
    "poetry run tox -e py312": "tox",
    "hatch run test:cov": "hatch run test:cov",
    "deno task check": "deno task check",
    "./gradlew :app:testDebugUnitTest": "gradlew :app:testDebugUnitTest",
    "./vendor/bin/sail artisan test": "artisan test",
    "fvm flutter test": "flutter test",
    "MIX_ENV=test mix test": "mix test",
    "dotenv -e .env.test -- jest": "jest",
    "if jest; then echo fine; fi": "jest",
}
OTHERS = [
    "grep pytest Makefile",
    "cat test.sh",
    'git commit -m "fix tests; make lint"',
    "pip install pytest",
    "uv run --with pytest python app.py",
    "cat > run.sh <<EOF\npytest\nEOF",
    "echo 'a && make test' # make lint",
    "npm ci",
    "npm install test-utils",
    "npm run dev",
    "go run ./cmd/build",
    "make clean-test",
    "mkdir build && cd test",
    "test -f a",
    "pytest --version",
    "command -v mypy",
    "ruff format .",
    "pre-commit install",
    "python /tmp/check_rows.py",
    "python -c 'import pytest'",
    "docker compose up --build",
    "",
]


@pytest.mark.parametrize(("command", "program"), CHECKS.items())
def test_a_check_is_named_without_its_arguments(command, program):
    assert read_command(command, "", None) == {
        "check": {"program": program, "passed": None, "failing": []}
    }


@pytest.mark.parametrize("command", OTHERS)
def test_other_commands_are_no_checks_and_keep_no_lines(command):
    assert not {"check", "lines"} & set(read_command(command, "error: a line of a file\n", 0))


def run(line, folder):
    done = subprocess.run(
        ["bash", "-c", line],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return read_command(line, done.stdout, done.returncode)


@pytest.mark.parametrize(
    ("line", "if_passed", "if_failed"),
    [
        ("§", True, False),
        ("cd . && § && echo done", True, False),
        ("§ && false", None, None),
        ("§ | tail", None, None),
        ("set -o pipefail; § | tail", True, False),
        ("§; echo done", None, None),
        ("§ || true", None, None),
        ("true || §", None, None),
        ("§ &", None, None),
        ("(§ && true) 2>&1 | tail", None, None),
        ("sh -c '§ && true' | tail", None, None),
        ("{ § && true; } | tail", None, None),
        ('§; echo "exit: $?"', True, False),
        ('§ | tail; echo "exit: $?"', None, None),
        ('§ | tail; echo "exit: ${PIPESTATUS[0]}"', True, False),
        ("§ && echo fine || echo broken", True, None),
    ],
)
def test_a_status_counts_only_where_the_shell_passes_it_on(tmp_path, line, if_passed, if_failed):
    for status, expected in ((0, if_passed), (3, if_failed)):
        (tmp_path / "check.sh").write_text(f"exit {status}")
        assert run(line.replace("§", "sh check.sh"), tmp_path)["check"]["passed"] is expected


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("go test ./... | grep ^ok", "ok  \tcart\t0.1s"),
        ("make check | tail", "3 passed in 0.1s\nlint: could not start"),
        ("./verify.sh; pytest | tail", "schema is invalid\n3 passed in 0.1s"),
    ],
)
def test_a_summary_that_may_not_be_the_whole_story_is_no_pass(command, output):
    assert read_command(command, output, 0)["check"]["passed"] is None


@pytest.mark.parametrize(
    "line",
    ["cat a; cat b", "grep error a b", "diff a /dev/null", "cat a && test -f b", "cat a; ./b"],
)
def test_a_failed_command_keeps_no_file_contents(tmp_path, line):
    (tmp_path / "a").write_text("private error text\nexpected: private\na.py:1: private\n")
    assert "private" not in str(run(line, tmp_path))


def test_any_failed_command_keeps_what_went_wrong(tmp_path):
    assert run("cat b", tmp_path) == {"lines": ["cat: b: No such file or directory"]}
    assert read_command("deploy", "a\n" * 99 + "Zugriff verweigert", 1)["lines"][-1] == (
        "Zugriff verweigert"
    )


def test_lines_are_few_short_and_without_secrets():
    token = "ghp_" + "aB3" * 12
    output = "".join(f"a.c:{n}:1: error: {'x' * 200} {token} {'y' * 900}\n" for n in range(99))
    lines = read_command("make", output, 2)["lines"]
    assert 0 < sum(map(len, lines)) <= 1200
    assert "ghp_" not in str(lines)
    assert len(read_command("make", output.replace("x", "").replace("y", ""), 2)["lines"]) == 12


def test_a_failed_call_keeps_its_message_and_not_the_text_that_it_quotes():
    output = "<tool_use_error>String to replace not found.\nString: a = 1\nb = 2</tool_use_error>"
    assert failure_lines(output) == ["String to replace not found."]
    assert failure_lines("") == []


@pytest.fixture
def repository(tmp_path):
    run(
        "git init -q --bare remote && git init -q -b main . && git remote add origin remote && "
        "git config user.name Dev && git config user.email dev@example.com && touch a && git add a",
        tmp_path,
    )
    return tmp_path


@pytest.mark.parametrize(
    ("line", "has_id"),
    [
        ("git commit -m 'Add a' -m Why", True),
        ("git commit -qm 'Add a'", False),
        ("git commit -q --message='Add a'; git log --oneline", True),
        ('git -C . commit -q -m "$(cat <<\'EOF\'\nAdd a\n\nIt\'s "new" :)\nEOF\n)"', False),
        ("git commit -q -F - 2>&1 <<EOF\nAdd a\n\nWhy\nEOF\necho done", False),
    ],
)
def test_a_commit_is_found_only_when_it_is_made(repository, line, has_id):
    [commit] = run(line, repository)["commits"]
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=repository, text=True)
    assert commit == {"id": head[:7] if has_id else "", "subject": "Add a"}
    assert "commits" not in run(line.replace("Add a", "Add nothing"), repository)


def test_a_push_is_found_only_when_it_is_accepted(repository):
    assert "pushed" not in run("git commit -m a && git push --dry-run origin main", repository)
    assert run("git push origin main 2>&1 | tail -1", repository) == {"pushed": True}
    assert run("git push -q origin main", repository) == {"pushed": True}
    refused = run("git commit -q --amend -m b && git push origin main", repository)
    assert refused["commits"] == [{"id": "", "subject": "b"}]
    assert "pushed" not in refused
    assert "[rejected]" in str(refused["lines"])


@pytest.mark.parametrize(
    "line",
    [
        "git commit -qm x; git status",
        "git commit -qm x >/dev/null; echo done",
        "git commit -qm x && echo made; git push origin main",
    ],
)
def test_a_refused_commit_is_none_in_any_language(repository, line):
    run("git commit -m first", repository)
    assert "commits" not in run(f"export LC_ALL=C.UTF-8 LANGUAGE=de; {line}", repository)


@pytest.mark.parametrize(
    "output",
    [
        "Von host:shop\n 1a2b3c4..5d6e7f8  main -> fork/main\n * [new tag]  v1 -> v1",
        "To host:shop\n ! [rejected]  main -> main (fetch first)\n 1a2b3c4..5d6e7f8  b -> b",
    ],
)
def test_a_fetch_or_half_a_push_is_no_push(output):
    assert "pushed" not in read_command("git fetch fork; git push --all | tail", output, 0)


@pytest.mark.parametrize("report", ["Tests: 4 passed, 4 total", "Tests: 1 failed, 1 total"])
@pytest.mark.parametrize(
    ("line", "is_own"),
    [
        ("npm test; cat old.log", False),
        ("grep Tests /tmp/before; npm test | tail", False),
        ("npm test > new.log; cat new.log", True),
        ("npm test | tee new.log; tail new.log", True),
        ("{ npm test; } > new.log; tail new.log", True),
        ("cat > a.js <<EOF\n1\nEOF\nnpm test | tail; git log -1", True),
    ],
)
def test_a_log_gives_a_verdict_only_on_the_run_that_wrote_it(line, is_own, report):
    expected = "passed" in report if is_own else None
    assert read_command(line, report, 0)["check"]["passed"] is expected


PIECES = [*"'\"\\\n ;&|(){}<>#\0", "$(", "<<E", "\nE\n", "bash -c ", "python ", "git commit -m"]
PIECES += ["pytest", "env ", "-u ", "--", "echo $?", "head", "--> ", "1 failed", "Error:", "1:1 "]
texts = st.lists(st.sampled_from(PIECES)).map("".join)


@settings(derandomize=True, deadline=None, max_examples=500)
@given(texts, texts, st.sampled_from([0, 1, None]))
def test_any_text_can_be_read(command, output, status):
    assert len(read_command(command, output, status).get("lines", [])) <= 12


@pytest.mark.parametrize("unit", ["1 a | ", "python ", "$(", "<<E\n", "a;", "'\"", "\x1b]"])
def test_long_repetitive_input_ends(unit):
    assert "check" not in read_command(unit * 20_000, unit * 20_000, 1)


@pytest.mark.parametrize(
    ("command", "output", "passed"),
    [
        ("cargo test 2>&1 | tail", "Finished `test` profile target(s)\nrunning 3 tests", None),
        ("cargo build 2>&1 | tail", "Finished `dev` profile target(s)", True),
        ("dotnet test | tail", "Build succeeded.\n0 Error(s)\nFehler! : Fehler: 1", None),
        ("cargo test | grep -v FAILED", "test result: ok. 3 passed; 0 failed", None),
        ("jest | tail", "Tests: 4 passed, 4 total\nJest: coverage threshold not met: 5%", None),
        ("rspec | tail", "0 examples, 0 failures, 1 error occurred outside of examples", False),
        ("bats t | tail", "1..2\nok 1 a\nnot ok 2 b", False),
        ("go build ./... 2>&1 | head", "", True),
        ("npx tsc 2>&1 | tail; echo done", "done", True),
        ("go build ./... 2>/dev/null | head", "", None),
        ("go build ./... 2>&1 | grep cart", "", None),
        ("timeout 9 go build ./... 2>&1 | head", "", None),
        ("./check.sh 2>&1 | head", "", None),
    ],
)
def test_a_verdict_where_a_pipe_hides_the_status(command, output, passed):
    assert read_command(command, output, 0)["check"]["passed"] is passed


@pytest.mark.parametrize(
    ("command", "program"),
    [
        ("goreleaser check", "goreleaser check"),
        ("packer validate image.hcl", "packer validate"),
        ("./gradlew build -x test", "gradlew build"),
        ("make -n test", None),
        ("mkdir lint", None),
        ("grep check a.py", None),
    ],
)
def test_a_check_is_named_by_what_it_really_runs(command, program):
    assert read_command(command, "", 0).get("check", {}).get("program") == program


@pytest.mark.parametrize(
    ("command", "output", "failing"),
    [
        ("cat NOTES.md; jest", "1) A private note\nTests: 1 failed, 1 total", []),
        ("rake test", "1) Failure:\nCart#test_a [a.rb:5]:\n3 runs, 1 failures", ["Cart#test_a"]),
        ("bats t", "1..2\nok 1 a\nnot ok 2 adds up", ["adds up"]),
    ],
)
def test_only_tests_are_named_as_failing(command, output, failing):
    assert read_command(command, output, 1)["check"]["failing"] == failing


def test_a_quiet_commit_gets_its_id_from_the_push_that_follows(repository):
    assert "pushed" not in run("git commit -qm a && git push -n origin main", repository)
    run("git push origin main", repository)
    found = run("git commit -q --allow-empty -m b\ngit push origin main 2>&1 | tail", repository)
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=repository, text=True)
    assert found["commits"] == [{"id": head[:7], "subject": "b"}]
