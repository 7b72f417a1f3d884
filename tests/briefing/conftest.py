import pytest

from tests.briefing.clones import Clone
from tests.git.repositories import ISOLATED, Repository


@pytest.fixture
def remote(tmp_path, monkeypatch):
    for name, value in ISOLATED.items():
        monkeypatch.setenv(name, value)
    remote = Repository(tmp_path / "remote")
    remote.git("config", "receive.denyCurrentBranch", "updateInstead")
    remote.commit({"upload.py": "upload\n", "retry.py": "retry\n", "README.md": "Read me.\n"})
    return remote


@pytest.fixture
def new_clone(tmp_path, remote, client):
    """Each has its own data folder, as on another machine."""
    clones = []

    def make(*git_options, client=client, **options):
        repository = remote.clone(tmp_path / f"clone-{len(clones)}", *git_options)
        clones.append(Clone(repository, tmp_path / f"home-{len(clones)}", client, **options))
        return clones[-1]

    yield make
    for clone in clones:
        for thread in clone.threads:
            thread.kill()
        clone.kill_workers()


@pytest.fixture
def here(new_clone):
    return new_clone()
