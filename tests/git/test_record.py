import os
import shutil
import time

import psutil
import pytest

from heyaira.continuity.briefing.cited import MERGED, Cited
from heyaira.git.commits import Clone
from heyaira.git.record import check_commits, check_paths
from heyaira.git.state import git_state
from tests.git.repositories import ISOLATED, Repository, snapshot

WAYS = {
    "merge": "merged",
    "fast-forward": "merged",
    "squash": "squash-merged",
    "rebase": "rebase-merged",
}


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def remote(tmp_path):
    return Repository(tmp_path / "remote", "--bare")


@pytest.fixture
def repo(tmp_path, remote):
    """On a new branch, `topic`."""
    repo = Repository(tmp_path / "my café")
    repo.base = repo.commit({"a.py": "a\n"})
    repo.git("remote", "add", "origin", remote.folder)
    repo.git("push", "origin", "main")
    repo.git("switch", "-c", "topic")
    return repo


def label(repo, *cited, default=None):
    found = check_commits(Clone(repo.folder, default), [Cited(*cited)])
    return found[Cited(*cited)].label if found else None


def land(repo, way, push=True):
    repo.git("switch", "main")
    if way != "fast-forward":
        repo.commit({"theirs.py": repo.git("rev-parse", "HEAD")})
    if way == "squash":
        repo.git("merge", "--squash", "topic")
        repo.commit({})
    elif way == "rebase":
        repo.git("cherry-pick", "main..topic")
    else:
        repo.git("merge", "topic")
    if push:
        repo.git("push", "origin", "main")


def advance_main(repo, files):
    repo.git("switch", "main")
    commit = repo.commit(files)
    repo.git("push", "origin", "main")
    repo.git("switch", "topic")
    return commit


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("where", ["pushed", "local", "no remote"])
def test_work_that_reached_the_default_branch_is_merged(repo, way, where):
    first, last = repo.commit({"b.py": "b"}), repo.commit({"c.py": "c"})
    if where == "no remote":
        repo.git("remote", "remove", "origin")
    assert label(repo, last, "topic", True) == (None if where == "no remote" else "local only")
    land(repo, way, push=where == "pushed")
    for deleted in (False, True):
        if deleted:
            repo.git("branch", "-D", "topic")
        for said in (True, None):
            assert label(repo, last, "topic", said) == WAYS[way]
            assert label(repo, first[:8], "topic", said) in MERGED


@pytest.mark.parametrize("way", WAYS)
def test_another_clone_sees_the_merge(repo, remote, tmp_path, way):
    repo.commit({"b.py": "b"})
    commit = repo.commit({"c.py": "c"})
    repo.git("push", "origin", "topic")
    land(repo, way)
    other = remote.clone(tmp_path / "other")
    assert label(other, commit, "topic", True) == WAYS[way]
    # There a fast-forward looks just like a branch with nothing on it.
    assert label(other, commit, "topic", None) == ("pushed" if way == "fast-forward" else WAYS[way])
    other.git("switch", "topic")
    assert label(other, commit, "topic", True) == WAYS[way]


@pytest.mark.parametrize(
    "catch_up",
    ["merge main", "rebase main", "reset --hard origin/main", "pull --rebase origin main"],
)
def test_a_branch_with_no_commits_of_its_own_is_not_merged(repo, catch_up):
    for said in (False, None, True):
        assert label(repo, repo.base, "topic", said) == "pushed"
    newer = advance_main(repo, {"b.py": "b"})
    repo.git(*catch_up.split())
    advance_main(repo, {"c.py": "c"})
    for said in (False, None, True):
        assert label(repo, newer, "topic", said) == "pushed"
    repo.git("switch", "main")
    repo.git("branch", "-D", "topic")
    for said in (False, None, True):
        assert label(repo, repo.base, "topic", said) == "pushed"
        assert label(repo, newer, "topic", said) == "pushed"


@pytest.mark.parametrize("way", WAYS)
def test_an_empty_branch_does_not_share_the_merge_of_the_one_it_began_on(repo, way):
    commit = repo.commit({"b.py": "b"})
    repo.git("branch", "next")
    land(repo, way)
    assert label(repo, commit, "next", None) not in MERGED


def test_main_merged_into_a_branch_is_not_that_branchs_work(repo, remote, tmp_path):
    repo.commit({"b.py": "b"})
    on_main = advance_main(repo, {"c.py": "c"})
    repo.git("merge", "main")
    land(repo, "fast-forward")
    other = remote.clone(tmp_path / "other")
    assert [label(other, on_main, name, None) for name in ("topic", "empty")] == ["pushed"] * 2


def test_work_on_the_default_branch_is_never_merged(repo):
    repo.git("switch", "main")
    commit = repo.commit({"b.py": "b"})
    assert [label(repo, commit, name, True) for name in ("main", None)] == ["local only"] * 2
    repo.commit({"c.py": "c"})
    repo.git("push", "origin", "main")
    assert [label(repo, commit, name, True) for name in ("main", None)] == ["pushed"] * 2


