"""What a program's output says of its success.

The rules describe shapes that many tools share. Each is matched at the start of a stripped line.
"""

import re
from itertools import pairwise

from heyaira.continuity.redaction import redact

_MOST_LINES = 12
_MOST_CHARACTERS = 1200
_LONGEST_LINE = 240
_LONGEST_LINE_READ = 600
_MOST_NAMES = 20

_COLOUR = r"\x1b(?:\[[0-9;?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)"
# What a log or a task runner puts before another program's line.
_PREFIX = (
    r"^(?:\[(?:INFO|[a-z][\w:-]*)\] |[a-z@/][\w@/.-]*[: ]"
    r"(?:test|lint|build|typecheck)(?::[\w:-]+)?:(?: |$)"
    r"|[\w.-]+[-_]\d +\| |INFO: (?=Build ))"
)

_BAD = r"(?:fail(?:ed|ing|ures?)?|errors?|issues?|problems?|offenses?)"
# A count opens its line, or follows a label or another count.
_TALLY = (
    r"[=✖#ℹ ]*(?:\[ERROR\] )?(?:Found |Executed |test result: \w+\. |(?:ok|FAILED) \| "
    r"|[\w%!,.\[\] -]{0,40}?(?:: +|  ))?"
    r"(?:\d+ [a-z ]{0,24}(?:\(\d+ \w+\))?(?:[,;|]| and) (?:with )?)*"
)
_TEST_REPORT = (
    rf"{_TALLY}\d+ (?:passed|passing|failing|failed(?=,| in \d| \(\d| \|))\b(?! [a-hj-z])"
    r"|(?:Executed )?\d+ (?:tests?|examples?|specs?|runs?|doctests?), .*\d+ failures?"
    r"|Ran \d+ tests? |(?:ok|FAIL)\s+\S+\s+(?:[0-9.]+s|\(cached\))|--- FAIL: |[#ℹ] pass \d"
    r"|(?:\[\w+\] )?Tests(?: run)?: \d+, |OK \(\d+ tests?|\d+% tests passed|Files=\d+, Tests="
    r"|(?:Passed|Failed)! +- |\d+ tests? completed, |=* ?\d+ errors? in [0-9.]+s"
    r"|1\.\.[1-9]\d*$|Test summary: |[\d:]+ \+\d+[ ~\d-]*: (?:All|Some) tests "
    r"|Executed \d+ out of |\[  PASSED  \] \d"
)
_FAILED = (
    rf"{_TALLY}[1-9]\d* (?:tests? )?{_BAD}(?! \(0 errors)"
    r"(?:$|[,;:.]| [(|=]| in | out of | generated| detected| occurred| found)"
    r"|(?:\[\w+\] )?(?:Test|Failed!|Passed!).*\b(?:[Ff]ail(?:ures|ed)|Errors): +[1-9]"
    r"|[#ℹ] (?:fail|cancelled) [1-9]|FAIL(?:ED|URES?)?(?:$|!|: Build| \(|\s+\S+(?:$|\s+[(\[\d]))"
    r"|(?:\*\* )?(?:BUILD|TEST|Build|Test Run) (?i:FAIL)|[\w.-]+: FAIL\b|[1-9]\d* Error\(s\)"
    r"|g?make(?:\[\d+\])?: \*\*\*|ninja: build stopped|error: could not compile|ERROR task failed"
    r"|npm (?:ERR!|error) (?:Lifecycle|Test failed|Missing)|ELIFECYCLE|error Command failed"
    r"|✘ Test run |\d+% tests passed, [1-9]|not ok \d+ (?!.*# TODO)"
    r"|\d+ files? would be reformatted|!+ (?:Interrupted|KeyboardInterrupt)"
    r"|ERR_PNPM_|ERROR +run failed|NX .* failed$|error: [Rr]ecipe .* failed|task: Failed to run"
    r"|[\d:]+ \+\d+[ ~\d]* -\d+: Some|Executed .* \d+ fails? (?:locally|to build)|Code style issues"
    r"|\d+ FAILED TEST"
)
_PASSED = (
    rf"{_TALLY}(?:[1-9]\d* pass(?:ed|ing)?\b|0 {_BAD}\b)|ok\s+\S+\s+(?:[0-9.]+s|\(cached\))"
    r"|OK(?:$| \()|PASS$|Result: PASS|[#ℹ] (?:pass [1-9]|fail 0)|100% tests passed|Passed! "
    r"|Tests run: \d+, Failures: 0, Errors: 0|All (?:checks|tests) passed|Success: no issues"
    r"|(?:\*\* )?(?:BUILD|TEST) SUCCE|Build (?:succeeded|complete)|Finished .* target\(s\)"
    r"|(?:✓ )?(?:built in \d|Compiled successfully)"
    r"|.*\b[Nn]o (?:offenses|issues|errors) (?:det|fou)"
    r"|\[100%\] Built target|\[OK\] No errors|✔ Test run |✖ \d+ problems? \(0 errors"
    r"|[\d:]+ \+\d+[ ~\d]*: All tests passed|Executed \d+ out of \d+ tests?: \d+ tests? pass\w*\.$"
    r"|Test summary: .*failed: 0|Test Run Successful|\[  PASSED  \] [1-9]|congratulations :\)"
    r"|NX +Successfully ran|Tasks: +(?P<all>\d+) successful, (?P=all) total|All matched files use"
)
# A test runner says this before it has run any test.
_COMPILED = r"Finished |Build (?:succeeded|complete)|0 Error\(s\)|.*(?:Compiled|[Bb]uilt) "
_DURATION = r"(?: \(?\[?[0-9.]+ ?m?s(?:econds)?[)\]]?)?$"
# Each has one group, the name. A runner may name a test in several ways, so the first that finds
# any is used.
_FAILING_TEST = (
    r"(?:FAILED|ERROR) (\S+\.py(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - |$)|(\S+::\S+) (?:FAILED|ERROR)"
    r"|--- FAIL: (\S+)|(?:test )?(.+) \.\.\. FAILED|---- (.+) stdout ----"
    r"|(?:FAIL|ERROR): (\w+ \([\w.]+\))|FAIL(?:ED)? +(\S+ > .+)|● (?!Console$)(.+)|rspec \S+ # (.+)"
    r"|\d+ - (.+) \((?:Failed|SEGFAULT|Timeout|Subprocess aborted|Not Run)\)"
    r"|\[ERROR\] (\S+) .*Time elapsed.*<<< (?:FAILURE|ERROR)!$|(\S+ > .+) FAILED$"
    r"|Failed (\S.*) \[[^\]]*s\]$|Test Case '(.+)' failed|✘ Test (?!run )(.+) failed after"
    rf"|\[  FAILED  \] (\w\S*\.\S+){_DURATION}|#\s+Failed test '(.+)'"
    r"|([A-Z][\w:]*#test_.*?)(?: \[.*\])?:$|[\d:]+ \+\d+[ ~\d]* -\d+: (.+) \[E\]$"
    r"|(@?\w*//\S+) +(?:FAILED|TIMEOUT) |(?:FAIL|SIG[A-Z]+) \[ *[0-9.]+s\] (?:\(.*?\) )?(.+)"
    r"|\S+: error TESTERROR: (\S+)|\d+\) ((?:\[.*?\] › )?\S+:\d+ › .*?)[ ─]*$",
    r"not ok \d+ (?:- )?((?:(?!# TODO).)+)$"
    rf"|(?:[✖✗✕×⨯]|\(fail\)) (?!\d+ problem|failing tests:)(.+?){_DURATION}"
    r"|_{3,} (?:ERROR \w+ (?:\w+ of )?)?(\S.*?) _{3,}$|\d+\) (\S.*)",
)
_PLACE = r"[\w./\\@~+-]*\.[A-Za-z]\w{0,5}"
# No line of source code, and no match that grep prints, looks like this.
_DIAGNOSTIC = (
    rf"(?:\[ERROR\] |e: |vet: )?(?:[A-Z]:|file:)?{_PLACE}(?::\d+:\d+:? (?!warning|note)"
    r"|:\[\d+,\d+\] |(?::\d+|\(\d+(?:,\d+)?\)): (?:fatal )?error\b)|\d+:\d+ +error "
    r"|error [•-] .*\.dart:\d"
)
_ERROR = (
    r"E {2,}\S|(?:Uncaught |Caused by: )?[\w.$\\]*(?:Error|Exception)(?: \[\w+\])?(?::|$| at )"
    r"|(?i:(?:fatal )?error|fatal|panic)(?:\[\w+\]| \w+\d)?:|thread '.*panicked at|\*\* \("
    r"|.*: (?:command not found|undefined reference)|Segmentation fault|CMake Error"
    r"|Error Message:|PHP (?:Fatal|Parse) error|! \[(?:remote )?rejected"
)
_DETAIL = (
    rf"{_PLACE}:\d+: (?!warning|note|in |\w+Warning)|--> |Failure/Error:|Failed asserting"
    r"|[Aa]ssert(?:ion)?\b.*fail"
    r"|(?:# +)?(?i:expected|received|actual|got|want|left|right)(?: \w+)? ?:"
    r"|\[ERROR\] +\S+:\d+ |✘ Test .* recorded an issue"
)
_TROUBLE = (
    r"(?i:(?!ok\s|\?\s).*?(?<![\w/.-])(?<!\b0 )(?<!\bno )(?:errors?|fail(?:ed|ures?|s)?|fatal|panic"
    r"|cannot|can't|could not|unable|denied|not found|no such|invalid|rejected|conflict|killed"
    r"|timed out|not met|aborted|traceback)\b(?![/-]|\.\w|:? +0\b))"
)


