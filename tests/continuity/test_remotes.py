import pytest
from hypothesis import given
from hypothesis import strategies as st

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.remotes import parse_remote


@pytest.mark.parametrize(
    "pasted",
    [
        "https://github.com/acme/app",
        " https://www.github.com/Acme/App.git/\r\n",
        "<https://github.com/acme/app/tree/main/src?plain=1#L3>",
        "git@github.com:acme/app.git",
        "ssh://git@ssh.github.com:443/acme/app.git",
        "git+https://github.com/acme/app.git",
        "git://github.com/acme/app",
        "github.com/acme/app",
    ],
)
def test_every_form_has_the_same_key(pasted):
    assert parse_remote(pasted).key == "github.com/acme/app"


@pytest.mark.parametrize(
    ("pasted", "url"),
    [
        ("https://gitlab.com/a/b/c/-/issues/1", "https://gitlab.com/a/b/c"),
        ("http://git.example.org:3000/a/b.git", "http://git.example.org:3000/a/b"),
        ("git@example.org:/srv/git/app.git", "git@example.org:/srv/git/app"),
        ("git@example.org:1234/app.git", "git@example.org:1234/app"),
        ("ssh://git:hunter2@example.org:2222/a/b", "ssh://git@example.org:2222/a/b"),
        ("https://a@dev.azure.com/a/My%20Team/_git/b", "https://dev.azure.com/a/My%20Team/_git/b"),
    ],
)
def test_the_stored_url_can_still_be_cloned(pasted, url):
    assert parse_remote(pasted).url == url
    assert parse_remote(url).key == parse_remote(pasted).key


@pytest.mark.parametrize(
    "pasted",
    ["", "app", "acme/app", "/srv/app.git", "../app", "file:///srv/app", "https://github.com/acme"],
)
def test_what_is_no_remote_is_refused(pasted):
    with pytest.raises(HeyAiraError, match="url is not"):
        parse_remote(pasted)


@given(st.text("ab1:/@#?%.", max_size=12))
def test_no_password_is_kept(password):
    remote = parse_remote(f"https://someone:{password}@example.org/acme/app.git")
    assert remote.url == "https://example.org/acme/app"