def test_the_projects_default_branch_counts(repo):
    commit = repo.commit({"b.py": "b"})
    repo.git("push", "origin", "topic:develop")
    assert label(repo, commit, "topic", True) == "pushed"
    assert label(repo, commit, "topic", True, default="develop") == "merged"


@pytest.mark.parametrize("way", WAYS)
def test_a_branch_that_went_on_after_its_merge_is_not_merged(repo, way):
    commit = repo.commit({"b.py": "b"})
    land(repo, way)
    repo.git("switch", "topic")
    repo.git("merge", "main")
    assert label(repo, commit, "topic", True) in MERGED
    repo.commit({"b.py": "more"})
    assert label(repo, commit, "topic", True) not in MERGED


@pytest.mark.parametrize("way", WAYS)
def test_uncommitted_edits_are_merged_once_committed_and_merged(repo, way):
    left = (repo.base, "topic", False, ("a.py", "new/[b].py"))
    (repo.folder / "a.py").write_text("edited")
    assert label(repo, *left) == "pushed"
    repo.commit({})
    repo.commit({"new/[b].py": "b"})
    assert label(repo, *left) == "pushed"
    land(repo, way)
    (repo.folder / "new/b.py").write_text("only a pattern would match this")
    assert label(repo, *left) == WAYS[way]
    assert label(repo, repo.base, "topic", False, ("a.py", "stashed.py")) == "pushed"
    repo.git("branch", "-D", "topic")
    assert label(repo, *left) == WAYS[way]
    (repo.folder / "a.py").write_text("the rest of the edit")
    assert label(repo, *left) == "pushed"


def test_edits_that_were_left_out_of_a_merge_are_not_merged(repo):
    commit = repo.commit({"b.py": "b"})
    land(repo, "merge")
    advance_main(repo, {"b.py": "changed by other work"})
    repo.git("merge", "main")
    assert label(repo, commit, "topic", True, ("b.py",)) == "pushed"


def test_a_commit_that_is_not_here_is_missing_and_is_not_fetched(repo, remote, tmp_path):
    remote.git("config", "uploadpack.allowFilter", "true")
    clones = [remote.clone(tmp_path / "whole"), remote.clone(tmp_path / "p", "--filter=blob:none")]
    commit = repo.commit({"b.py": "b"})
    repo.git("push", "origin", "topic")
    for clone in clones:
        before = snapshot(clone.folder)
        for cited in (commit, commit[:7], "--all", "main"):
            assert label(clone, cited, "--output=x", True) == "missing"
        assert snapshot(clone.folder) == before


@pytest.mark.parametrize(
    "options", ["--depth=1", "--single-branch", "--depth=1 --no-single-branch"]
)
def test_a_narrow_clone_never_calls_pushed_work_unpushed(repo, remote, tmp_path, options):
    earlier = repo.commit({"b.py": "b"})
    repo.commit({"c.py": "c"})
    repo.git("push", "origin", "topic")
    advance_main(repo, {"d.py": "d"})
    clone = remote.clone(tmp_path / "narrow", *options.split())
    assert git_state(clone.folder)["pushed"] is True
    clone.git("switch", "-c", "feature")
    made = clone.commit({"e.py": "e"})
    clone.git("push", "origin", "feature")
    clone.git("fetch", "origin", earlier, repo.base)
    for commit in (made, earlier, repo.base):
        clone.git("switch", "--detach", commit)
        assert git_state(clone.folder)["pushed"] is not False
        assert label(clone, commit, "feature", False) in ("pushed", "unknown")
        assert Clone(clone.folder).standing(commit).label in ("pushed", "merged", "unknown")
    clone.commit({"f.py": "f"})
    assert git_state(clone.folder)["pushed"] is None


def gone(repo, *paths, folder=""):
    found = check_paths(Clone(repo.folder / folder), paths)
    assert check_paths(Clone(repo.folder / folder), paths, git_state(repo.folder)) == found
    return found


def files(*names):
    return {name: f"This is {name}.\n" * 20 for name in names}


def test_a_file_that_is_only_no_longer_tracked_is_not_gone(repo):
    repo.commit(files("old/local.json", "etc/local.json"))
    repo.git("rm", "old/local.json")
    repo.commit({})
    repo.git("rm", "--cached", "etc/local.json")
    (repo.folder / ".gitignore").write_text("local.json\n")
    assert gone(repo, "local.json") == {}


def test_deleted_and_moved_files(repo):
    repo.commit(files("src/old.py", "src/dead.py", "src/doomed.py", "src/back.py", "src/é b.py"))
    repo.git("mv", "src/old.py", "src/middle.py")
    repo.git("mv", "src/doomed.py", "src/brief.py")
    repo.git("rm", "src/dead.py", "src/back.py")
    repo.commit({})
    repo.git("mv", "src/middle.py", "src/late.py")
    repo.git("rm", "src/brief.py")
    repo.commit(files("src/back.py"))
    repo.git("mv", "src/late.py", "src/staged.py")
    (repo.folder / "src/é b.py").unlink()
    expected = {
        "src/old.py": "src/staged.py",
        "old.py": "src/staged.py",
        "./src/late.py": "src/staged.py",
        f"{repo.folder}/src/dead.py": None,
        "src/doomed.py": None,
        "src/é b.py": None,
    }
    still = ("a.py", "back.py", "src/back.py", "src/", "never.py", "lib/old.py")
    before = snapshot(repo.folder)
    assert gone(repo, *expected, *still) == expected
    assert gone(repo, *expected, *still, folder="src") == expected
    assert snapshot(repo.folder) == before


