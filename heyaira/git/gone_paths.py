"""Which named files and folders were deleted or moved. Git is never given the names."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from heyaira.continuity.records import GitState
from heyaira.git.changed_paths import as_git_spells
from heyaira.git.commits import Clone

# The comparisons of `git diff-*` that deleted each path, each with its age: 0 is the work tree.
Deletions = dict[str, list[tuple[int, tuple[str, ...]]]]

_UNCOMMITTED = ("diff-index", "HEAD")
_DELETED = ("-r", "-z", "--no-renames", "--diff-filter=D", "--name-status")
_FIRST_BATCH, _LARGEST_BATCH = 500, 8000


def gone_paths(
    clone: Clone, given: Sequence[str], state: GitState | None
) -> Iterator[tuple[str, str | None]]:
    """Each with its new name, if any. The latest come first, so stopping early loses least."""
    given = [path for path in given if not os.path.lexists(clone.folder / path)]
    if not given:
        return
    top = Path(state["work_tree"] if state else clone.read("rev-parse", "--show-toplevel"))
    clone = Clone(top, deadline=clone.deadline)
    spelled = {path: as_git_spells(path, top) for path in given}
    names = {n for n in spelled.values() if n[0] != "/" and not os.path.lexists(top / n)}
    if not names:
        return
    history = _committed_deletions(clone)
    removed = [] if state and _has_all_its_files(state) else _uncommitted_deletions(clone)
    deletions: Deletions = defaultdict(list)
    present: set[str] | None = None  # slow to list, and most names were never a file's
    for age, (comparison, deleted) in enumerate(chain([(_UNCOMMITTED, removed)], history)):
        for path in deleted:
            deletions[path].append((age, comparison))
        if present is None and _matches(names, deleted):
            tracked = clone.read("ls-files", "-z", "--with-tree=HEAD")
            present = set(tracked.split("\0")).difference(removed)
            names -= _matches(names, present).keys()
        for name, files in _matches(names, deleted).items():
            names.remove(name)
            if not _is_there_untracked(clone, name, files):
                new_name = _new_name(clone, files, age, deletions)
                yield from ((path, new_name) for path in given if spelled[path] == name)
        if not names:
            return


def _has_all_its_files(state: GitState) -> bool:
    return state["dirty_total"] == len(state["dirty_paths"]) and all(
        os.path.lexists(Path(state["work_tree"], path)) for path in state["dirty_paths"]
    )


def _uncommitted_deletions(clone: Clone) -> list[str]:
    return clone.read(*_UNCOMMITTED, *_DELETED, "--").split("\0")[1::2]


def _committed_deletions(clone: Clone) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    commits, size = clone.rev_list("--no-merges", "--date-order", "HEAD"), _FIRST_BATCH
    while commits:
        feed = "\n".join(commits[:size]) + "\n"
        commits, size = commits[size:], min(2 * size, _LARGEST_BATCH)
        fields = iter(clone.read("diff-tree", "--stdin", *_DELETED, feed=feed).split("\0")[:-1])
        deleted: dict[str, list[str]] = {}
        for field in fields:
            if field == "D":
                deleted[next(reversed(deleted))].append(next(fields))
            else:
                deleted[field] = []
        yield from ((("diff-tree", commit), paths) for commit, paths in deleted.items())


def _matches(names: Collection[str], paths: Iterable[str]) -> dict[str, dict[str, str]]:
    """For each name, the files that it is or holds, each with what follows the name in its path.

    A bare name may be in any folder.
    """
    last_parts = {name.rpartition("/")[2] for name in names}
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for path in paths:
        if not last_parts.isdisjoint(parts := path.split("/")):
            for count, part in enumerate(parts, 1):
                place = "/".join(parts[:count])
                for name in (part, place):
                    if name in names:
                        found[name][path] = path.removeprefix(place)
    return found


def _is_there_untracked(clone: Clone, name: str, files: dict[str, str]) -> bool:
    if "/" in name:
        return False
    if any(os.path.lexists(clone.folder / path.removesuffix(files[path])) for path in files):
        return True
    untracked = clone.read("ls-files", "-z", "--others", "--exclude-standard")
    return bool(_matches({name}, untracked.split("\0")))


def _new_name(clone: Clone, files: dict[str, str], age: int, deletions: Deletions) -> str | None:
    """A folder has one only if all that is left of its files went to one place."""
    places = set()
    for path, rest in files.items():
        if now := _follow(clone, path, age, deletions):
            places.add(now.removesuffix(rest) if now.endswith(rest) else None)
    return places.pop() if len(places) == 1 else None


def _follow(clone: Clone, path: str, age: int, deletions: Deletions) -> str | None:
    while later := [each for each in deletions.get(path, ()) if each[0] <= age]:
        deleted_at, comparison = later[-1]
        if not (moved := clone.renames(*comparison).get(path)):
            return None
        path, age = moved, deleted_at - 1
    return path if os.path.lexists(clone.folder / path) else None
