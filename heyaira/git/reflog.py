"""How a branch came to its commits. Only the clone in which it happened knows."""

import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from heyaira.git.commits import Clone
from heyaira.git.state import git

_SWITCH = re.compile(r"checkout: moving from (\S+) to (\S+)")
_NEW_COMMIT = re.compile(r"commit|cherry-pick: (?!fast-forward)|revert|am:|[^:]*: Merge made")
_REBASE = re.compile(r"[^:]*\((?:pick|continue|squash|fixup|reword|finish(?=\): refs/))\)")


class Move(NamedTuple):
    commit: str
    reason: str

    @property
    def made_the_commit(self) -> bool:
        # A branch with nothing to replay ends its rebase on the commit that it is rebased onto.
        replayed = _REBASE.match(self.reason) and not self.reason.endswith(self.commit)
        return bool(replayed or _NEW_COMMIT.match(self.reason))


class Made(NamedTuple):
    commit: str
    at: int  # in seconds, by this machine's clock


def last_made(folder: Path, seconds: float) -> list[Made]:
    """The commits that were made in this work tree, and not just pulled, newest first."""
    options = ("--walk-reflogs", "--no-show-signature", "--max-count=100", "--date=unix")
    log = git(folder, "log", *options, "--format=%H %gd %gs", "HEAD", "--", seconds=seconds)
    moves = re.findall(r"(?m)^(\w+) \S+@\{(\d+)\} (.*)", log or "")
    return [Made(commit, int(at)) for commit, at, why in moves if Move(commit, why).made_the_commit]


def branch_moves(clone: Clone, branch: str) -> list[Move]:
    """Newest first. A deleted branch's log is gone, but HEAD's has the time spent on it."""
    if (ref := f"refs/heads/{branch}") in clone.tips:
        return _moves(clone, ref)
    moves, stay, left = [], [], None
    for move, before in pairwise(_moves(clone, "HEAD")):
        stay.append(move)
        if switch := _SWITCH.match(move.reason):
            if left == switch[2] == branch:
                moves += stay
                if before.commit == move.commit:
                    moves.append(Move(move.commit, "branch: Created from HEAD"))
            stay, left = [], switch[1]
    return moves


def moves_before(clone: Clone, ref: str, seconds: int) -> list[str]:
    """The commits at which it stood up to that time, newest first."""
    options = ("--walk-reflogs", "--no-show-signature", "--date=unix", "--format=%H %gd")
    moves = re.findall(r"(?m)^(\w+) .*@\{(\d+)\}$", clone.read("log", *options, ref, "--"))
    return [commit for commit, at in moves if int(at) <= seconds]


def was_taken_from_elsewhere(clone: Clone, branch: str, commit: str) -> bool:
    """Whether the branch was only created at the commit, or reset or fast-forwarded to it."""
    moves = branch_moves(clone, branch)
    from_its_remote = re.compile(rf"(?:branch|merge|reset)\b.*/{re.escape(branch)}(?::|$)")
    if any(from_its_remote.match(move.reason) for move in moves):
        return False
    arrivals = [move for move in moves if move.commit == commit and not _SWITCH.match(move.reason)]
    return bool(arrivals) and not any(move.made_the_commit for move in arrivals)


def _moves(clone: Clone, ref: str) -> list[Move]:
    log = clone.read("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", ref, "--")
    return [Move(*line.split(" ", 1)) for line in log.split("\n") if line]