def test_deleted_and_moved_folders(repo):
    repo.commit(files("docs/a.md", "docs/deep/b.md", "x/split/c", "x/split/d", "x/dead/e"))
    repo.git("mv", "docs", "manual")
    repo.git("mv", "x/split/c", "c")
    repo.git("mv", "x/split/d", "manual/d")
    shutil.rmtree(repo.folder / "x")
    repo.commit({})
    repo.git("mv", "manual", "guide")
    expected = {"docs/": "guide", "docs/deep": "guide/deep", "x/split/": None, "dead/": None}
    assert gone(repo, *expected, "deep/", "doc") == expected


def test_what_is_still_there_in_some_way_is_not_gone(repo):
    repo.commit(files("x/twin.py", "y/twin.py", "x/local.env", "x/loose.py", "z/sparse.py"))
    repo.git("rm", "x/twin.py", "z/sparse.py")
    repo.git("rm", "--cached", "x/local.env")
    repo.commit({".gitignore": "*.env"})
    repo.commit(files("z/sparse.py"))
    repo.git("sparse-checkout", "set", "x", "y")
    (repo.folder / "x/loose.py").rename(repo.folder / "y/loose.py")
    names = ("twin.py", "x/twin.py", "local.env", "loose.py", "z/sparse.py")
    assert gone(repo, *names) == {"x/twin.py": None}


def test_only_this_branchs_history_counts(repo):
    repo.commit(files("b.py"))
    repo.git("rm", "b.py")
    repo.commit({})
    repo.git("switch", "main")
    assert gone(repo, "b.py") == {}


def test_a_name_is_never_an_option_or_a_pattern(repo):
    repo.commit(files("src/b.py", "--all", "[id].py", "D"))
    repo.git("rm", "--", "src/b.py", "--all", ":(literal)[id].py", "D")
    repo.commit({})
    odd = ("*.py", "src/*", ":(glob)**", ":!a.py", "--output=x", "", "..", "/", "\0", "x" * 5000)
    assert gone(repo, *odd, "--all", "[id].py", "D") == {"--all": None, "[id].py": None, "D": None}


def test_nothing_is_said_without_a_repository_or_time(repo, tmp_path):
    cited = [Cited("1" * 40, "topic", True), Cited("1234567", "topic", True)]
    for clone in (Clone(tmp_path), Clone(repo.folder, deadline=time.monotonic())):
        assert check_commits(clone, cited) == check_paths(clone, ["b.py"]) == {}


@pytest.fixture
def wrap_git(tmp_path, monkeypatch):
    def wrap(line):
        script = tmp_path / "bin/git"
        script.parent.mkdir()
        script.write_text(f'#!/bin/sh\n{line}\nexec {shutil.which("git")} "$@"\n')
        script.chmod(0o755)
        monkeypatch.setenv("PATH", str(script.parent), prepend=os.pathsep)

    return wrap


@pytest.mark.parametrize("fault", ["exit 128", "sleep 600 & echo $! > $PID_FILE; wait"])
def test_a_check_that_fails_or_hangs_is_absent(repo, tmp_path, monkeypatch, wrap_git, fault):
    squashed = Cited(repo.commit({"b.py": "b"}), "topic", True)
    land(repo, "squash")
    quick = [Cited("1" * 40, "topic", True), Cited(repo.base, "main", True)]
    monkeypatch.setenv("PID_FILE", str(pid_file := tmp_path / "pid"))
    wrap_git(f'case "$*" in *diff-tree*) {fault};; esac')
    found = check_commits(Clone(repo.folder, deadline=time.monotonic() + 3), [squashed, *quick])
    assert [standing.label for standing in found.values()] == ["missing", "pushed"]
    if "sleep" in fault:
        left = [p for p in psutil.process_iter() if p.pid == int(pid_file.read_text())]
        assert all(p.status() == "zombie" for p in psutil.wait_procs(left, timeout=1)[1])


def test_the_usual_case_takes_few_calls(repo, tmp_path, wrap_git):
    paths = [f"src/{number}.py" for number in range(12)]
    cited = Cited(repo.commit(files(*paths)), "topic", True)
    repo.git("push", "origin", "topic")
    advance_main(repo, {"b.py": "b"})
    wrap_git(f"echo >> {tmp_path / 'calls'}")
    found = check_commits(Clone(repo.folder), [cited]), check_paths(Clone(repo.folder), paths)
    assert found == ({cited: ("pushed", "on origin/topic")}, {})
    assert len((tmp_path / "calls").read_text()) <= 7
