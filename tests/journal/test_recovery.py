import itertools
import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heyaira.continuity.budget.tokens import estimate_tokens
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.text import compact_json
from heyaira.harness import lifecycle
from heyaira.journal import extras
from heyaira.journal.checkpoints import write_checkpoint
from heyaira.journal.history import create_branch
from heyaira.journal.recovery.expand import expand
from heyaira.journal.recovery.probe import probe
from heyaira.journal.writing import begin_run, write
from tests.journal.support import (
    LONG_AGO,
    files_holding,
    git,
    items,
    message,
    new_repository,
    pages,
    say,
    sql,
    texts,
)

_TEXTS = st.lists(
    st.builds(
        lambda words, times: "pool " + words * times,
        st.sampled_from(["word ", "连接池", '"\\\n', "😀", "Never do that. "])
        | st.text(max_size=9),
        st.sampled_from([1, 10, 600]),
    ),
    min_size=1,
    max_size=14,
)
_BUDGETS = st.integers(300, 700) | st.integers(300, 20_000)


def fits(result, budget):
    return estimate_tokens(compact_json(result)) <= result["selected_tokens"] <= budget


def conversation(said, session="a"):
    roles = itertools.cycle(["user", "assistant"])
    return [message(f"{text} {n}", session, next(roles)) for n, text in enumerate(said)]


def test_a_killed_thread_is_recovered_with_the_state_of_git(journal):
    new_repository(journal.work_tree)
    say(journal, "Rename the pool module")
    lifecycle.finish_run(journal, "a")
    say(journal, "Now add retries to it")
    (journal.work_tree / "retry.py").touch()
    before = sql(journal, "SELECT count(*) FROM events")
    for session in ("fresh", None, "a"):
        (shown,) = lifecycle.probe(journal, session)["checkpoints"]
        assert "Now add retries to it" in str(shown["next_steps"])
        assert shown["commit"] == git(journal.work_tree, "rev-parse", "HEAD")
        assert shown["dirty_paths"] == ["retry.py"]
    assert "Rename the pool module" in expand(journal, item_id=shown["id"])["items"][0]["text"]
    assert sql(journal, "SELECT count(*) FROM events") == before


def test_each_thread_gets_its_own_work_and_a_fresh_one_its_git_branchs(journal):
    new_repository(journal.work_tree)
    for session in ("one", "two"):
        git(journal.work_tree, "switch", "--create", session)
        say(journal, f"Build feature {session}", session)
        lifecycle.finish_run(journal, session)

    def chosen(session=None):
        (shown,) = lifecycle.probe(journal, session)["checkpoints"]
        return shown["session"], shown["matched"], shown["branch"]

    assert chosen("one") == ("one", "session", "one")
    git(journal.work_tree, "switch", "one")
    assert chosen("fresh") == ("one", "branch", "one")
    git(journal.work_tree, "switch", "main")
    assert chosen() == ("two", "latest", "two")


def test_an_imported_thread_is_not_given_todays_date_or_git_state(journal):
    new_repository(journal.work_tree)
    write(journal, [message("An old request", at=LONG_AGO)], imported=True)
    assert write_checkpoint(journal, "a")["at"] == LONG_AGO
    assert "commit" not in lifecycle.probe(journal)["checkpoints"][0]


def test_a_standing_order_survives_500_messages(journal):
    said = ["Port the importer. Never touch the billing tables."]
    write(journal, conversation(said + [f"Look at step {n} of the port." for n in range(499)]))
    assert "Never touch the billing tables" in str(probe(journal, "a")["checkpoints"])


def test_a_supplied_summary_stands_until_more_is_said_and_stays_findable(journal):
    say(journal, "Tidy the cache")
    supplied = lifecycle.checkpoint(
        journal, "a", summary={"decisions": ["Use zebras"]}, receipt="R-3"
    )
    assert lifecycle.finish_run(journal, "a")["checkpoint"] == supplied["id"]
    for text in ("Next, the queue", "Then the logs"):
        say(journal, text)
        later = lifecycle.checkpoint(journal, "a")
    assert (later["receipt"], later["summary"]["decisions"]) == ("R-3", [])
    assert sql(journal, "SELECT id FROM checkpoints ORDER BY seq") == [
        (supplied["id"],),
        (later["id"],),
    ]
    assert [item["id"] for item in items(journal, query="zebra")] == [supplied["id"]]


def test_a_probes_cursor_leads_down_the_hierarchy(journal):
    write(journal, [message("elsewhere", "other", "assistant")])
    write(journal, conversation([f"Always do step {n} " + "well " * 30 for n in range(20)]))
    (report := journal.work_tree / "report.txt").write_text("contents")
    extras.add_artifact(journal, "a", report)
    found = items(journal, cursor=probe(journal, budget=300)["next_cursor"])
    kinds = [kind for kind, _ in itertools.groupby(item["kind"] for item in found)]
    assert kinds == ["checkpoint", "message", "artifact", "event", "message", "event"]
    own = items(journal, cursor=probe(journal, "a", budget=300)["next_cursor"])
    assert len(own) == len(found) - 2
    assert [item["kind"] for item in items(journal, query="report.txt")] == ["artifact"]


