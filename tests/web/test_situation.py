import pytest

from heyaira.continuity.errors import HeyAiraError
from heyaira.remote.client import Client, TokenRefused
from tests.support import new_task

PATH = "/journal/situation"


def test_it_gives_the_tokens_project_alone_and_nothing_without_a_token(client, new_project):
    new_task(client, "Ship the export")
    assert [one["task"]["title"] for one in client.post(PATH, {})["tasks"]] == ["Ship the export"]
    assert new_project().client().post(PATH, {})["tasks"] == []
    with pytest.raises(TokenRefused):
        Client(client.url, "hya_unknown").post(PATH, {})


@pytest.mark.parametrize(
    "body, named",
    [([], "object"), ({"tasks": 1}, "tasks"), ({"task": 2**40}, "task"), ({"branch": 7}, "branch")],
)
def test_a_wrong_question_is_refused_by_name(client, body, named):
    with pytest.raises(HeyAiraError, match=named) as error:
        client.post(PATH, body)
    assert error.value.code == "invalid_input"
