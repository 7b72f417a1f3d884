import json
import sqlite3
import threading
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.text import compact_json
from heyaira.harness import lifecycle
from heyaira.journal import spool
from heyaira.journal.access import use
from heyaira.journal.history import read_messages
from heyaira.journal.recovery.expand import expand
from heyaira.journal.storage import Entry
from heyaira.journal.upkeep.backups import backup
from heyaira.journal.upkeep.forget import forget
from heyaira.journal.upkeep.recover import recover
from heyaira.journal.writing import append_message, begin_run, end_run, write
from tests.journal.support import database_away, message, say, sql, texts


def entry(record):
    return {"record": record, "work_tree": "/w", "destination": "", "held": True}


def line(record):
    return compact_json({"format": 1, **entry(record)}).encode()


def spool_file(journal):
    return journal.folder / "spool" / "a.jsonl"


def test_a_locked_database_spools_and_can_still_be_read(journal):
    say(journal, "first")
    with closing(sqlite3.connect(journal.database)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert append_message(journal, "a", "user", "second")["result"] == "spooled"
        assert texts(journal) == ["first"]
        assert spool_file(journal).exists()
    say(journal, "third")
    assert [text for (text,) in sql(journal, "SELECT text FROM messages")] == [
        "first",
        "second",
        "third",
    ]


def test_a_whole_run_arrives_once_however_often_it_is_replayed(journal):
    with database_away(journal):
        begin_run(journal, "a", "codex")
        for key in (None, None, "k", "k"):
            say(journal, "yes", idempotency_key=key)
        end_run(journal, "a", "failed")
    lines = spool_file(journal).read_bytes().splitlines()
    # The run comes last here, and is imported first all the same.
    content = b"\n".join(lines[1:] + lines[:1])
    for stored in (5, 0, 0):
        spool_file(journal).write_bytes(content)
        assert recover(journal)["stored"] == stored
    assert [(m["text"], m["agent"]) for m in read_messages(journal, "a")] == [("yes", "codex")] * 3
    assert sql(journal, "SELECT status FROM runs") == [("failed",)]
    assert len(spool.processed_files(journal)) == 3
    assert not spool.waiting_files(journal)


def test_a_bad_first_line_and_a_torn_last_one_are_kept_and_reported(journal):
    content = b"\n".join(
        [b"\xff not json", *map(line, map(message, "xy")), line(message("z"))[:70]]
    )
    journal.make_folder("spool")
    spool_file(journal).write_bytes(content)
    assert texts(journal) == ["x", "y"]  # any command imports, and these messages have no run
    assert "2 bad" in journal.notes[0]
    report = recover(journal)
    assert (report["stored"], report["bad"], report["files"][0]["bad_lines"]) == (2, 2, [1, 4])
    assert (journal.folder / report["files"][0]["file"]).read_bytes() == content
    assert recover(journal)["files"] == []


def test_a_torn_line_does_not_swallow_the_next(journal):
    with database_away(journal):
        say(journal, "torn")
        spool_file(journal).write_bytes(spool_file(journal).read_bytes()[:-20])
        say(journal, "whole")
    assert texts(journal) == ["whole"]


def test_lines_appended_during_imports_are_not_lost(journal):
    def append_many():
        for number in range(150):
            spool.append(journal, "a", [Entry(**entry(message(str(number))))])

    writer = threading.Thread(target=append_many)
    writer.start()
    while writer.is_alive():
        recover(journal)
    assert sorted(map(int, texts(journal))) == list(range(150))


@pytest.mark.parametrize("session", ["../../out", "/etc/x", "..", "a\0b", "é" * 500, "-a b\n", "."])
def test_a_session_is_never_a_path(journal, tmp_path, session):
    with database_away(journal):
        say(journal, "text", session)
    assert [p.parent for p in tmp_path.rglob("*.jsonl")] == [journal.folder / "spool"]
    assert texts(journal, session) == ["text"]


def test_when_the_spool_fails_too_the_caller_is_told(journal):
    with database_away(journal):
        (journal.folder / "spool").write_text("in the way")
        with pytest.raises(HeyAiraError, match="NOT SAVED"):
            say(journal, "text")


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner),
    max_leaves=4,
)


@given(
    st.lists(st.text() | st.binary().map(lambda junk: junk.replace(b"\n", b""))),
    st.sampled_from([b"\n", b"\r\n", b"\n\n"]),
    st.sampled_from([b"", b"\xef\xbb\xbf"]),
    st.integers(1, 150),
)
def test_the_reader_finds_every_good_line_among_any_others(parts, ending, mark, torn_at):
    lines = [line(message(part)) if isinstance(part, str) else b"?" + part for part in parts]
    content = mark + ending.join([*lines, line(message("torn"))[:torn_at]])
    entries, bad_lines = spool.read_entries(content)
    good = [part.replace("\0", "\ufffd") for part in parts if isinstance(part, str)]
    assert [one.record["text"] for one in entries] == good
    assert len(bad_lines) == len(parts) - len(good) + 1


@given(st.sampled_from([*message(""), "run", "format", *entry(None)]), _JSON)
def test_a_line_with_any_value_in_any_field_is_stored_or_counted_as_bad(journal, field, value):
    whole = {"format": 1, **entry(message("text"))}
    (whole if field in whole else whole["record"])[field] = value
    journal.make_folder("spool")
    spool_file(journal).write_text(json.dumps(whole))
    (file,) = recover(journal)["files"]
    assert file["stored"] + file["duplicate"] + file["conflicting"] + file["bad"] == 1


