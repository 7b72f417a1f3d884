import itertools

import pytest

from heyaira.journal.place import Journal


@pytest.fixture
def new_journal(home, tmp_path):
    numbers = itertools.count()

    def make():
        folder = tmp_path / f"folder é {next(numbers)}"
        folder.mkdir()
        return Journal(folder)

    return make


@pytest.fixture
def journal(new_journal):
    return new_journal()
