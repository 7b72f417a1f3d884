import sqlite3
import stat
from contextlib import closing

import pytest

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.limits import MESSAGE_BYTES
from heyaira.harness import lifecycle
from heyaira.journal import extras
from heyaira.journal.history import create_branch, read_messages
from heyaira.journal.place import Journal
from heyaira.journal.recovery.expand import expand
from heyaira.journal.upkeep.backups import backup
from heyaira.journal.writing import append_message, begin_run, end_run, write
from smoke.faults import journal_kills
from tests.journal.support import (
    database_away,
    files_holding,
    git,
    message,
    new_repository,
    say,
    sql,
    texts,
)

TOKEN = "ghp_" + "Ab3" * 12


def test_a_run_holds_its_messages_and_each_has_its_event(journal):
    run = begin_run(journal, "a", "codex")["id"]
    say(journal, "Do it")
    say(journal, "Half done", role="assistant", status="partial")
    end_run(journal, "a", "partial")
    assert [
        (m["run"], m["agent"], m["role"], m["status"]) for m in read_messages(journal, "a")
    ] == [
        (run, "codex", "user", "complete"),
        (run, "codex", "assistant", "partial"),
    ]
    assert [kind for (kind,) in sql(journal, "SELECT kind FROM events")] == [
        "run.started",
        "message.recorded",
        "message.recorded",
        "run.finished",
    ]
    assert sql(journal, "SELECT status FROM runs") == [("partial",)]
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        sql(journal, "UPDATE events SET kind = 'other'")


def test_a_message_is_not_stored_without_its_event(journal):
    say(journal, "first")
    sql(journal, "CREATE TRIGGER fail BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'no'); END")
    assert append_message(journal, "a", "user", "second")["result"] == "spooled"
    assert texts(journal) == ["first"]
    sql(journal, "DROP TRIGGER fail")
    assert texts(journal) == ["first", "second"]


def test_repeated_words_are_two_messages_unless_they_share_a_key(journal):
    for key in (None, None, "k", "k"):
        say(journal, "yes", idempotency_key=key)
    say(journal, "yes", "b", idempotency_key="k")
    assert (texts(journal), texts(journal, "b")) == (["yes"] * 3, ["yes"])
    with pytest.raises(HeyAiraError, match="other text"):
        say(journal, "no", idempotency_key="k")


def test_pending_becomes_complete_and_never_the_other_way(journal):
    for text, status in (("Wor", "pending"), ("Worked", "complete"), ("Wor", "pending")):
        say(journal, text, role="assistant", status=status, idempotency_key="k")
    assert [(m["text"], m["status"]) for m in read_messages(journal, "a")] == [
        ("Worked", "complete")
    ]


def test_a_fork_shares_its_parents_messages(journal):
    shared = message("shared")
    write(journal, [shared, shared | {"session": "fork"}, message("own", "fork")])
    assert (texts(journal), texts(journal, "fork")) == (["shared"], ["shared", "own"])
    assert sql(journal, "SELECT count(*) FROM messages") == [(2,)]