def plain_lines(output: str) -> list[str]:
    """The lines as a terminal would leave them, without colours, margins or blank ones."""
    rows = re.sub(_COLOUR, "", output).split("\n")
    text = "\n".join(row.rstrip().rpartition("\r")[2][:_LONGEST_LINE_READ] for row in rows)
    return [line for row in re.sub(f"(?m){_PREFIX}", "", text).split("\n") if (line := row.strip())]


def is_test_report(lines: list[str]) -> bool:
    return bool(matching(_TEST_REPORT, lines))


def reports_failure(lines: list[str]) -> bool:
    return bool(matching(f"{_FAILED}|{_DIAGNOSTIC}|{_FAILING_TEST[0]}", lines))


def verdict_despite_status(lines: list[str]) -> bool | None:
    """A script may exit with 0 though its tests failed, or run them again until they pass."""
    failures = matching(_FAILED, lines)
    if failures and failures[-1] >= (success_line(lines) or 0):
        return False
    names_a_test = failures and matching(_FAILING_TEST[0], lines)
    return None if names_a_test or is_test_report([lines[at] for at in failures]) else True


def reports_error(lines: list[str]) -> bool:
    return bool(matching(_ERROR, lines))


def hints_at_trouble(lines: list[str]) -> bool:
    return bool(matching(f"{_TROUBLE}|{_ERROR}", lines))