def test_an_answer_is_found_by_the_words_of_its_question(journal):
    say(journal, "Unrelated", "b")
    say(journal, "Which queue should we use?")
    say(journal, "Also unrelated", "b")
    say(journal, "NATS, for its size.", role="assistant")
    found = [item["text"] for item in items(journal, query="queue")]
    assert found == ["Which queue should we use?", "NATS, for its size."]


def test_other_forms_are_found_below_the_word_and_shown(journal):
    filler = "and much else besides " * 400
    said = [f"{filler}auth", f"{filler}Authentication keeps its configuration {filler}", "очередь"]
    for session, text in enumerate([*said, "an authentic cat category"]):
        say(journal, text, str(session))

    def found(query):
        return [item["text"] for item in items(journal, query=query)]

    assert "besides auth" in found("auth")[0] and len(found("auth")) == 3
    assert "its configuration" in found("config")[0]
    assert any("its configuration" in text for text in found("auth config"))
    assert found("очереди") == ["очередь"]
    assert any("besides auth" in text for text in found("authentication"))
    assert found("catalog") == []


def test_names_that_begin_with_a_word_do_not_crowd_out_its_forms(journal):
    say(journal, " ".join(f"repo_{a}{b}" for a in "bcdfg" for b in "fghjklmp"), "names")
    say(journal, "Repository", "other")
    for query in ("repo", "repo redis"):
        assert "Repository" in [item["text"] for item in items(journal, query=query)]


def test_its_session_does_not_lift_a_form_above_the_word(journal):
    for text in ["auth", *"vwxyz", "authentication"]:
        say(journal, text, "strong")
    say(journal, "auth " + "and much else besides " * 200, "weak")
    assert items(journal, query="auth")[-1]["text"] == "authentication"


def test_search_ranks_follows_revisions_and_keeps_to_a_session(journal):
    write(
        journal, conversation(["The weather is fine"] * 8 + ["Picked Postgres for its row locks"])
    )
    say(journal, "修复了连接池泄漏 in refreshToken", "b")
    say(journal, "draft giraffe", "b", "assistant", status="pending", idempotency_key="k")

    def first(query, session=None):
        return [item["text"] for item in expand(journal, session, query=query)["items"][:1]]

    assert first("why postgres rather than sqlite?") == ["Picked Postgres for its row locks 8"]
    assert first("连接池") == first("refresh token") == ["修复了连接池泄漏 in refreshToken"]
    assert first("postgres", "b") == first("'") == first("") == []
    say(journal, "final okapi", "b", "assistant", idempotency_key="k")
    assert (first("giraffe"), first("okapi")) == ([], ["final okapi"])


def test_a_search_keeps_its_place_while_scores_drift_and_messages_are_revised(journal):
    said = [message(f"{word} {n}", f"s{n}") for n, word in enumerate(["okapi", "tapir"] * 150)]
    write(journal, said)
    rounds = itertools.count(2)

    def drift():
        number = next(rounds)
        word = ["okapi", "tapir"][number % 2]
        write(journal, [message(f"{word} {number} {n}", "late") for n in range(40 * number)])
        write(journal, [one | {"revision": number} for one in said[::7]])
        expand(journal, query=word)

    found = items(journal, query="okapi tapir", between=drift, budget=3000)
    assert next(rounds) > 4
    assert sorted(item["id"] for item in found) == sorted(one["id"] for one in said)


def test_an_index_of_another_layout_is_replaced(journal):
    say(journal, "okapi")
    with closing(sqlite3.connect(journal.index)) as earlier:
        earlier.executescript(
            """PRAGMA journal_mode = WAL;
               CREATE TABLE postings (term TEXT, entries BLOB);
               INSERT INTO postings VALUES ('narwhal', x'00')"""
        )
    assert [item["text"] for item in items(journal, query="okapi")] == ["okapi"]
    assert not files_holding(journal.folder, "narwhal")


@pytest.mark.parametrize(
    "text", ["C++", "rm -rf", "src/a.py", '"a b" OR "c d"', "NEAR(x*", "очередь"]
)
def test_no_query_is_read_as_an_operator(journal, text):
    say(journal, "C and nothing else", "b")
    say(journal, text)
    assert items(journal, query=text)[0]["text"] == text


