"""Journals and backups of the first schema."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from heyaira.continuity.checkpoints.supplied import parse_summary
from heyaira.journal import checkpoints
from heyaira.journal.access import use
from heyaira.journal.history import read_messages, required_run
from heyaira.journal.upkeep.forget import forget
from heyaira.journal.upkeep.recover import recover
from heyaira.journal.writing import write
from tests.journal.support import files_holding, items, say, sql, step, texts, thread

FIXTURE = Path(__file__).parents[1] / "upgrades" / "0.1.0" / "journal.db"
IN_ORDER = """SELECT text FROM branch_messages b JOIN messages USING (seq)
              WHERE branch = 'thread-a' ORDER BY b.at, b.seq"""


@pytest.fixture
def said(journal):
    """Gives the journal the old file, in which the last message to arrive is the oldest."""
    journal.make_folder()
    shutil.copyfile(FIXTURE, journal.database)
    sql(
        journal,
        """UPDATE branch_messages SET at = '2020-01-01T00:00:00.000Z'
           WHERE seq = (SELECT max(seq) FROM branch_messages WHERE branch = 'thread-a')""",
    )
    return [text for (text,) in sql(journal, IN_ORDER)]


def keep_as_backup(journal):
    backup = journal.make_folder("backups") / "journal-1.db"
    shutil.copyfile(journal.database, backup)
    return backup


def date_checkpoints(journal, are_current):
    ((state,),) = sql(
        journal,
        """SELECT count(*) || ' ' || max(event) FROM branch_messages JOIN messages USING (seq)
           WHERE branch = 'thread-a'""",
    )
    sql(journal, "UPDATE checkpoints SET history = ?", state if are_current else "1 1")


def current_checkpoint(journal):
    return use(journal, lambda db: checkpoints.current(db, required_run(db, "thread-a")))


def test_threads_keep_their_order_and_go_on(journal, said):
    write(journal, [step("next", "thread-a", position=0)])
    say(journal, "last", "thread-a")
    assert thread(journal, "thread-a") == [*said, "next", "last"]
    assert sql(journal, "PRAGMA foreign_key_check") == []


def test_a_transcript_puts_old_messages_in_their_places(journal, said):
    again = [
        message | {"revision": 0, "position": 100 - number}
        for number, message in enumerate(read_messages(journal, "thread-a"))
    ]
    write(journal, again)
    assert texts(journal, "thread-a") == said[::-1]


@pytest.mark.parametrize("was_current", [True, False])
def test_a_checkpoint_is_current_if_it_was(journal, said, was_current):
    date_checkpoints(journal, was_current)
    assert current_checkpoint(journal)["id"].startswith("c") is was_current


@pytest.mark.parametrize("was_current", [True, False])
@pytest.mark.parametrize("salvaged", [False, True])
def test_a_supplied_summary_stands_until_the_next_message(journal, said, was_current, salvaged):
    summary = parse_summary({"decisions": ["Use zebras"]}, [])
    supply = "UPDATE checkpoints SET supplied = 1, record = json_set(record, '$.summary', json(?))"
    sql(journal, supply, json.dumps(summary))
    date_checkpoints(journal, was_current)
    if salvaged:
        keep_as_backup(journal)
        journal.database.write_bytes(b"x" * 4096)
        assert recover(journal)["set_aside"]
    write(journal, [step("next", "thread-a")])
    assert (current_checkpoint(journal)["summary"] == summary) is was_current
    say(journal, "last", "thread-a")
    assert current_checkpoint(journal)["summary"] != summary


@pytest.mark.parametrize("upgraded", [False, True])
@pytest.mark.parametrize("length", [100, 4096, None])
def test_a_damaged_file_is_salvaged_with_its_order(journal, said, upgraded, length):
    if length is None:  # nothing is left of it
        keep_as_backup(journal)
    if upgraded:
        write(journal, [step("next", "thread-a")])
    with journal.database.open("r+b") as file:
        file.write(b"x" * (length or journal.database.stat().st_size))
    assert recover(journal)["set_aside"]
    assert thread(journal, "thread-a") == said + ["next"] * bool(upgraded and length)


def test_forgetting_a_prompt_takes_its_tool_events_from_the_journal_and_its_backup(journal, home):
    journal.make_folder()
    shutil.copyfile(FIXTURE, journal.database)
    with closing(sqlite3.connect(journal.database)) as db, db:
        (prompt,) = db.execute(
            """SELECT m.id FROM messages m, events e WHERE e.kind = 'tool.used' AND role = 'user'
                   AND m.session = e.session AND m.event < e.seq ORDER BY m.event DESC"""
        ).fetchone()
    keep_as_backup(journal)
    assert "tool.used" in items(journal, query="make test")[0]["text"]
    forget(journal, say(journal, "A later prompt", "thread-a"))
    assert len(files_holding(home, '"summary":"make test"')) == 2
    assert forget(journal, prompt)["may_remain_in"] == []
    assert not files_holding(home, '"summary":"make test"')
