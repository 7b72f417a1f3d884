"""Whether a piece of work is merged. That its commit is in the default branch does not show it:
so is that of a branch on which nothing was done yet. In doubt, it is not merged.
"""

import re
from functools import cached_property

from heyaira.continuity.briefing.cited import Cited, Standing
from heyaira.git.changed_paths import as_git_spells
from heyaira.git.commits import Clone, literal
from heyaira.git.reflog import branch_moves, moves_before, was_taken_from_elsewhere


class Work:
    def __init__(self, clone: Clone, cited: Cited) -> None:
        self.clone, self.cited = clone, cited

    def is_quick_to_judge(self) -> bool:
        """Whether no search for a squash or a rebase is needed."""
        if not self._may_be_merged():
            return True
        held = not set(self.clone.holders(self._commit)).isdisjoint(self.clone.defaults)
        return held and not self.cited.uncommitted

    def standing(self) -> Standing | None:
        """None if all there is to say is that it was not pushed, with nowhere to push."""
        if self._may_be_merged() and (merged := self._merged()):
            return merged
        if len(self.clone.find(self.cited.commit)) != 1:
            return self.clone.standing(self.cited.commit)
        return self.clone.whereabouts(self._commit) if self.clone.remotes else None

    def _may_be_merged(self) -> bool:
        return (
            len(self.clone.find(self.cited.commit)) == 1
            and bool(self.cited.uncommitted or self.cited.has_own_commits is not False)
            and bool(self.clone.defaults)
            and self.cited.branch not in self.clone.default_names
        )

    def _merged(self) -> Standing | None:
        last = self._commit_of_edits() if self.cited.uncommitted else self._commit
        merged = last and self.clone.merged(last, self._ends, self.clone.defaults)
        if not (last and merged) or not (self.cited.uncommitted or self._is_own(merged)):
            return None
        return None if any(map(self._has_more, self._tips)) or self._is_stale(last) else merged

    def _is_stale(self, commit: str) -> bool:
        """Whether it was merged before the work was asked for, on a branch that stayed in use."""
        if not self.cited.asked_at:
            return False
        before = int(self.cited.asked_at.timestamp()) - 1
        for ref in self.clone.defaults:
            if self._is_on_default_line():  # a fast-forward leaves no commit with its date
                tips = moves_before(self.clone, ref, before)
            else:
                tips = self.clone.rev_list("-1", "--first-parent", f"--min-age={before}", ref)
            for tip in tips[:1]:
                has_it = self.clone.merge_base(commit, tip) == commit
                if has_it or self.clone.rewritten(commit, self._ends, tip, ref):
                    return True
        return False

    def _is_own(self, merged: Standing) -> bool:
        """Whether the commit is the branch's work, and not just where the branch stood."""
        branch, said_so = self.cited.branch, self.cited.has_own_commits
        taken = branch and was_taken_from_elsewhere(self.clone, branch, self._commit)
        if merged.label != "merged":
            return said_so or not taken
        if said_so:
            return not ((taken or not branch) and self._is_on_default_line())
        return self._commit in self._made_here or self._commit in self._merged_by_name

    def _is_on_default_line(self) -> bool:
        """Whether a default branch once stood at the commit, rather than merged it in."""
        tips = [self.clone.tips[ref] for ref in self.clone.defaults]
        line = self.clone.rev_list("--first-parent", "--parents", *tips, f"^{self._commit}")
        return self._commit in tips + [parent for row in line for parent in row.split()[1:2]]

    def _commit_of_edits(self) -> str | None:
        """The branch's last commit, if its later commits took in every uncommitted path."""
        edits = {as_git_spells(path, self.clone.folder) for path in self.cited.uncommitted}
        ends = [*self._ends, *self._merged_by_name[:1]]
        if not ends:
            return None
        outside = self.clone.rev_list(*ends, *(f"^{ref}" for ref in self.clone.defaults))
        own = {*outside, *self._made_here, *self._merged_by_name}
        options = ("--ancestry-path", "--no-merges", "--topo-order")
        later = [c for c in self.clone.rev_list(*options, *ends, f"^{self._commit}") if c in own]
        if edits.difference(*self.clone.changed_paths(later)):
            return None
        status = ("status", "--porcelain", "--untracked-files=all", "--", *literal(edits))
        return None if self.clone.read(*status) else later[0]

    def _has_more(self, tip: str) -> bool:
        """Whether the branch went on to changes that no default branch has."""
        for default in (self.clone.tips[ref] for ref in self.clone.defaults):
            if base := self.clone.merge_base(tip, default):
                made, differing = self.clone.changed_paths([f"{tip} {base}", f"{tip} {default}"])
                if made.isdisjoint(differing):
                    return False
        return not self.clone.merged(tip, [self._commit, *self._ends], self.clone.defaults)

    @property
    def _commit(self) -> str:
        return self.clone.find(self.cited.commit)[0]

    @cached_property
    def _tips(self) -> list[str]:
        return self.clone.branch_tips(self.cited.branch) if self.cited.branch else []

    @cached_property
    def _ends(self) -> list[str]:
        """Where the branch ends, or ended before it was deleted."""
        if not self.cited.branch or f"refs/heads/{self.cited.branch}" in self.clone.tips:
            return self._tips
        return self._tips + [m.commit for m in branch_moves(self.clone, self.cited.branch)[:1]]

    @cached_property
    def _made_here(self) -> set[str]:
        moves = branch_moves(self.clone, self.cited.branch) if self.cited.branch else []
        return {move.commit for move in moves if move.made_the_commit}

    @cached_property
    def _merged_by_name(self) -> list[str]:
        """The commits, newest first, that came with merges whose subjects name the branch."""
        if not self.cited.branch:
            return []
        name = re.compile(rf"[ '/]{re.escape(self.cited.branch)}(?![^ '])")
        commits = []
        since = (*self.clone.defaults, f"^{self._commit}")
        for row in self.clone.rev_list("--merges", "--format=%P%x00%s", *since):
            parents, _, subject = row.partition("\0")
            if name.search(subject.partition(" into ")[0]):
                first, *others = parents.split()
                commits += self.clone.rev_list("--topo-order", *others, f"^{first}")
        return commits
