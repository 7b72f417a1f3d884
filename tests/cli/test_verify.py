import json

import pytest

from heyaira.continuity.errors import HeyAiraError
from heyaira.git.changed_paths import compare_paths
from heyaira.git.commits import Clone
from tests.git.repositories import Repository, snapshot
from tests.support import finish_work, new_task, start_work

LINES = "".join(f"line {number}\n" for number in range(12))


@pytest.fixture
def repo(tmp_path):
    remote, repo = Repository(tmp_path / "remote", "--bare"), Repository(tmp_path / "my café")
    repo.base = repo.commit({"a.txt": LINES})
    repo.git("remote", "add", "origin", remote.folder)
    repo.git("push", "origin", "main")
    return repo


@pytest.fixture
def verify(heyaira, client, repo):
    return lambda *arguments: heyaira(
        "verify", *arguments, cwd=repo.folder, HEYAIRA_URL=client.url, HEYAIRA_TOKEN=client.token
    )


def branch(repo, name, *changes):
    repo.git("switch", "-c", name, "main")
    commits = [repo.commit(files) for files in changes]
    repo.git("switch", "main")
    return commits


def squash(repo, name):
    repo.git("merge", "--squash", name)
    squashed = repo.commit({})
    repo.git("push", "origin", "main")
    return squashed


def label(repo, commit, *related):
    return Clone(repo.folder).standing(commit, related).label


def test_each_commit_gets_its_true_label_and_git_is_only_read(repo, client, verify):
    [unpushed] = branch(repo, "unpushed", {"b": "b"})
    [pushed] = branch(repo, "pushed", {"c": "c"})
    [merged] = branch(repo, "merged", {"d": "d"})
    edited = LINES.replace("line 5", "five")
    first, last = branch(repo, "squashed", {"a.txt": edited}, {"e": "e"})
    repo.git("push", "origin", "pushed")
    repo.git("merge", "--no-ff", "merged")
    repo.commit({"a.txt": "new\n" + LINES.replace("line 3", "three")})  # main moves on, close by
    squashed = squash(repo, "squashed")
    repo.commit({"a.txt": "rewritten since\n"})
    repo.git("push", "origin", "main")
    repo.git("branch", "-D", "squashed")
    expected = {
        "abcdef1234": "missing",
        unpushed: "local only",
        pushed[:7]: "pushed",
        merged: "merged",
        first: "squash-merged",
        last: "squash-merged",
    }
    task = new_task(client)
    for commit in expected:
        task = finish_work(client, start_work(client, task), result_commit=commit)["task"]
    before = snapshot(repo.folder)

    rows = json.loads(verify("--json").stdout)

    assert {row["commit"]: row["label"] for row in rows} == expected
    assert squashed[:12] in rows[0]["note"]
    plain = verify("t-1", "--strict")
    assert "squash-merged" in plain.stdout
    assert (plain.returncode, "1 of 6 receipts" in plain.stderr) == (1, True)
    assert snapshot(repo.folder) == before


def test_what_only_resembles_a_merge_is_not_one(repo):
    [indented] = branch(repo, "indented", {"x.py": "    go()\n"})
    branch(repo, "flat", {"x.py": "go()\n"})
    squash(repo, "flat")
    [empty] = branch(repo, "empty", {})
    branch(repo, "continued", {"y": "1"})
    squash(repo, "continued")
    repo.git("switch", "continued")
    after_squash = repo.commit({"y": "2"})
    repo.git("switch", "main")
    on_local_main = repo.commit({"z": "z"})
    for commit in (indented, empty, after_squash, on_local_main):
        assert label(repo, commit) == "local only"


def test_a_rebased_branch_is_merged(repo):
    commits = branch(repo, "topic", {"b": "b"}, {"c": "c"})
    repo.commit({"d": "d"})
    repo.git("cherry-pick", *commits)
    repo.git("push", "origin", "main")
    assert label(repo, commits[1]) == "rebase-merged"


def test_the_projects_default_branch_counts(repo):
    [commit] = branch(repo, "develop", {"b": "b"})
    repo.git("push", "origin", "develop")
    assert label(repo, commit) == "pushed"
    assert Clone(repo.folder, "develop").standing(commit).label == "merged"


def test_stored_text_is_never_an_option_or_a_name(repo, tmp_path):
    repo.git("branch", "deadbeef")
    blob = repo.git("rev-parse", "HEAD:a.txt")
    option = f"--output={tmp_path / 'written'}"
    for cited in ("deadbeef", "HEAD", f"{repo.base}^{{commit}}", option, blob, repo.base + "0"):
        assert Clone(repo.folder, option).standing(cited, [option]).label == "missing"
    assert not (tmp_path / "written").exists()


def test_paths_may_be_spelled_freely_and_merges_and_moves_need_no_mention(repo):
    repo.git("switch", "-c", "topic")
    repo.git("mv", "a.txt", "moved.txt")
    repo.commit({"src/é b.py": "1", "docs/x/y.md": "1", "c": "1"})
    repo.git("switch", "main")
    repo.commit({"theirs": "1"})
    repo.git("switch", "topic")
    repo.git("merge", "main")
    end, clone = repo.git("rev-parse", "HEAD"), Clone(repo.folder)
    listed = ["./src/e\u0301 b.py", "docs/", f"{repo.folder}/c", "moved.txt"]
    assert compare_paths(clone, listed, repo.base, end) == ([], [])
    assert compare_paths(clone, ["no", *listed[1:]], repo.base, end) == (["no"], ["src/é b.py"])
    assert compare_paths(clone, ["a.txt"], None, repo.base) == ([], [])


def test_a_long_list_of_paths_is_compared_whole(repo, client, verify):
    names = [f"generated/module_{number:04}.py" for number in range(700)]
    end = repo.commit(dict.fromkeys(names, "1"))
    started = start_work(client, new_task(client), start_commit=repo.base)
    finish_work(client, started, result_commit=end, changed_paths=[*names[:-1], "invented.py"])
    [row] = json.loads(verify("T-1", "--json").stdout)
    assert (row["not_changed"], row["not_listed"]) == (["invented.py"], names[-1:])


def test_receipts_with_nothing_to_check_here(repo, client, verify):
    repo.git("remote", "add", "hosted", "https://git.example/team/this")
    start_work(client, new_task(client))
    start_work(client, new_task(client), start_commit="1234567", repository="git.example/team/that")
    labels = [row["label"] for row in json.loads(verify("--json").stdout)]
    assert labels == ["other repository", "no commit"]


def test_receipts_past_one_page_are_each_checked_once(repo, client, verify):
    names = [f"{number:04}/{'x' * 190}" for number in range(5000)]
    for _ in range(5):
        finish_work(client, start_work(client, new_task(client)), changed_paths=names)
    assert client.post("/views/receipts", {})["more_available"]
    receipts = [row["receipt"] for row in json.loads(verify("--json").stdout)]
    assert receipts == ["R-5", "R-4", "R-3", "R-2", "R-1"]
    assert [row["receipt"] for row in json.loads(verify("t2", "--json").stdout)] == ["R-2"]
    assert "no task T-9" in verify("T-9").stderr


def test_a_server_without_the_view_is_said_to_be_older(client):
    with pytest.raises(HeyAiraError, match="older than this HeyAira"):
        client.post("/views/of-a-later-release", {})


def test_outside_a_repository(heyaira):
    assert "Git finds no repository" in heyaira("verify").stderr
