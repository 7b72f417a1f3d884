from datetime import UTC, datetime, timedelta, timezone

from heyaira.continuity import ids
from heyaira.continuity.text import age, printable, timestamp


def test_stored_text_cannot_drive_a_terminal():
    assert printable("a\x1b[2J\rb\r\n\tc\u202e\x9b") == "a\ufffd[2J\ufffdb\n\tc\ufffd\ufffd"


def test_times_are_utc_and_ages_have_one_unit():
    local = datetime(2026, 1, 1, 1, 0, tzinfo=timezone(timedelta(hours=2)))
    assert timestamp(local) == "2025-12-31T23:00:00.000Z"
    now = datetime.now(UTC)
    ages = [age(now - timedelta(seconds=s), now) for s in (-5, 59, 60, 7200, 90_000, 4e7)]
    assert ages == ["0s", "59s", "1m", "2h", "1d", "1y"]


def test_an_id_is_read_however_it_was_typed_but_not_as_another_kind():
    for typed in ("T-12", " t-12\n", "T12", "#12", "12", "T‑012"):
        assert ids.parse_number(ids.TASK, typed) == 12
    for typed in ("M-12", "T-", "T-1.5", "T-" + "9" * 10, "T-١٢"):
        assert ids.parse_number(ids.TASK, typed) is None
