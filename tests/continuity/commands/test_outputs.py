"""Each file in outputs/ is a command, what it printed and its exit status.

Those of RSpec, PHPUnit, Pest, dotnet, Gradle, Swift, ExUnit, Dart, Bazel, nextest, Nx, Catch2 and
GoogleTest follow the shape of published output. The rest were recorded from the tools.
"""

from pathlib import Path

import pytest

from heyaira.continuity.commands.findings import read_command

OUTPUTS = Path(__file__).with_name("outputs")
# The first failing test's name, and words that the lines must hold.
FAILURES = {
    "bazel": ("//shop:cart_test", ["1 fails locally"]),
    "bun": ("sums prices", ["Received: 4", "1 fail"]),
    "catch2": (None, ["cart.cpp:9", "total() == 3", "1 failed"]),
    "dart-analyze": (None, ["Undefined name 'count'", "1 issue found"]),
    "deno": ("sums prices", ["4 is not 3", "1 failed"]),
    "dotnet-9": ("Sums", ["Values differ", "failed: 1"]),
    "flutter": ("sums prices", ["Actual: <4>", "Some tests failed"]),
    "gtest": ("Cart.Sums", ["cart_test.cc:9"]),
    "just": (None, ["`test` failed"]),
    "nextest": ("cart tests::sums", ["1 failed"]),
    "nx": (None, ["2 projects failed"]),
    "pest": ("Tests\\Unit\\CartTest > it sums prices", ["4 is identical to 3", "1 failed"]),
    "playwright": ("cart.spec.js:2:1 › sums prices", ["Received: 4", "1 failed"]),
    "pnpm": ("sums prices", ["Received: 4", "1 fail"]),
    "prettier": (None, ["Code style issues"]),
    "pyright": (None, ["a.py:1:10", "1 error"]),
    "tox": (None, ["AssertionError", "py: FAIL"]),
    "turbo": ("sums prices", ["Received: 4", "run failed"]),
    "cargo-build": (None, ["mismatched types", "src/lib.rs:6:17"]),
    "cargo-test": ("tests::opens", ["left: 4", "ParseIntError", "2 failed"]),
    "cargo-test-q": ("tests::sums", ["src/lib.rs:4:21", "2 failed"]),
    "clippy": (None, ["writing `&Vec`", "src/lib.rs:1:18"]),
    "ctest": ("sums", ["1 tests failed out of 2"]),
    "dotnet": ("Cart.Tests.Sums", ["Values differ", "Actual: 4", "Failed: 1"]),
    "eslint": (None, ["e.js", "1:7 error 'a' is assigned", "2 problems"]),
    "exunit": ("test sums prices (CartTest)", ["left: 4", "1 failure"]),
    "go-build": (None, ["cart.go:2:9: undefined: count"]),
    "go-test": ("TestTotal", ["total = 4, want 3"]),
    "go-test-v": ("TestTotal", ["total = 4, want 3"]),
    "go-vet": (None, ["cart.go:2:9: undefined: count"]),
    "gradle": ("CartTest > sums()", ["CartTest.java:9", "1 failed"]),
    "javac": (None, ["Cart.java:1: error: cannot find symbol"]),
    "jest": ("cart › sums prices", ["Received: 4", "1 failed, 1 passed"]),
    "link": (None, ["undefined reference to `f'"]),
    "make": (None, ["main.c:1:37: error"]),
    "mocha": ("sums prices", ["4 !== 3", "1 failing"]),
    "mvn": ("CartTest.sums", ["expected: <3> but was: <4>", "Failures: 1"]),
    "mvn-compile": (None, ["Cart.java:[1,35] cannot find symbol"]),
    "node-spec": ("sums prices", ["4 !== 3", "fail 1"]),
    "node-tap": ("sums prices", ["actual: 4", "fail 1"]),
    "npm-missing": (None, ['Missing script: "lint"']),
    "phpunit": ("CartTest::testSums", ["4 is identical to 3", "Failures: 1"]),
    "prove": ("sums prices", ["got: '4'", "Result: FAIL"]),
    "pytest": ("test_cart.py::test_total[two items]", ["assert 4 == 3", "'price'", "3 failed"]),
    "pytest-collect": ("broken_test.py", ["No module named 'nothing_here'"]),
    "pytest-x": ("test_total[two items]", ["assert 4 == 3", "1 failed"]),
    "rspec": ("Cart sums prices", ["got: 4", "2 examples, 1 failure"]),
    "ruff": (None, ["`os` imported but unused", "bad.py:1:8", "Found 2 errors"]),
    "ruff-format": (None, ["1 file would be reformatted"]),
    "mypy": (None, ["bad.py:2: error: Incompatible types", "Found 1 error"]),
    "swift": ("-[CartTests testSums]", ["CartTests.swift:9", "1 failure"]),
    "tsc": (None, ["a.ts(1,7): error TS2322"]),
    "tsc-pretty": (None, ["a.ts:1:7 - error TS2322"]),
    "unittest": ("test_lookup (test_cart.CartTest.test_lookup)", ["2 != 1", "failures=1"]),
    "vitest": ("cart.test.js > cart > sums prices", ["expected 4 to be 3", "1 failed"]),
}
PASSES = sorted(path.stem for path in OUTPUTS.glob("*-ok.txt"))
NOISE = "".join(f"step {n} of the work is complete\n" for n in range(2000))


def recorded(name):
    command, _, rest = (OUTPUTS / f"{name}.txt").read_text().partition("\n")
    output, _, status = rest.rpartition("? ")
    return command.removeprefix("$ "), output, int(status)


@pytest.mark.parametrize("name", FAILURES)
@pytest.mark.parametrize("ending", ["", " 2>&1 | tail -n 5000", "; echo finished"])
def test_a_failure_is_found_with_its_test_and_cause(name, ending):
    command, output, status = recorded(name)
    found = read_command(command + ending, NOISE + output + NOISE, 0 if ending else status)
    first, words = FAILURES[name]
    assert found["check"]["passed"] is False
    assert found["check"]["failing"][:1] == ([first] if first else [])
    text = "\n".join(found["lines"])
    assert [word for word in words if word not in text] == []
    assert "\x1b" not in text
    assert "Warning" not in text
    assert "opened" not in text


@pytest.mark.parametrize("name", FAILURES)
@pytest.mark.parametrize("kept", [1, 2, 3, 5, 10])
def test_the_start_of_a_failure_is_never_taken_for_a_pass(name, kept):
    command, output, _ = recorded(name)
    start = "\n".join(output.splitlines()[:kept])
    assert not read_command(f"{command} | head -{kept}", start, 0)["check"]["passed"]


@pytest.mark.parametrize("name", PASSES)
@pytest.mark.parametrize(("ending", "status"), [("", 0), ("", None), (" 2>&1 | tail -40", 0)])
def test_a_pass_keeps_only_its_summary(name, ending, status):
    command, output, _ = recorded(name)
    found = read_command(command + ending, output, status)
    assert (found["check"]["passed"], found["check"]["failing"]) == (True, [])
    assert len(found["lines"]) == 1


@pytest.mark.parametrize("name", [name for name, (test, _) in FAILURES.items() if test])
def test_a_test_report_makes_an_unknown_command_a_check_but_not_a_reader(name):
    _, output, _ = recorded(name)
    check = read_command("/home/dev/bin/go.sh --all", output, None)["check"]
    assert (check["program"], check["passed"]) == ("go.sh", False)
    assert not read_command("./go.sh", output, 0)["check"]["passed"]
    assert read_command("tail -99 last.log", output, 0) == {}
