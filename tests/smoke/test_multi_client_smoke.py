import pytest

from smoke import multi_client_smoke
from tests.support import new_task, remember, start_work


def test_it_passes_in_a_busy_project_and_leaves_no_work_behind(project, client, monkeypatch):
    project.bind("https://github.com/acme/app")
    for number in range(15):
        remember(client, f"HeyAira smoke check {number}", "Not project work.")
        remember(client, f"Decision {number}", type="decision")
        start_work(client, new_task(client, f"Real work {number}"))
    before = client.call("task_list")
    monkeypatch.setenv("HEYAIRA_URL", project.url)
    monkeypatch.setenv("HEYAIRA_TOKEN", client.token)
    multi_client_smoke.main()
    multi_client_smoke.main()
    assert client.call("task_list") == before
    probe = client.call("context_probe", budget=20_000)
    assert probe["tasks"][0]["title"] == "Real work 14"
    assert [e["type"] for e in probe["memory"] if e["title"] == multi_client_smoke.TITLE] == [
        "note"
    ]


def test_it_fails_in_one_line(project, monkeypatch, capsys):
    monkeypatch.setenv("HEYAIRA_URL", project.url)
    for token, cause in [
        ("", "HEYAIRA_TOKEN is not"),
        ("hya_unknown", "refused the token"),
        (project.token("teammate", "viewer"), "viewer has no write access"),
    ]:
        monkeypatch.setenv("HEYAIRA_TOKEN", token)
        with pytest.raises(SystemExit, match="1"):
            multi_client_smoke.main()
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line
