"""What is worth keeping of a command's output, which is then dropped."""

import re
from itertools import takewhile

from heyaira.continuity.commands import output as says
from heyaira.continuity.commands.commits import COMMIT_LINE, commits_made, pushed
from heyaira.continuity.commands.programs import (
    always_complains,
    check_name,
    edits_in_place,
    git_action,
    is_bystander,
    is_reader,
)
from heyaira.continuity.commands.shell import Command, commands_in, decisive, echoed_by
from heyaira.continuity.steps import Check, Findings

_MOST_COMMANDS = 200
_SELDOM_FAIL = ("mkdir", "cp", "mv", "rm", "touch", "chmod", "perl")
# What may print the report of another run.
_SHOWS_A_LOG = r"^(?:cat|tail|gh) |(?<!^git )\blogs?\b|\.(?:out|output|txt)\b| /tmp/"
_SHELL = r"(?:\S*/)?(?:(?:ba|z)?sh|\(eval\))(?::\w+)*: (?:line \d+: )?"


def read_command(command: str, output: str, exit_status: int | None) -> Findings:
    """The check, commits and push in a shell line that has ended. Its status may be unknown."""
    commands = commands_in(command)[-_MOST_COMMANDS:]
    lines = says.plain_lines(output)
    succeeded = decisive(commands) if exit_status == 0 else []
    findings = Findings()
    if check := _check(commands, lines, exit_status):
        findings["check"] = check
    if commits := commits_made(commands, succeeded, lines):
        findings["commits"] = commits
    if pushed(commands, succeeded, lines):
        findings["pushed"] = True

    if check and check["passed"] is False:
        kept = says.telling_lines(lines, among_files=bool(_printers(commands)))
    elif exit_status and not (check and check["passed"]):
        kept = _why_it_failed(commands, lines)
    else:
        summary = says.success_line(lines) if check and check["passed"] else None
        made = says.matching(COMMIT_LINE, lines) if commits else []
        kept = says.fitted(lines, made if summary is None else [summary, *made])
    if kept:
        findings["lines"] = kept
    return findings


def before_the_failure(commands: list[Command], output: str) -> list[Command]:
    """Of a line that failed, the commands before the one that most likely ended it."""
    lines, chain = says.plain_lines(output), decisive(commands)[::-1]
    suspects = [
        *(each for each in chain if _complaints([each.program], lines)),
        *(each for each in chain if check_name(each) and says.reports_failure(lines)),
        *(each for each in _workers(chain) if each.program not in _SELDOM_FAIL),
        *chain[-1:],
    ]
    return commands[: commands.index(suspects[0])] if suspects else commands


def failure_lines(output: str) -> list[str]:
    """What a failed call that is no command says. Its message comes first; a file may follow."""
    lines = says.plain_lines(re.sub("</?tool_use_error>", "", output))
    return list(
        dict.fromkeys(says.fitted(lines, [0]) + says.telling_lines(lines, among_files=True)[:3])
    )


def _check(commands: list[Command], lines: list[str], exit_status: int | None) -> Check | None:
    named = [(command, name) for command in commands if (name := check_name(command))]
    if not named and not _printers(commands):
        unknown = [each for each in _workers(commands) if not git_action(each)]
        if unknown and says.is_test_report(lines):
            named = [(unknown[-1], re.sub(r"(?s).*[^\w.+-].*", "script", unknown[-1].program))]
    if not named:
        return None
    passed = _passed([command for command, _ in named], commands, lines, exit_status)
    failing = says.failing_tests(lines, among_files=bool(_printers(commands)))
    return Check(
        program=says.shortened(", ".join(dict.fromkeys(name for _, name in named))),
        passed=passed,
        failing=failing if passed is False and not _shows_a_log(commands) else [],
    )


