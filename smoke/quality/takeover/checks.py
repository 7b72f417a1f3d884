"""Which commands are checks, and how one ended."""

import re
from dataclasses import dataclass

from smoke.quality.takeover.events import Result

_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?.*?^\1$", re.DOTALL | re.MULTILINE)
_QUOTED = re.compile(r"'[^']*'|\"(?:\\.|[^\"\\])*\"", re.DOTALL)
_SEPARATOR = re.compile(r"&&|\|\|?|[;\n(]")
_PROGRAM = re.compile(
    r"""\s*(?:(?:env|time|do|then|npx|uv\ run|python3?\ -m|timeout\ \S+|\w+=\S*)\s+)*(?:\S*/)?
    ( (?:go|cargo)\ (?:test|build|vet|check|clippy)
    | (?:mise|make|just|npm|pnpm|yarn|bun)\ (?:run\ )?(?:test|lint|build|check|typecheck)[\w:-]*
    | golangci-lint(?=\ run) | goreleaser\ check | ruff\ check
    | pytest | mypy | tsc | eslint | jest | vitest
    )(?!\S)""",
    re.VERBOSE,
)
_FAILURE = re.compile(
    r"^(?:--- FAIL|FAIL|panic:|error(?:\[\w+\])?:|\S+\.go:\d+:\d+: |.*ERROR task failed).*",
    re.MULTILINE,
)
_FAILING_TEST = re.compile(
    r"^(?:--- FAIL: |FAILED \S+::|test (?=\S+ \.\.\. FAILED))(\S+)", re.MULTILINE
)


@dataclass(frozen=True)
class Check:
    command: str
    programs: list[str]
    passed: bool | None  # None if another part of the command may be what failed
    first_failure: str
    failing_tests: list[str]


def check_of(result: Result) -> Check | None:
    """The output decides before the exit status, which a pipe into `tail` hides."""
    command = result.call.command
    parts = _SEPARATOR.split(_QUOTED.sub("''", _HERE_DOCUMENT.sub("", command)).strip())
    programs = [found[1] for part in parts if (found := _PROGRAM.match(part))]
    if not programs or result.succeeded is None:
        return None
    failure = _FAILURE.search(result.output)
    passed: bool | None = result.succeeded and not failure
    if not (result.succeeded or failure or _PROGRAM.match(parts[-1])):
        passed = None
    tests = list(dict.fromkeys(_FAILING_TEST.findall(result.output)))
    return Check(command, programs, passed, failure[0] if failure else "", tests)
