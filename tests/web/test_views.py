import pytest

from heyaira.continuity.views import RECEIPTS_PATH, VIEW_PATHS
from heyaira.remote.client import Client, TokenRefused
from tests.support import new_task, start_work


@pytest.mark.parametrize("path", VIEW_PATHS)
def test_a_view_needs_a_token(client, path):
    with pytest.raises(TokenRefused):
        Client(client.url, "none").post(path, {})


def test_receipts_are_of_the_callers_project_alone(client, new_project):
    start_work(client, new_task(client))
    assert len(client.post(RECEIPTS_PATH, {})["claims"]) == 1
    assert new_project().client().post(RECEIPTS_PATH, {})["claims"] == []