def success_line(lines: list[str]) -> int | None:
    """Where the output last says that all went well."""
    return max(matching(_PASSED, lines), default=None)


def only_compiled(lines: list[str]) -> bool:
    return all(re.match(_COMPILED, lines[at]) for at in matching(_PASSED, lines))


def failing_tests(lines: list[str], *, among_files: bool) -> list[str]:
    """The names are synced, so a file's numbered list must not pass for them."""
    is_report = is_test_report(lines) and not among_files
    for pattern in _FAILING_TEST if is_report else _FAILING_TEST[:1]:
        matches = filter(None, map(re.compile(pattern).match, lines))
        if names := list(dict.fromkeys(match[match.lastindex or 0] for match in matches)):
            return [shortened(name) for name in names[:_MOST_NAMES]]
    return []


def telling_lines(lines: list[str], *, among_files: bool = False) -> list[str]:
    """The few lines that best say what failed, in their order.

    Where the output may hold files too, only shapes that files seldom have are taken.
    """
    causes = matching(f"{_DIAGNOSTIC}|{_ERROR}" + ("" if among_files else f"|{_DETAIL}"), lines)
    summary = matching(_FAILED, lines)[-2:]
    names = matching(_FAILING_TEST[0], lines)
    if among_files:
        return fitted(lines, [*summary, *causes, *names])
    logs = _logs_of_passed_tests(lines)
    causes = [near for at in causes if at not in logs for near in _statement(lines, at)]
    if not causes:
        causes = [*matching(_TROUBLE, lines)[:5], *range(len(lines))[-4:]]
    return fitted(lines, [*summary, *causes[:6], *names[:3], *causes[-1:], *causes[6:]])


def fitted(lines: list[str], best_first: list[int]) -> list[str]:
    chosen: dict[str, int] = {}
    room = _MOST_CHARACTERS
    for at in best_first[: _MOST_LINES * 10]:
        line = shortened(lines[at]) if at < len(lines) else ""
        if line and line not in chosen and len(line) <= room and len(chosen) < _MOST_LINES:
            chosen[line] = at
            room -= len(line)
    return sorted(chosen, key=chosen.__getitem__)


def shortened(line: str) -> str:
    # The filter goes first, since it would not know half a secret.
    line = " ".join(redact(line)[0].strip("= ").split())
    return line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 1]}…"


def _statement(lines: list[str], at: int) -> list[int]:
    """A line, with the neighbour that it makes no sense without."""
    previous = lines[at - 1] if at else ""
    if lines[at].startswith("--> "):  # the place of the message above
        return [] if re.match("warning|note|help", previous) else [max(at - 1, 0), at]
    if re.match(r"\d+:\d+ ", lines[at]) and re.fullmatch(_PLACE, previous):
        return [at - 1, at]
    return [at, at + 1] if lines[at].endswith((":", "|-")) else [at]


def _logs_of_passed_tests(lines: list[str]) -> set[int]:
    marks = matching("=== RUN |--- (?:PASS|SKIP|FAIL): ", lines)
    passed = [
        (a, b) for a, b in pairwise(marks) if re.match("=.*\n--- [PS]", f"{lines[a]}\n{lines[b]}")
    ]
    return {at for start, end in passed for at in range(start, end)}


def matching(pattern: str, lines: list[str]) -> list[int]:
    match = re.compile(pattern).match
    return [at for at, line in enumerate(lines) if match(line)]
