from functools import partial

import pytest

from heyaira.journal.connection import save_connection
from heyaira.journal.place import Journal
from tests.harness.hooked import repository
from tests.harness.rows import imported
from tests.journal.support import new_repository


@pytest.fixture
def place(tmp_path, home, client):
    with repository(tmp_path / "café shop", home) as place:
        save_connection(place.journal, client)
        yield place


@pytest.fixture
def journal(tmp_path, home):
    return Journal(new_repository(tmp_path / "shop"))


@pytest.fixture
def stored(journal, tmp_path):
    """What the journal has of a thread once its rows are imported."""
    return partial(imported, journal, tmp_path / "thread.jsonl")
