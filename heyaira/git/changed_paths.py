"""A receipt's changed paths, against those that Git says its commits changed."""

import posixpath
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from heyaira.git.commits import Clone


class Difference(NamedTuple):
    not_changed: list[str]  # listed in the receipt
    not_listed: list[str]  # changed in Git


def compare_paths(clone: Clone, listed: Sequence[str], start: str | None, end: str) -> Difference:
    """Between two full commit ids. With no start, the end's own changes count."""
    if start is None:
        start = next(iter(clone.read("rev-list", "--parents", "-1", end).split()[1:]), None)
    changed = due = clone.changed_paths([f"{end} {start}" if start else end])[0]
    if start:
        # What came with a merge, and the old name of a moved file, may be listed but need not be.
        own = clone.rev_list("--first-parent", "--no-merges", end, f"^{start}")
        due &= frozenset().union(*clone.changed_paths(own))
        if len(due) > 1:
            due -= set(clone.renames("diff-tree", start, end))
    names = {given: as_git_spells(given, clone.folder) for given in listed}
    covered = {name for path in changed for name in _with_folders(path)}
    claimed = set(names.values())
    return Difference(
        not_changed=[given for given, name in names.items() if name not in covered],
        not_listed=sorted(path for path in due if claimed.isdisjoint(_with_folders(path))),
    )


def as_git_spells(given: str, work_tree: Path) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(given).removeprefix(f"{work_tree}/"))


def _with_folders(path: str) -> list[str]:
    """A listed folder stands for all that changed in it."""
    path = unicodedata.normalize("NFC", path)
    return [path, *map(str, PurePosixPath(path).parents[:-1])]
