"""Where a commit that a receipt cites stands, by what this clone knows. Only reads Git.

Git is given nothing but object ids that it printed itself, so stored text cannot steer it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from heyaira.continuity.errors import HeyAiraError
from heyaira.git.state import git

Label = Literal[
    "missing", "ambiguous", "local only", "pushed", "merged", "squash-merged", "rebase-merged"
]

_TIME_LIMIT_SECONDS = 120
_REMOTES = "refs/remotes/"
_USUAL_DEFAULTS = ("main", "master", "trunk")
# How many later commits of its branch are tried as the end of a squash that includes a commit.
_LATER_COMMITS = 200


class Standing(NamedTuple):
    label: Label
    note: str


class Clone:
    """One repository's history. It remembers what it has read, so it serves one command."""

    def __init__(self, folder: Path, default_branch: str | None = None) -> None:
        self.folder = folder
        self.read, self.find = cache(self._read), cache(self._find)
        self._paths: dict[str, frozenset[str]] = {}
        self._tips: dict[str, str] = {}
        heads = {}
        fields = "--format=%(objectname) %(refname) %(symref)"
        for line in self.read("for-each-ref", fields, _REMOTES, "refs/heads/").splitlines():
            commit, ref, target = line.split(" ")
            if target:
                heads[ref.removesuffix("/HEAD")] = target
            else:
                self._tips[ref] = commit
        self._defaults = []
        for remote in (_REMOTES + name for name in self.read("remote").splitlines()):
            choices = [f"{remote}/{default_branch or ''}", heads.get(remote, "")]
            choices += [f"{remote}/{name}" for name in _USUAL_DEFAULTS]
            self._defaults += [ref for ref in choices if ref in self._tips][:1]

    def _find(self, cited: str) -> list[str]:
        """The commits whose ids start so. A branch that is named like an id is not one."""
        if not re.fullmatch(r"[0-9a-f]{7,64}", cited):
            return []
        objects = git(self.folder, "rev-parse", f"--disambiguate={cited}") or ""
        kinds = self.read("cat-file", "--batch-check", feed=f"{objects}\n") if objects else ""
        found = (line.split() for line in kinds.splitlines())
        return [id for id, kind, *_ in found if kind == "commit" and id.startswith(cited)]

    def standing(self, cited: str, related: Sequence[str] = ()) -> Standing:
        """`related` are other cited commits: after a squash they may be all that names a branch."""
        found = self.find(cited)
        if len(found) > 1:
            return Standing("ambiguous", f"{len(found)} commits start so")
        if not found:
            shallow = self.read("rev-parse", "--is-shallow-repository") == "true"
            return Standing("missing", f"not in this {'shallow ' * shallow}clone")
        commit = found[0]
        holding = self.read("for-each-ref", "--format=%(refname)", f"--contains={commit}")
        refs = [ref for ref in holding.splitlines() if ref in self._tips]
        for default in self._defaults:
            if default in refs:
                return Standing("merged", f"in {_short(default)}")
        ends = [self._tips[ref] for ref in refs] + [c for each in related for c in self.find(each)]
        for default in self._defaults:
            if rewritten := self._rewritten(commit, ends, default):
                return rewritten
        if pushed := [ref for ref in refs if ref.startswith(_REMOTES)]:
            return Standing("pushed", f"on {_short(pushed[0])}")
        return Standing("local only", f"on {_short(refs[0])}" if refs else "on no branch")

    def changed_paths(self, commits: Iterable[str]) -> list[frozenset[str]]:
        """For each commit, or `commit other` to compare with other than its parent."""
        commits = list(commits)
        if new := [each for each in dict.fromkeys(commits) if each not in self._paths]:
            options = ("--stdin", "--always", "--root", "-r", "-z", "--no-renames")
            fields = iter(self._read("diff-tree", *options, feed="\n".join(new) + "\n").split("\0"))
            groups: list[list[str]] = []
            for field in fields:
                if field.startswith(":"):
                    groups[-1].append(next(fields))
                elif field:
                    groups.append([])
            self._paths.update(zip(new, map(frozenset, groups), strict=True))
        return [self._paths[each] for each in commits]

    def _rewritten(self, commit: str, ends: Sequence[str], default: str) -> Standing | None:
        """Whether the default branch has the commit's changes under another id."""
        tip = self._tips[default]
        landed = self.read("rev-list", "--no-merges", tip, f"^{commit}").split()
        by_paths = defaultdict(list)
        for each, paths in zip(landed, self.changed_paths(landed), strict=True):
            by_paths[paths].append(each)

        def twin(change: str) -> str | None:
            paths = self.changed_paths([change])[0]
            alike = reversed(by_paths[paths]) if paths else ()
            return next((c for c in alike if self._patch(c) == self._patch(change)), None)

        if not landed:
            return None
        for end in self._possible_ends(commit, ends):
            base = git(self.folder, "merge-base", end, tip, seconds=_TIME_LIMIT_SECONDS)
            if base and (squash := twin(f"{end} {base}")):
                return Standing("squash-merged", f"as {squash[:12]} in {_short(default)}")
        own = self.read("rev-list", "--no-merges", commit, f"^{tip}").split()
        own = [each for each, paths in zip(own, self.changed_paths(own), strict=True) if paths]
        if own and all(map(twin, own)):
            return Standing("rebase-merged", f"as {str(twin(own[0]))[:12]} in {_short(default)}")
        return None

    def _possible_ends(self, commit: str, ends: Sequence[str]) -> Iterator[str]:
        yield commit
        wanted = "".join(f"{end}\n" for end in ends)
        later = self.read("rev-list", "--ancestry-path", "--stdin", f"^{commit}", feed=wanted)
        yield from later.split()[-_LATER_COMMITS:]

    def _patch(self, change: str) -> list[str]:
        """The lines removed and added, wherever in their files other changes have pushed them."""
        options = ("--stdin", "--no-commit-id", "--root", "-p", "-U0", "--binary", "--no-renames")
        lines = self.read("diff-tree", *options, feed=f"{change}\n").split("\n")
        return [line for line in lines if not line.startswith(("@@", "index "))]

    def _read(self, *arguments: str, feed: str = "") -> str:
        output = git(self.folder, *arguments, feed=feed, seconds=_TIME_LIMIT_SECONDS)
        if output is None:
            raise HeyAiraError(
                "unavailable",
                f"`git {arguments[0]}` failed in {self.folder}. A partial clone may lack the "
                "objects, and nothing is fetched; otherwise try `git fsck`.",
            )
        return output


def _short(ref: str) -> str:
    return ref.split("/", 2)[2]