@settings(max_examples=30)
@given(_TEXTS, _BUDGETS, st.sampled_from([None, "pool"]), st.sampled_from([None, "a"]))
def test_pages_fit_and_show_each_message_once_despite_writes(
    new_journal, said, budget, query, session
):
    journal, thread = new_journal(), conversation(said)
    write(journal, [*thread, other := message("pool", "b", at=LONG_AGO)])
    assert fits(probe(journal, session, budget=budget), budget)
    walked = list(
        pages(journal, session, query=query, budget=budget, between=lambda: say(journal, "pool"))
    )
    assert all(fits(page, budget) and page["items"] for page in walked)
    seen = [item["id"] for page in walked for item in page["items"] if item["kind"] == "message"]
    expected = [one["id"] for one in reversed(thread)] + ([] if session else [other["id"]])
    assert sorted(seen) == sorted(expected) if query else seen == expected


@settings(max_examples=15)
@given(_TEXTS, _BUDGETS)
def test_an_item_is_read_whole_page_by_page(new_journal, said, budget):
    journal = new_journal()
    item_id = say(journal, "".join(said)[:4000])
    walked = list(pages(journal, item_id=item_id, budget=budget))
    assert all(fits(page, budget) for page in walked)
    assert ["".join(page["items"][0]["text"] for page in walked)] == texts(journal)


def test_the_longest_session_name_fits_the_smallest_budget(journal):
    session = "连" * 500
    write(journal, conversation(["hello"] * 3, session))
    assert fits(probe(journal, session, budget=300), 300)
    assert all(fits(page, 300) for page in pages(journal, session, budget=300))


def test_many_dirty_paths_leave_room_for_the_next_step_in_the_smallest_budget(journal):
    new_repository(journal.work_tree)
    for number in range(12):
        (journal.work_tree / f"src_module_file_{number}.py").touch()
    say(journal, "Add the export for invoices.", "0199a213-81c0-7800-8aa1-bbab2a035a53")
    for budget in range(300, 400, 20):
        (shown,) = lifecycle.probe(journal, budget=budget)["checkpoints"]
        assert "next_steps" in shown
    assert shown["dirty_total"] == 12
    (shown,) = lifecycle.probe(journal)["checkpoints"]
    assert (len(shown["dirty_paths"]), shown["work_tree"]) == (10, str(journal.work_tree))


def test_coverage_counts_only_what_is_on_the_page(journal):
    say(journal, "Work")
    lifecycle.checkpoint(
        journal, "a", summary={"decisions": [f"Choice {n} " * 9 for n in range(50)]}
    )
    for budget, complete in ((500, False), (20_000, True)):
        for result in (probe(journal, budget=budget), expand(journal, budget=budget)):
            counted = result["coverage"]["decisions"]
            on_page = sum(f"Choice {n} " in json.dumps(result) for n in range(50))
            assert counted["shown"] <= on_page
            assert (counted["shown"] == counted["total"] == 50) is complete


@given(st.data())
def test_a_cursor_that_was_changed_is_refused(journal, data):
    write(journal, conversation(["pool " * 40] * 9))
    cursor = expand(journal, budget=300, query=data.draw(st.sampled_from([None, "pool"])))[
        "next_cursor"
    ]
    at = data.draw(st.integers(0, len(cursor) - 1))
    changed = cursor[:at] + data.draw(st.characters().filter(cursor[at].__ne__)) + cursor[at + 1 :]
    with pytest.raises(HeyAiraError, match="cursor"):
        expand(journal, cursor=changed)


def test_a_cursor_belongs_to_its_journal_session_and_query(journal, new_journal):
    other = new_journal()
    for each in (journal, other):
        write(each, conversation(["pool " * 40] * 9))
    cursor = expand(journal, "a", query="pool", budget=300)["next_cursor"]
    assert expand(journal, "a", query="pool", cursor=cursor)["items"]
    for target, wrong in ((other, {}), (journal, {"query": "lake"}), (journal, {"session": "b"})):
        with pytest.raises(HeyAiraError, match="cursor"):
            expand(target, cursor=cursor, **wrong)


def test_an_empty_journal_has_nothing_more(journal):
    for result in (probe(journal), expand(journal), expand(journal, query="pool")):
        assert (result["more_available"], result["next_cursor"]) == (False, None)
    with pytest.raises(HeyAiraError, match="budget"):
        probe(journal, budget=299)


def test_a_branch_starts_from_a_copy_and_goes_its_own_way(journal):
    ids = [say(journal, text) for text in ("one", "two", "three")]
    assert create_branch(journal, "trial", up_to=ids[1])["messages"] == 2
    begin_run(journal, "b", branch="trial")
    say(journal, "other three", "b")
    lifecycle.finish_run(journal, "b")
    say(journal, "other four", "b")
    say(journal, "four")
    assert texts(journal, "b") == ["one", "two", "other three", "other four"]
    assert texts(journal) == ["one", "two", "three", "four"]
    with pytest.raises(HeyAiraError, match="already"):
        create_branch(journal, "trial", "a")
    with pytest.raises(HeyAiraError, match="no such message"):
        create_branch(journal, "third", "b", ids[2])
