"""What the record cites in a repository, and what Git can find out about it."""

import re
from datetime import datetime
from typing import Literal, NamedTuple

Label = Literal[
    "missing",
    "ambiguous",
    "local only",
    "unknown",  # on no remote branch here, but this clone does not see them all
    "pushed",
    "merged",
    "squash-merged",
    "rebase-merged",
]
MERGED: tuple[Label, ...] = ("merged", "squash-merged", "rebase-merged")

_URL = re.compile(r"(?<![\w+.-])[\w+.-]+(?:://|@[\w.-]+:)[^\s`)]*")
_CODE = re.compile(r"`([^`\n]+)`")
# Brackets that open a part of a path belong to it, as in app/(shop)/[id].tsx.
_WORD = re.compile(r"(?:(?<=/)[\[(]+[\w.-]+[\])]+|[\w./@+$~-])+")
_LIKE_A_PATH = re.compile(r"/|\.\d*[^\W\d]|\wfile$|^(?:README|LICENSE|CHANGELOG|CODEOWNERS)$")
_NUMBER = re.compile(r"v?\d+\.\d[\d.]*(?:x|[-+]?(?:a|b|rc|alpha|beta|dev|post)[\d.]*)?|[\d./]*")


class Cited(NamedTuple):
    """Where a handoff or a dead thread left its work."""

    commit: str
    branch: str | None
    has_own_commits: bool | None  # None if the record does not say
    uncommitted: tuple[str, ...] = ()
    asked_at: datetime | None = None  # a merge before the user last asked did not end it


class Standing(NamedTuple):
    label: Label
    note: str


class GitFindings(NamedTuple):
    """A check that failed or did not finish is absent."""

    standings: dict[Cited, Standing]
    gone: dict[str, str | None]  # to the new name, if Git knows it


def named_paths(text: str) -> list[str]:
    """What may be a file or folder of the repository. Generous, since Git decides."""
    text = _URL.sub(" ", text)
    code = _CODE.findall(text)
    words = [word.rstrip(".") for word in _WORD.findall(text)]
    names = [word for word in words if _LIKE_A_PATH.search(word)]
    names += [span for span in code if _WORD.fullmatch(span) or _LIKE_A_PATH.search(span)]
    return [name for name in dict.fromkeys(names) if not _NUMBER.fullmatch(name)]
