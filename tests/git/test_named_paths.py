import pytest

from heyaira.continuity.briefing.cited import named_paths


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("Keep it in src/a.py.", ["src/a.py"]),
        ("`config.toml`, not (a.py:12) or docs/; a.py again", ["config.toml", "a.py", "docs/"]),
        ("See [this](docs/é.md#top), tests/b.py::test_c", ["docs/é.md", "tests/b.py"]),
        ("The Makefile reads .env and `scripts`", ["Makefile", ".env", "scripts"]),
        ('"app/(shop)/[id].tsx" and 0001.sql', ["app/(shop)/[id].tsx", "0001.sql"]),
        ("In `my notes.md`", ["notes.md", "my notes.md"]),
        ("https://example.com/a.py, `file:///b.py` or git@example.com:team/c.git", []),
        ("Use 3.11, v1.2.3, `2.0.0-rc.1`, 1.2.x and 1/2 ... of it.", []),
    ],
)
def test_what_may_be_a_path(text, paths):
    assert named_paths(text) == paths
