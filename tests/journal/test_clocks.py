"""A client whose clock is fast, and is then corrected."""

from contextlib import contextmanager
from datetime import datetime, timedelta

import pytest

from heyaira.continuity import text
from heyaira.harness import lifecycle
from heyaira.journal.connection import load_connection, save_connection
from heyaira.journal.history import last_run, list_sessions
from heyaira.journal.sync import backlog, sync
from heyaira.journal.upkeep.backups import backup
from heyaira.journal.upkeep.forget import forget
from heyaira.journal.writing import begin_run, end_run, write
from tests.journal.support import LONG_AGO, files_holding, message, new_repository, say, step, texts
from tests.support import finish_work, new_task, start_work

DAY, TEN_MINUTES = timedelta(days=1), timedelta(minutes=10)


@contextmanager
def clock_fast_by(error):
    """This process's clock. The server has its own."""

    class Fast(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + error

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "datetime", Fast)
        yield


def on_server(client):
    return [i["text"] for i in client.call("context_expand")["items"] if i["kind"] == "message"]


def test_the_newest_request_is_the_last_and_its_run_the_latest(journal):
    with clock_fast_by(DAY):
        say(journal, "first")
        end_run(journal, "a")
    say(journal, "second")
    assert texts(journal) == ["first", "second"]
    assert last_run(journal, "a").status is None
    end_run(journal, "a", "failed")
    assert last_run(journal, "a").status == "failed"


def test_the_session_that_spoke_last_is_found(journal):
    say(journal, "hello", "before")
    with clock_fast_by(DAY):
        for session, words in (("one", "hello"), ("two", "hello"), ("one", "again")):
            begin_run(journal, session)
            say(journal, words, session)
    write(journal, [message("an import", "old", at=LONG_AGO)], imported=True)
    say(journal, "Add retries.", "after")
    order = [each["session"] for each in list_sessions(journal)]
    assert order == ["after", "one", "two", "before", "old"]
    assert lifecycle.probe(journal)["checkpoints"][0]["session"] == "after"


@pytest.mark.parametrize("forgotten", ["while fast", "while fast, synced later", "afterwards"])
def test_nothing_said_after_a_forget_is_dropped(journal, home, project, client, forgotten):
    save_connection(journal, client)
    with clock_fast_by(DAY):
        write(journal, [message("quokka"), step("grep quokka")])
        lifecycle.finish_run(journal, "a")
        sync(journal, client)
        backup(journal)
        if forgotten != "afterwards":
            forget(journal, "a")
        if forgotten == "while fast":
            sync(journal, client)
    if forgotten == "afterwards":
        forget(journal, "a")
    assert list_sessions(journal) == []
    say(journal, "okapi")
    lifecycle.finish_run(journal, "a")
    sync(journal, client)
    assert texts(journal) == on_server(client) == ["okapi"]
    assert "okapi" in str(client.call("context_probe")["checkpoints"])
    assert "quokka" not in str(project.stored())
    assert not files_holding(home, "quokka")
    backup(journal)
    journal.database.write_bytes(b"junk" * 2000)
    assert texts(journal) == ["okapi"]


def test_connecting_on_a_fast_clock_holds_back_only_history(journal, client):
    with clock_fast_by(DAY):
        save_connection(journal, client)
    say(journal, "live")
    write(journal, [message("history", "b", at=LONG_AGO)])
    assert backlog(journal)[:2] == (1, 1)
    assert load_connection(journal)["since"] < text.timestamp()


@pytest.mark.parametrize("error", [TEN_MINUTES, -TEN_MINUTES, DAY])
def test_a_checkpoint_is_dated_on_the_servers_clock(journal, project, client, error):
    with clock_fast_by(error):
        save_connection(journal, client)
        say(journal, "Feed the okapi")
        lifecycle.finish_run(journal, "a")
    with clock_fast_by(error + timedelta(minutes=3)):
        sync(journal, client)
    (row,) = project.sql(
        "SELECT now() - at AS age FROM checkpoints WHERE project_id = %s", project.id
    )
    assert round(row["age"] / timedelta(minutes=3)) == 1


def test_a_later_handoff_leads_and_a_corrected_clocks_checkpoint_replaces(journal, client):
    def leading():
        probe = client.call("context_probe", branch="main")
        return next(key for key in probe if key in ("tasks", "checkpoints"))

    new_repository(journal.work_tree)
    save_connection(journal, client)
    with clock_fast_by(TEN_MINUTES):
        say(journal, "Feed the okapi")
        lifecycle.finish_run(journal, "a")
        sync(journal, client)
    finish_work(client, start_work(client, new_task(client), "b"))
    assert leading() == "tasks"
    say(journal, "Now the narwhal")
    lifecycle.finish_run(journal, "a")
    sync(journal, client)
    assert leading() == "checkpoints"
    assert "narwhal" in str(client.call("context_probe")["checkpoints"])