def test_the_size_limit_counts_bytes_and_refuses_the_whole_call(journal):
    with pytest.raises(HeyAiraError, match="2 MB"):
        write(journal, [message("fine"), message("é" * (MESSAGE_BYTES // 2 + 1))])
    say(journal, "x" * MESSAGE_BYTES)
    say(journal, "nul \0 half \ud800")
    assert [text[:12] for text in texts(journal)] == ["x" * 12, "nul \ufffd half \ufffd"]


def test_a_secret_in_any_field_reaches_no_file(journal, home):
    new_repository(journal.work_tree)
    git(journal.work_tree, "remote", "add", "origin", f"https://{TOKEN}@example.org/team/app.git")
    git(journal.work_tree, "switch", "--create", TOKEN)
    (journal.work_tree / TOKEN).write_text("made")
    session = f"thread {TOKEN}"
    with database_away(journal):
        begin_run(journal, session, agent=TOKEN, branch=TOKEN)
        say(journal, f"Spool this: {TOKEN}", session, idempotency_key=TOKEN)
    assert not files_holding(home, TOKEN)
    say(journal, f"Always use {TOKEN} to deploy", session)
    lifecycle.checkpoint(journal, session, summary={"goals": [TOKEN]}, receipt=TOKEN)
    create_branch(journal, f"copy {TOKEN}", session)
    extras.add_artifact(journal, session, journal.work_tree / TOKEN, {TOKEN: TOKEN})
    extras.save_native_state(journal, session, TOKEN, {"log": [f"line\n{TOKEN}"]})
    extras.acquire_lease(journal, TOKEN, TOKEN, 60)
    assert expand(journal, query=f"deploy {TOKEN}")["items"]
    backup(journal)
    for part in (TOKEN[:14], TOKEN[4:20].lower()):
        assert not files_holding(home, part)
        assert not [path for path in home.rglob("*") if part in path.name]
    assert texts(journal, session)[1] == "Always use [redacted github-token] to deploy"


def test_sessions_that_differ_only_in_a_secret_stay_apart(journal):
    say(journal, "one", TOKEN)
    say(journal, "two", TOKEN + "x")
    assert texts(journal, TOKEN) == ["one"]


@pytest.mark.parametrize("table", ["checkpoints", "native_states"])
def test_a_failing_later_write_leaves_the_message_stored(journal, table):
    say(journal, "Keep this")
    sql(
        journal, f"CREATE TRIGGER t BEFORE INSERT ON {table} BEGIN SELECT RAISE(ABORT, 'full'); END"
    )
    say(journal, "And this", role="assistant")
    finished = lifecycle.finish_run(journal, "a")
    if table == "checkpoints":
        assert finished["checkpoint"] is None
        assert "no checkpoint" in journal.notes[0]
    else:
        with pytest.raises(HeyAiraError, match="full"):
            extras.save_native_state(journal, "a", "codex", {"cursor": 1})
    assert texts(journal) == ["Keep this", "And this"]
    assert sql(journal, "SELECT status FROM runs") == [("complete",)]
    assert "Keep this" in str(lifecycle.probe(journal)["checkpoints"])


def test_every_file_is_private(journal, home):
    with database_away(journal):
        say(journal, "spooled")
    expand(journal, query="spooled")
    backup(journal)
    with closing(sqlite3.connect(journal.database)) as reader:
        reader.execute("SELECT * FROM runs").fetchall()  # keeps the WAL in being
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in home.rglob("*")}
    assert "journal.db-wal" in modes
    assert set(modes.values()) == {0o600, 0o700}


def test_work_trees_and_subfolders_share_a_journal_and_clones_do_not(tmp_path):
    main = tmp_path / "app é"
    main.mkdir()
    as_plain_folder = Journal(main).folder
    new_repository(main)
    git(main, "worktree", "add", tmp_path / "tree")
    git(tmp_path, "clone", main, tmp_path / "other" / "app é")
    (main / "src").mkdir()
    (tmp_path / "link").symlink_to(main)
    same = [main, main / "src", tmp_path / "tree", tmp_path / "link"]
    assert {Journal(folder).folder for folder in same} == {as_plain_folder}
    assert Journal(tmp_path / "tree").work_tree == tmp_path / "tree"
    assert Journal(tmp_path / "other" / "app é").folder != as_plain_folder


def test_a_newer_schema_is_left_alone(journal):
    say(journal, "first")
    sql(journal, "PRAGMA user_version = 99")
    assert append_message(journal, "a", "user", "second")["result"] == "spooled"
    with pytest.raises(HeyAiraError, match="newer HeyAira"):
        texts(journal)


def test_killed_writers_lose_and_double_nothing(tmp_path):
    result = journal_kills.run(tmp_path, writers=3, kills=12, seed=1)
    assert result["acknowledged"] > 0
    assert journal_kills.faults(result) == 0, result
