import pytest

from tests.auth.flow import Flow, browser


@pytest.fixture
def http():
    with browser() as client:
        yield client


@pytest.fixture
def flow(http, server, project):
    return Flow(http, server.origin, project)
