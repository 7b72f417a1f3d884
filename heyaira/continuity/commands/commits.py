"""The commits that a shell line made, and whether it pushed."""

import re
from itertools import pairwise

from heyaira.continuity.commands.output import hints_at_trouble, shortened
from heyaira.continuity.commands.programs import git_action
from heyaira.continuity.commands.shell import Command
from heyaira.continuity.steps import Commit

COMMIT_LINE = r"\[(?:\S+ HEAD|HEAD \S+|\S+)(?: \([^)]*\))? ([0-9a-f]{7,64})\] (.*)"
# A fetch prints the same lines, with a remote's branch on the right.
_PUSHED_REF = (
    r"(?:\+ )?(?:[0-9a-f]+\.{2,3}[0-9a-f]+|\* \[[^\]]+\]) +\S+ +-> (?!origin/|upstream/|FETCH_HEAD)"
    r"|Everything up-to-date"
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
        if subject and (ids or command in succeeded or _went_through(command, lines)):
            ids = ids or _pushed_tip(commands[commands.index(command) + 1 :], lines)
            commits.append(Commit(id="".join(ids[:1]), subject=shortened(subject)))
    return commits


def pushed(commands: list[Command], succeeded: list[Command], lines: list[str]) -> bool:
    pushes = _really(commands, "push")
    if any(push in succeeded for push in pushes):
        return True
    updates = [at for at, line in enumerate(lines) if pushes and re.match(_PUSHED_REF, line)]
    return bool(updates) and not hints_at_trouble(lines[updates[-1] + 1 :][:3])


def _pushed_tip(later: list[Command], lines: list[str]) -> list[str]:
    """The id that a push shows, if it follows a commit at once and updates one branch."""
    update = re.compile(r"(?:\+ )?[0-9a-f]+\.{2,3}([0-9a-f]{7,64}) +\S+ +-> ")
    tips = [match[1] for match in map(update.match, lines) if match]
    return tips if _really(later[:1], "push") and len(tips) == 1 else []


def _went_through(commit: Command, lines: list[str]) -> bool:
    """Whether the output alone shows that a commit was made."""
    if commit.after == "&&" and any(re.fullmatch(r"To \S+", line) for line in lines):
        return True  # A push followed it.
    is_quiet = any(re.fullmatch("-[a-z]*q[a-z]*|--quiet", word) for word in commit.words)
    refusal = re.compile("nothing (?:added )?to commit|no changes added")
    return (
        is_quiet
        and commit.before != "&&"
        and not any(map(refusal.match, lines))
        and not hints_at_trouble(lines)
    )


def _really(commands: list[Command], action: str) -> list[Command]:
    idle = {"--dry-run", "-n", "--delete", "-d"} if action == "push" else {"--dry-run"}
    return [c for c in commands if git_action(c) == action and idle.isdisjoint(c.words)]


def _subject(commit: Command) -> str:
    for word, following in pairwise([*commit.words, ""]):
        if option := re.fullmatch(r"(?s)(?:-[aqsnv]*m|--message=?)(.*)", word):
            return (option[1] or following).strip().partition("\n")[0]
    reads_input = {"-", "-F-", "--file=-", "/dev/stdin"} & set(commit.words)
    return (
        max(commit.redirected, key=len, default="").strip().partition("\n")[0]
        if reads_input
        else ""
    )