def test_a_destroyed_database_is_set_aside_and_its_backup_and_spool_return(journal):
    say(journal, "backed up")
    private = message("private")
    write(journal, [private])
    backup(journal)
    with database_away(journal):
        say(journal, "once spooled")
    forget(journal, private["id"])
    junk = b"no database at all " * 500
    journal.database.write_bytes(junk)
    say(journal, "said meanwhile")
    assert journal.database.read_bytes() == junk
    assert texts(journal) == ["backed up", "once spooled", "said meanwhile"]
    assert write(journal, [private])[0]["result"] == "forgotten"
    assert recover(journal)["set_aside"][0]["messages_saved"] == 2
    journal.database.write_bytes(junk * 2)
    recover(journal)
    aside = sorted(journal.folder.glob("corrupt/*/journal.db"))
    assert [path.read_bytes() for path in aside] == [junk, junk * 2]


@pytest.mark.parametrize("damage", ["a page", "the end"])
def test_what_a_damaged_database_still_holds_is_saved(journal, damage):
    write(journal, [message(f"number {n} " + "filler " * 50) for n in range(400)])
    content = journal.database.read_bytes()
    page = content.index(b"number 380 ") // 4096 * 4096
    rest = content[page + 4096 :] if damage == "a page" else b""
    journal.database.write_bytes(content[:page] + b"\xff" * 4096 + rest)
    assert recover(journal)["set_aside"]
    assert (385 if rest else 365) <= len(texts(journal)) < 400
    say(journal, "afterwards")
    assert expand(journal, query="afterwards")["items"][0]["text"] == "afterwards"
    assert sql(journal, "PRAGMA foreign_key_check") == []


@pytest.mark.parametrize("length", [16, 100, 4096])
def test_a_database_whose_start_is_overwritten_loses_nothing(journal, length):
    write(journal, [message(str(number)) for number in range(200)])
    with journal.database.open("r+b") as file:
        file.write(b"x" * length)
    assert len(texts(journal)) == 200


def test_damage_inside_a_row_is_found_and_mended_from_the_backup(journal):
    say(journal, "backed up")
    backup(journal)
    say(journal, "said later")
    content = journal.database.read_bytes()
    journal.database.write_bytes(
        content.replace(b"d up", b"\xff\0up").replace(b"later", b"lat\xffr")
    )
    assert texts(journal) == ["backed up", "said lat\ufffdr"]
    assert recover(journal)["set_aside"]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE messages SET at = 'no time'",
        "UPDATE runs SET last_message_at = 'no time'",
        "UPDATE checkpoints SET record = substr(record, 9)",
        "UPDATE checkpoints SET record = json_set(record, '$.at', 'no time')",
    ],
)
def test_a_stored_value_that_makes_no_sense_is_damage(journal, damage):
    say(journal, "Feed the okapi")
    lifecycle.finish_run(journal, "a")
    backup(journal)
    sql(journal, damage)
    assert "Feed the okapi" in str(lifecycle.probe(journal))
    assert "was corrupt" in journal.notes[0]


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda db: int("x"), ValueError),
        (lambda db: db.execute("SELECT ?", ()), sqlite3.ProgrammingError),
    ],
)
def test_a_mistake_in_the_code_is_not_taken_for_damage(journal, mistake, error):
    say(journal, "findable")
    expand(journal, query="findable")
    tries = []
    with pytest.raises(error):
        use(journal, lambda db: tries.append(db) or mistake(db))
    assert (len(tries), journal.index.exists()) == (1, True)


def test_a_damaged_index_is_only_rebuilt(journal):
    say(journal, "findable")
    journal.index.write_bytes(b"junk" * 2000)
    assert expand(journal, query="findable")["items"]
    assert not recover(journal)["set_aside"]


@pytest.mark.parametrize("content", [b"", b"\n"])
def test_an_emptied_database_is_not_taken_for_a_new_one(journal, content):
    say(journal, "backed up")
    backup(journal)
    journal.database.write_bytes(content)
    journal.database.with_name("journal.db-wal").write_bytes(b"its last words")
    say(journal, "said meanwhile")
    assert texts(journal) == ["backed up", "said meanwhile"]
    (log,) = journal.folder.glob("corrupt/*/journal.db-wal")
    assert log.read_bytes() == b"its last words"


def test_a_deleted_databases_index_does_not_answer_for_the_next(journal):
    say(journal, "okapi")
    assert expand(journal, query="okapi")["items"]
    journal.database.unlink()
    say(journal, "narwhal")
    assert not expand(journal, query="okapi")["items"]
    assert expand(journal, query="narwhal")["items"]


def test_a_database_that_is_writable_again_is_not_held_back_by_its_logs(journal):
    say(journal, "one")
    with closing(sqlite3.connect(journal.database)) as idle:
        idle.execute("SELECT * FROM runs").fetchall()  # keeps the logs in being
        say(journal, "two")
        logs = list(journal.folder.glob("journal.db-*"))
        for log in logs:
            log.chmod(0o400)
        say(journal, "three")
        assert [log.stat().st_mode & 0o777 for log in logs] == [0o600, 0o600]
    assert texts(journal) == ["one", "two", "three"]
