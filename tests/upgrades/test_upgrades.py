"""This version opens, whole, the files of each version that has a folder here. See make.py."""

import json
from pathlib import Path

import pytest

from heyaira import __version__
from heyaira.remote.client import Client
from smoke.rig.servers import Server
from tests.admin.sample import AWKWARD, after_the_skip, next_ids
from tests.support import SECRET, remember
from tests.upgrades.reading import TOKEN, command, read_journal, read_project

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))
each_version = pytest.mark.parametrize("fixtures", FOLDERS, ids=lambda folder: folder.name)


def expected(fixtures, part):
    return json.loads((fixtures / "expected.json").read_text())[part]


def known_part(shown, then):
    """What is shown now, less the keys that later versions have added."""
    if isinstance(shown, dict) and isinstance(then, dict):
        return {key: known_part(shown[key], then[key]) for key in then if key in shown}
    if isinstance(shown, list) and isinstance(then, list) and len(shown) == len(then):
        return list(map(known_part, shown, then))
    return shown


def test_this_version_has_saved_its_files():
    assert __version__ in [folder.name for folder in FOLDERS]


@each_version
@pytest.mark.parametrize("kind", ["backup", "export"])
def test_a_project_is_whole_and_goes_on(fixtures, kind, new_database, home):
    then, url = expected(fixtures, "project"), new_database()
    if kind == "backup":
        command("db", "restore", fixtures / "backup.dump", HEYAIRA_DATABASE_URL=url)
        token = TOKEN
    else:
        command("project", "import", fixtures / "export.jsonl", HEYAIRA_DATABASE_URL=url)
        name = then["project"][0]["name"]
        token = command("token", "create", name, "owner", HEYAIRA_DATABASE_URL=url).strip()
    with Server(home, HEYAIRA_DATABASE_URL=url, HEYAIRA_SECRET=SECRET) as server:
        owner = Client(server.url, token)
        assert known_part(read_project(owner, url), then) == then
        assert owner.call("context_probe")["tasks"][0]["next_step"] == "Round half to even."
        assert owner.call("memory_search", query="char")["entries"][0]["title"] == "Odd characters"
        assert remember(owner, "Odd characters", AWKWARD, request_id="m") == "M-4"
        assert next_ids(owner) == after_the_skip(url)


@each_version
def test_a_journal_and_its_spool_file_are_whole(fixtures, tmp_path):
    then, shown = expected(fixtures, "journal"), read_journal(fixtures, tmp_path / "shop")
    assert known_part(shown, then) == then
    texts = {item["text"] for item in shown["items"].values()}
    assert {AWKWARD, "Tidy the docs.", "Half to even."} <= texts
    assert "Said by mistake." not in texts
