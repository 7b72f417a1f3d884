import pytest

from heyaira.continuity.checkpoints.supplied import empty_summary
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.validation import validate
from tests.continuity.situations import GIT
from tests.journal.support import LONG_AGO, message

TOKEN = "ghp_" + "Ab3" * 12


def checkpoint(**more):
    said = dict.fromkeys(("id", "session", "agent", "machine"), "x")
    return {"kind": "checkpoint", "at": LONG_AGO, "summary": empty_summary(), **said, **more}


def test_a_record_is_cleaned_once_and_for_all():
    dirty = message(f"\0 {TOKEN}", f"s {TOKEN}", at="2020-01-01T02:00:00+02:00")
    clean = validate(dirty)
    assert (clean["text"], clean["at"]) == ("\ufffd [redacted github-token]", LONG_AGO)
    assert TOKEN not in str(clean)
    assert validate(clean) == clean


@pytest.mark.parametrize(
    ("record", "code", "named"),
    [
        ([], "invalid_input", "kind"),
        ({"kind": "run"}, "invalid_input", "kind"),
        (message("x", role="tool"), "invalid_input", "message.role"),
        (message("x", revision=True), "invalid_input", "message.revision"),
        (message("x", at="2020-01-01T00:00:00"), "invalid_input", "message.at"),
        (message("x", at="0001-01-01T00:00:00+05:00"), "invalid_input", "message.at"),
        (message("x", " "), "invalid_input", "message.session"),
        (message("x", "s" * 501), "too_large", "message.session"),
        (checkpoint(summary=empty_summary() | {"goals": [{}]}), "invalid_input", "goals[0].text"),
        (checkpoint(git={"work_tree": "/w"}), "invalid_input", "git.dirty_paths"),
        (checkpoint(git=GIT | {"pushed": "yes"}), "invalid_input", "git.pushed"),
        (message("x", mood="calm"), "invalid_input", "message.mood"),
        (message("x", **{TOKEN: 1}), "invalid_input", "message.[redacted github-token]"),
        (checkpoint(summary=empty_summary() | {"risks": []}), "invalid_input", "summary.risks"),
        ({"kind": "forget", "id": "m1", "scope": "all", "at": LONG_AGO}, "invalid_input", "scope"),
    ],
)
def test_a_bad_record_is_refused_by_the_name_of_its_field(record, code, named):
    with pytest.raises(HeyAiraError) as caught:
        validate(record)
    assert caught.value.code == code
    assert named in caught.value.message


def test_git_may_not_know_whether_a_commit_is_pushed():
    assert validate(checkpoint(git=GIT | {"pushed": None}))["git"]["pushed"] is None
