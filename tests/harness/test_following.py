"""A transcript is read from where the last reader left off, and a long one from its end."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from heyaira.continuity.text import timestamp
from heyaira.harness.hooks.catching_up import CatchUp
from heyaira.harness.thread_files import Thread
from heyaira.harness.transcripts import reading
from heyaira.harness.transcripts.following import Follower
from heyaira.harness.transcripts.reading import read_transcript
from heyaira.journal.connection import save_connection
from tests.harness.rows import FAILING, Claude, Codex, encoded, outcomes, own_words, records_of
from tests.harness.test_steps import CLAUDE_CHECKS, CODEX_CHECKS
from tests.journal.support import new_repository

both = pytest.mark.parametrize("harness", ["codex", "claude"])
QUEUE = [
    Claude.queue("enqueue", content="Use tabs."),
    Claude.say("Reading."),
    Claude.queue("remove"),
]
THREADS = {
    **{
        f"claude {form}": [Claude.prompt("Price it."), Claude.say("Reading."), *rows, *QUEUE]
        for form, rows in CLAUDE_CHECKS.items()
    },
    **{
        f"codex {form}": [
            Codex.opening(),
            *Codex.turn("Price it."),
            Codex.say("Reading."),
            *rows,
            Codex.say("Reading."),
            *Codex.turn("Use tabs."),
            Codex.event("thread_rolled_back", num_turns=1),
        ]
        for form, rows in CODEX_CHECKS.items()
    },
}


def standing(records):
    undone = {name for record in records for name in record.get("undone", [])}
    return {r["id"]: r for r in records if r["kind"] != "rewind" and r["id"] not in undone}


@pytest.mark.parametrize("name", THREADS)
def test_a_new_reader_at_every_row_misses_nothing_and_saves_no_text(tmp_path, name):
    path, bookmark, records = tmp_path / "thread.jsonl", None, []
    for length in range(1, len(THREADS[name]) + 1):
        path.write_bytes(encoded(THREADS[name][:length]))
        follower = Follower(name.split()[0], "thread-a", path, bookmark)
        records += [record for part in follower.news() for record in part.records]
        saved = json.dumps(follower.bookmark())
        assert not re.search("Price|Reading|tabs|pytest|FAILED", saved.replace(str(path), ""))
        bookmark = json.loads(saved)
    assert standing(records) == standing(read_transcript(path).records)


def test_a_file_that_is_rewritten_is_read_again(tmp_path):
    path = tmp_path / "thread.jsonl"
    path.write_bytes(encoded([Claude.prompt("First.")]))
    follower = Follower("claude", "thread-a", path)
    list(follower.news())
    path.write_bytes(encoded([Claude.prompt("Other."), Claude.prompt("Second.")]))
    for reader in (Follower("claude", "thread-a", path, follower.bookmark()), follower):
        assert [own_words(part.records) for part in reader.news()] == [["Other.", "Second."]]


def looks(harness, count, output="x"):
    for name in map("look-{}".format, range(count)):
        if harness == "claude":
            yield from (Claude.call(name, "Read", file_path="a.py"), Claude.result(name, output))
        else:
            yield from (Codex.call(name, "view_image", path="a.png"), Codex.output(name, output))


@pytest.fixture
def lines_read(monkeypatch):
    lines, parse = [], reading.json_object
    monkeypatch.setattr(reading, "json_object", lambda line: lines.append(1) or parse(line))
    return lines


@both
def test_a_small_turn_reads_no_more_for_all_that_came_before(place, harness, lines_read):
    thread = place.thread(harness)
    thread.prompt("First.")
    thread.write(*looks(harness, 1000))
    thread.answer("Done.")
    place.settle()
    thread.prompt("Second.", hook=False)
    catch_up = CatchUp(place.journal, Thread.of(place.journal, thread.session).state())
    assert not catch_up.store_latest(None)
    catch_up.store_all(None)
    assert len(lines_read) <= 3
    records = records_of(place.journal, thread.session)
    assert own_words(records) == ["First.", "Second."] and len(outcomes(records)) == 1000


@both
def test_of_a_long_unread_transcript_the_last_request_and_steps_come_first(
    place, harness, lines_read
):
    thread = place.thread(harness)
    thread.start()
    place.kill_workers()
    thread.prompt("Price the menu.", hook=False)
    thread.write(*looks(harness, 2000, "x" * 5000))
    thread.write(*(CLAUDE_CHECKS if harness == "claude" else CODEX_CHECKS)["at once"])
    thread.kill()
    state = Thread.of(place.journal, thread.session).state()
    assert CatchUp(place.journal, state).store_latest(None)
    assert len(lines_read) < 1000
    records = records_of(place.journal, thread.session)
    assert own_words(records) == ["Price the menu."]
    assert records[-1]["lines"][0] in FAILING

    assert "Price the menu." in place.thread("claude").start()
    place.settle()
    records = records_of(place.journal, thread.session)
    assert own_words(records) == ["Price the menu."] and len(outcomes(records)) == 2001


def test_the_end_of_a_long_turn_in_another_repository_is_not_captured(place, tmp_path):
    thread = place.thread()
    thread.prompt("Public.")
    thread.answer("Done.")
    place.settle()
    thread.folder = new_repository(tmp_path / "elsewhere")
    thread.prompt("Private.")
    thread.write(*looks("codex", 300))
    place.thread().start()
    place.settle()
    assert len(records_of(place.journal, thread.session)) == 2


def test_after_capture_was_off_the_place_and_not_the_clock_tells_what_is_kept(place, client):
    def say(text, hours):
        at = timestamp(datetime.now(UTC) + timedelta(hours=hours))
        with thread.transcript.open("ab") as file:
            file.write(encoded([Codex.say(text) | {"timestamp": at}]))

    save_connection(place.journal, client, capture=False)
    thread = place.thread()
    thread.prompt("Off the record.")
    say("Dated tomorrow.", 24)
    save_connection(place.journal, client)
    thread.prompt("On the record.")
    say("Dated yesterday.", -24)
    thread.answer("Done.")
    place.settle()
    texts = [record["text"] for record in records_of(place.journal, thread.session)]
    assert texts == ["On the record.", "Dated yesterday.", "Done."]