def _passed(
    checks: list[Command], commands: list[Command], lines: list[str], exit_status: int | None
) -> bool | None:
    deciding = decisive(commands)
    is_alone = _workers(commands) == checks and not _printers(commands)
    statuses = [
        0 if exit_status == 0 and check in deciding else _echoed_status(check, commands, lines)
        for check in checks
    ]
    if all(status == 0 for status in statuses):
        return says.verdict_despite_status(lines) if is_alone else True
    is_own = not _shows_a_log(commands)
    if any(statuses) or (is_own and says.reports_failure(lines)):
        return False
    if exit_status and any(check in deciding for check in checks):
        return False if is_alone or deciding[0] in checks else None
    if not is_own:
        return None
    unproven = [check for check, status in zip(checks, statuses, strict=True) if status is None]
    echoed = echoed_by(commands)
    if exit_status == 0 and set(lines) <= echoed:
        return all(_silence_is_success(check, commands) for check in unproven) or None
    summary = says.success_line(lines)
    if summary is None:
        return False if is_alone and says.reports_error(lines) else None
    runs_tests = any("test" in str(check_name(check)) for check in unproven)
    if runs_tests and says.only_compiled(lines):
        return None
    rest = lines[summary + 1 :] if len(unproven) == 1 else lines
    doubtful = [line for line in rest if line not in echoed]
    is_whole = all(_shows_the_end(check, commands, lines) for check in unproven)
    return True if is_whole and not says.hints_at_trouble(doubtful) else None


def _silence_is_success(check: Command, commands: list[Command]) -> bool:
    """Whether it would have printed something, had it failed."""
    filters = {each.program for each in _filters(check, commands)}
    return (
        always_complains(check)
        and check.redirected == {"2>&": "1"}
        and filters <= {"head", "tail", "tee", "cat"}
        and check.before != "||"
        and check.after != "&"
        and not check.has_time_limit
    )


def _echoed_status(check: Command, commands: list[Command], lines: list[str]) -> int | None:
    """The status that `; echo "exit: $?"` or `&& echo built` shows."""
    pipeline = [check, *_filters(check, commands)]
    echo = commands[commands.index(check) + len(pipeline) :][:1]
    if not echo or echo[0].program != "echo":
        return None
    text = " ".join(echo[0].words[1:])
    if pipeline[-1].after == "&&":
        return 0 if len(pipeline) == 1 and text in lines else None
    variable = r"\$\{PIPESTATUS\[0\]\}" + (r"|\$\?" if len(pipeline) == 1 else "")
    before, *after = map(re.escape, re.split(variable, text, maxsplit=1))
    shown = [re.fullmatch(rf"{before}(\d{{1,3}}){rest}", line) for rest in after for line in lines]
    return max((int(match[1]) for match in shown if match), default=None)


def _shows_the_end(check: Command, commands: list[Command], lines: list[str]) -> bool:
    """Whether a failure would have come through the filters that the check is piped into."""
    for each in _filters(check, commands):
        arguments = " ".join(each.words[1:])
        if each.program == "head":
            limit = re.search(r"^-(?:n ?)?(\d{1,9})$", arguments)
            is_open = len(lines) < int(limit[1] if limit else 10) / 2  # Blank lines counted too.
        else:
            drops, names_failure = arguments.startswith("-v"), "fail" in arguments.lower()
            is_open = each.program in ("tail", "tee", "cat") or drops != names_failure
        if not is_open:
            return False
    return check.after != "&"


def _why_it_failed(commands: list[Command], lines: list[str]) -> list[str]:
    if _workers(decisive(commands) or commands):
        if not _printers(commands):
            return says.telling_lines(lines)
        if kept := says.telling_lines(lines, among_files=True):
            return kept
    # Of a program that prints files, only its own complaint, or the shell's.
    complaints = _complaints([*(each.program for each in commands), "fatal"], lines)
    return says.fitted(lines, sorted({*complaints, *says.matching(_SHELL, lines)})[:3])


def _complaints(programs: list[str], lines: list[str]) -> list[int]:
    speakers = "|".join(map(re.escape, programs))
    return says.matching(rf"(?:{_SHELL}|\S*/)?(?:{speakers})(?::\w+)*: ", lines)


def _filters(command: Command, commands: list[Command]) -> list[Command]:
    return list(takewhile(lambda each: each.before == "|", commands[commands.index(command) + 1 :]))


def _workers(commands: list[Command]) -> list[Command]:
    return [each for each in commands if not is_reader(each) and not is_bystander(each)]


def _printers(commands: list[Command]) -> list[Command]:
    """The readers that print anything but the output of the line's other commands."""
    logs = {name for each in commands if not is_reader(each) for name in each.outputs}
    return [
        each
        for each in filter(is_reader, commands)
        if each.before != "|"
        and logs.isdisjoint(each.words)
        and each.redirected.keys().isdisjoint([">", ">>"])
        and not edits_in_place(each)
    ]


def _shows_a_log(commands: list[Command]) -> bool:
    return any(re.search(_SHOWS_A_LOG, " ".join(each.words)) for each in _printers(commands))
