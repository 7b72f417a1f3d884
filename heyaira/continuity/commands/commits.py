"""The commits that a shell line made, and whether it pushed."""

import re
from itertools import pairwise, takewhile

from heyaira.continuity.commands.output import matching, shortened
from heyaira.continuity.commands.programs import git_action
from heyaira.continuity.commands.shell import Command, echoed_by
from heyaira.continuity.steps import Commit

COMMIT_LINE = r"\[(?:\S+ HEAD|HEAD \S+|\S+)(?: \([^)]*\))? ([0-9a-f]{7,64})\] (.*)"
# Git translates nothing in a push's report. A fetch's has a remote's branch on the right.
_PUSH_BEGINS = r"To \S+$|remote:|Everything up-to-date"
_PUSHED_REF = (
    r"(?:(?:\+ )?[0-9a-f]+\.{2,3}(?P<tip>[0-9a-f]{7,64})|\* \[new (?!tag)\w+\]) +(?P<ref>\S+) +-> "
    r"(?!\S+/(?P=ref)(?: |$)|origin/|FETCH_HEAD)|Everything up-to-date"
)


def commits_made(
    commands: list[Command], succeeded: list[Command], lines: list[str]
) -> list[Commit]:
    if not {"commit", "cherry-pick", "revert", "rebase", "merge"} & set(map(git_action, commands)):
        return []
    printed = filter(None, map(re.compile(COMMIT_LINE).match, lines))
    if commits := [Commit(id=match[1], subject=shortened(match[2])) for match in printed]:
        return commits
    for command in _really(commands, "commit"):
        subject = _subject(command)
        logged = re.compile(rf"([0-9a-f]{{7,64}}) (?:\(.*\) )?{re.escape(subject)}$")
        ids = [match[1] for match in map(logged.match, lines) if match]
        later = commands[commands.index(command) + 1 :]
        is_made = ids or command in succeeded or _led_to_a_push(later, lines)
        if subject and (is_made or _was_silent(command, commands, lines)):
            tips = [m["tip"] for m in map(re.compile(_PUSHED_REF).match, lines) if m and m["tip"]]
            ids = ids or (tips if _really(later[:1], "push") and len(tips) == 1 else [])
            commits.append(Commit(id="".join(ids[:1]), subject=shortened(subject)))
    return commits


def pushed(commands: list[Command], succeeded: list[Command], lines: list[str]) -> bool:
    report = lines[max(matching(r"To \S+$", lines), default=0) :]
    is_shown = matching(_PUSHED_REF, report) and not matching(r"! \[", report)
    return any(is_shown or push in succeeded for push in _really(commands, "push"))


def _led_to_a_push(later: list[Command], lines: list[str]) -> bool:
    chain = list(takewhile(lambda each: each.before == "&&", later))
    return bool(_really(chain, "push") and matching(f"{_PUSH_BEGINS}|{_PUSHED_REF}", lines))


def _was_silent(commit: Command, commands: list[Command], lines: list[str]) -> bool:
    """A refusal may be in any language, so a quiet commit must have printed nothing at all."""
    end = min(matching(f"{_PUSH_BEGINS}|{_PUSHED_REF}", lines), default=len(lines))
    return (
        any(re.fullmatch("-[a-z]*q[a-z]*|--quiet", word) for word in commit.words)
        and commit.before in ("", ";")
        and commit.after in ("", ";", "&&")
        and not commit.outputs
        and set(lines[:end]) <= echoed_by(commands)
    )


def _really(commands: list[Command], action: str) -> list[Command]:
    idle = {"--dry-run", "-n", "--delete", "-d"} if action == "push" else {"--dry-run"}
    return [c for c in commands if git_action(c) == action and idle.isdisjoint(c.words)]


def _subject(commit: Command) -> str:
    for word, following in pairwise([*commit.words, ""]):
        if option := re.fullmatch(r"(?s)(?:-[aqsnv]*m|--message=?)(.*)", word):
            return (option[1] or following).strip().partition("\n")[0]
    reads_input = {"-", "-F-", "--file=-", "/dev/stdin"} & set(commit.words)
    return commit.redirected.get("<", "").strip().partition("\n")[0] if reads_input else ""
