"""One real PostgreSQL and one real server for the whole run; each test makes its own project.

Set HEYAIRA_TEST_DATABASE_URL to use another PostgreSQL, as a role that may create databases.
"""

import os
import secrets
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
import pytest
from hypothesis import HealthCheck, settings
from psycopg.conninfo import make_conninfo

from heyaira.admin.embedded import EmbeddedDatabase
from smoke.rig.servers import HEYAIRA, Server, environment, stop_background
from tests.support import SECRET, Project

EXTERNAL = os.environ.get("HEYAIRA_TEST_DATABASE_URL")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has its own data folder, and sees none of the user's settings.

    Whatever the data folder has started in the background ends with the test.
    """
    for name in [name for name in os.environ if name.startswith("HEYAIRA_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HEYAIRA_HOME", str(tmp_path / "home"))
    yield tmp_path / "home"
    monkeypatch.undo()
    # A test may have named other data folders.
    used = (*tmp_path.glob("*/server"), *tmp_path.glob("*/resident"))
    for folder in {tmp_path / "home", *(each.parent for each in used)}:
        stop_background(folder)


@pytest.fixture(scope="session")
def postgres():
    """A connection string from which databases can be created."""
    if EXTERNAL:
        yield EXTERNAL
        return
    with tempfile.TemporaryDirectory(prefix="heyaira-tests-") as folder:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HEYAIRA_HOME", folder)
            database = EmbeddedDatabase()
        with database.running() as url:
            yield url


@contextmanager
def _database(postgres):
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(postgres, autocommit=True) as db:
        db.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8'")
    yield make_conninfo(postgres, dbname=name)
    with psycopg.connect(postgres, autocommit=True) as db:
        db.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def new_database(postgres):
    """Makes empty databases, and gives their connection strings."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(_database(postgres))


@pytest.fixture(scope="session")
def database_url(postgres):
    with _database(postgres) as url:
        yield url


@pytest.fixture(scope="session")
def server(database_url, tmp_path_factory):
    home = tmp_path_factory.mktemp("server") / "home"
    with Server(home, HEYAIRA_DATABASE_URL=database_url, HEYAIRA_SECRET=SECRET) as running:
        yield running


@pytest.fixture(scope="session")
def new_project(server, database_url):
    return lambda: Project(server.url, database_url)


@pytest.fixture
def project(new_project):
    return new_project()


@pytest.fixture
def client(project):
    """The project's owner, with the read and write scopes."""
    return project.client()


@pytest.fixture
def heyaira(home):
    """Runs the command as a process, outside the checkout. Keywords are environment variables."""

    def run(*arguments, input="", cwd=None, **variables):
        return subprocess.run(
            [*HEYAIRA, *map(str, arguments)],
            input=input,
            cwd=cwd or Path(home).parent,
            env=environment(home, **variables),
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run
