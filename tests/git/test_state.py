import os
import subprocess

import pytest

from heyaira.continuity.errors import HeyAiraError
from heyaira.git import state as module
from heyaira.git.state import git, git_state


def run(folder, *args, check=True):
    identity = ("-c", "user.name=owner", "-c", "user.email=owner@example.com")
    done = subprocess.run(
        ["git", *identity, *args], cwd=folder, check=check, capture_output=True, text=True
    )
    return done.stdout.strip()


def commit(folder, name="a.txt", text="a"):
    (folder / name).write_text(text)
    run(folder, "add", ".")
    run(folder, "commit", "-m", name)
    return run(folder, "rev-parse", "HEAD")


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    folder = tmp_path.resolve() / "my café "
    folder.mkdir()
    run(folder, "init", "-b", "main")
    return folder


def test_no_state_outside_a_work_tree(repo, tmp_path):
    assert git_state(tmp_path) is None
    assert git_state(tmp_path / "missing") is None
    assert git_state(repo / ".git") is None


def test_before_the_first_commit(repo):
    (repo / "src").mkdir()
    (repo / "src/new.py").touch()
    assert git_state(repo / "src") == {
        "work_tree": str(repo),
        "repository": None,
        "branch": "main",
        "commit": None,
        "pushed": False,
        "dirty_paths": ["src/new.py"],
        "dirty_total": 1,
    }


def test_pushed_means_on_any_remote_branch(repo, tmp_path):
    first = commit(repo)
    assert git_state(repo)["pushed"] is None  # nowhere to push
    run(tmp_path, "init", "--bare", "remote.git")
    run(repo, "remote", "add", "origin", str(tmp_path / "remote.git"))
    run(repo, "push", "origin", "main:other")
    assert git_state(repo)["pushed"]
    commit(repo, "b.txt")
    assert git_state(repo)["pushed"] is False
    run(repo, "checkout", first)
    state = git_state(repo)
    assert (state["branch"], state["commit"], state["pushed"]) == (None, first, True)
    assert state["repository"] is None


def test_a_linked_work_tree_has_its_own_state(repo, monkeypatch):
    commit(repo)
    linked = repo.parent / "linked"
    run(repo, "worktree", "add", "-b", "feature/x", str(linked))
    (repo / "a.txt").write_text("changed")
    monkeypatch.setenv("GIT_DIR", str(repo / ".git"))
    state = git_state(linked)
    assert (state["work_tree"], state["branch"]) == (str(linked), "feature/x")
    assert state["dirty_paths"] == []


def test_renames_conflicts_and_odd_names(repo):
    commit(repo, "old name.txt")
    run(repo, "checkout", "-b", "other")
    commit(repo, "both sides.txt", "theirs")
    run(repo, "checkout", "main")
    commit(repo, "both sides.txt", "ours")
    run(repo, "merge", "other", check=False)
    run(repo, "mv", "old name.txt", "new name.txt")
    odd = ["# branch.oid x", "two\nlines", '"quoted"', "--option", "连接.py"]
    for name in odd:
        (repo / name).touch()
    expected = [*odd, "old name.txt", "new name.txt", "both sides.txt"]
    assert sorted(git_state(repo)["dirty_paths"]) == sorted(expected)


def test_many_dirty_paths_are_counted(repo):
    for n in range(60):
        (repo / str(n)).touch()
    state = git_state(repo)
    assert (len(state["dirty_paths"]), state["dirty_total"]) == (50, 60)


def test_the_remote_is_origin_without_credentials(repo):
    run(repo, "remote", "add", "fork", "git@example.com:teammate/shop.git")
    assert git_state(repo)["repository"] == "example.com/teammate/shop"
    run(repo, "remote", "add", "origin", "https://owner:hunter2@example.com/owner/shop.git")
    assert git_state(repo)["repository"] == "example.com/owner/shop"
    assert "hunter2" not in str(git_state(repo))


def test_reading_does_not_refresh_the_index(repo):
    commit(repo)
    os.utime(repo / "a.txt", (1, 1))
    index = (repo / ".git/index").read_bytes()
    assert git_state(repo)["dirty_paths"] == []
    assert (repo / ".git/index").read_bytes() == index


def test_a_missing_or_slow_git_gives_no_state(repo, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(repo))
        assert git_state(repo) is None
    (repo / "git").write_text("#!/bin/sh\nexec sleep 5\n")
    (repo / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(repo), prepend=os.pathsep)
    monkeypatch.setattr(module, "TIME_LIMIT_SECONDS", 0.05)
    assert git_state(repo) is None
    with pytest.raises(HeyAiraError, match="git status"):
        git(repo, "status")
