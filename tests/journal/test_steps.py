"""Steps, rewinds, and the order of a thread."""

import json

import pytest

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.validation import validate_local
from heyaira.harness import lifecycle
from heyaira.journal.access import use
from heyaira.journal.connection import save_connection
from heyaira.journal.history import (
    create_branch,
    history_state,
    last_run,
    list_branches,
    list_sessions,
    read_messages,
    required_run,
    runs_of,
    thread_records,
)
from heyaira.journal.recovery.expand import expand
from heyaira.journal.sync import sync
from heyaira.journal.upkeep.backups import backup
from heyaira.journal.upkeep.forget import forget
from heyaira.journal.upkeep.prune import prune
from heyaira.journal.upkeep.recover import recover
from heyaira.journal.writing import begin_run, end_run, write
from tests.journal.support import (
    LONG_AGO,
    connect_to,
    database_away,
    files_holding,
    items,
    message,
    say,
    sql,
    step,
    thread,
)

TOKEN = "ghp_" + "Ab3" * 12
PRIVATE = "quokka"


def rewind(*records, session="a"):
    undone = [record["id"] for record in records]
    return {"kind": "rewind", "id": "w", "session": session, "at": LONG_AGO, "undone": undone}


def full_step(text):
    return step(
        text,
        purpose=text,
        exit_status=-9,
        paths=[text],
        plan=[{"key": text, "text": text, "status": "pending"}],
        replaces_plan=True,
        check={"program": text, "passed": None, "failing": [text]},
        lines=[text],
        commits=[{"id": text, "subject": text}],
        pushed=True,
    )


def records(journal, session="a"):
    return use(journal, lambda db: thread_records(db, required_run(db, session)))


def placed(*said):
    return [record | {"position": 100 * number} for number, record in enumerate(said)]


def test_records_come_back_as_they_were_written(journal):
    written = [
        message("The plan", role="assistant", is_plan=True),
        message("Yes", replies_to="Go ahead?"),
        full_step("make"),
    ]
    write(journal, written)
    run = last_run(journal, "a").id
    assert records(journal) == [record | {"run": run} for record in written]
    assert items(journal, query="ahead")[0]["text"] == "Yes [replying to: Go ahead?]"


def test_a_thread_is_ordered_by_position_then_by_arrival_and_never_by_time(journal):
    write(journal, [step("third", position=5_000_000_000), message("first", position=10)])
    write(journal, [message("last", at=LONG_AGO), step("second", position=10, at=LONG_AGO)])
    assert thread(journal) == ["first", "second", "third", "last"]


def test_a_transcripts_copy_moves_a_hooks_and_a_stale_one_does_not(journal):
    answer, call = message("answer", role="assistant", revision=3), step("call", revision=2)
    write(journal, [answer, call | {"position": 90}])
    write(journal, [answer | {"revision": 1, "position": 95}])
    assert thread(journal) == ["call", "answer"]
    write(journal, [answer | {"position": 50}, call | {"revision": 1, "position": 0}])
    assert thread(journal) == ["answer", "call"]


def test_the_state_changes_with_every_change_and_only_then(journal):
    prompt, call = placed(message("prompt"), step("call", result="begun"))
    states = []
    for record in (
        prompt,
        call,
        call | {"revision": 2, "result": "done"},
        call | {"revision": 3, "session": "fork"},
        prompt | {"position": 200},
        rewind(call),
    ):
        for _ in range(2):
            write(journal, [record])
            states.append(use(journal, lambda db: history_state(db, "a")))
    assert states[::2] == states[1::2]
    assert len(set(states)) == 6


def test_routine_steps_can_be_left_out_but_for_the_last(journal):
    lasting = [
        step("edit", action="edit"),
        step("broke", result="failed"),
        step("commit", commits=[{"id": "", "subject": "Fix"}]),
        step("limit", action="stop"),
    ]
    write(journal, [message("go"), step("ls"), step("test"), *lasting, step("cat"), step("pwd")])
    check = {"program": "pytest", "passed": True, "failing": []}
    write(journal, [step("test", revision=2, check=check)])
    assert thread(journal, last_steps=1) == [
        "go",
        "test",
        "edit",
        "broke",
        "commit",
        "limit",
        "pwd",
    ]


def test_a_rewind_holds_for_its_own_thread_whenever_its_records_arrive(journal):
    kept, undone, late = placed(message("kept"), message("undone"), step("late"))
    write(journal, [kept, undone, kept | {"session": "fork"}, undone | {"session": "fork"}])
    write(journal, [rewind(undone, late)])
    write(journal, [late, undone | {"revision": 2}])
    assert (thread(journal), thread(journal, "fork")) == (["kept"], ["kept", "undone"])
    assert items(journal, item_id=undone["id"])[0]["status"] == "rewound"


def test_a_fork_and_a_branch_keep_steps_in_an_order_of_their_own(journal):
    said = placed(message("one"), step("two"), message("three"), step("four"))
    write(journal, said)
    write(journal, [message("own", "fork", position=7)])
    write(journal, [one | {"session": "fork", "position": n} for n, one in enumerate(said[:2])])
    assert thread(journal, "fork") == ["one", "two", "own"]
    for name, up_to, copied in (("b", None, 4), ("c", said[2]["id"], 3)):
        assert create_branch(journal, name, "a", up_to)["messages"] == 2
        begin_run(journal, name, branch=name)
        write(journal, [step("new", name, position=0)])
        assert thread(journal, name) == [*thread(journal)[:copied], "new"]


def test_a_secret_in_any_field_of_a_step_reaches_no_file(journal, home):
    key = ["-----BEGIN RSA PRIVATE KEY-----", *["MIIEowIBAAKCAQEAq7Zx" * 3] * 3]
    written = [
        full_step(f"use {TOKEN}") | {"id": TOKEN, "agent": TOKEN},
        step("x " * 992 + TOKEN, lines=[*key, "-----END RSA PRIVATE KEY-----"]),
        message("Yes", replies_to=TOKEN),
        rewind({"id": f"other {TOKEN}"}),
    ]
    with database_away(journal):
        write(journal, written)
    assert len(items(journal, query="use")) == 1
    assert not files_holding(home, TOKEN[:12]) + files_holding(home, key[1])


def test_a_huge_step_is_cut_and_a_malformed_one_refused():
    huge = step("x " * 2_000_000, lines=["y " * 900] * 900, paths=["p"] * 9_000)
    clean = validate_local(huge)
    assert len(json.dumps(clean)) < 40_000
    assert validate_local(clean) == clean
    for field, value in (("action", "fly"), ("lines", [1]), ("position", -1), ("output", "")):
        with pytest.raises(HeyAiraError, match=f"step.{field}"):
            validate_local(step("ls", **{field: value}))


def test_steps_alone_make_no_session_and_open_no_run(journal):
    write(journal, [step("ls")])
    assert (list_sessions(journal), list_branches(journal), last_run(journal, "a")) == (
        [],
        [],
        None,
    )
    assert lifecycle.probe(journal, "a")["checkpoints"] == []
    say(journal, "Go on")
    end_run(journal, "a")
    write(journal, [step("in the background", at="2999-01-01T00:00:00Z")])
    assert last_run(journal, "a").status == "complete"


def test_a_step_belongs_to_the_connection_that_it_was_made_under(journal):
    say(journal, "unconnected")
    connect_to(journal, "alpha")
    write(journal, [step("live")])
    write(journal, [step("imported")], imported=True)
    runs = use(journal, lambda db: runs_of(db, thread_records(db, required_run(db, "a"))))
    bound = [runs[record["run"]] for record in records(journal)]
    assert [("alpha" in run.destination, run.held) for run in bound] == [(0, 1), (1, 0), (1, 1)]


def test_the_server_gets_an_answer_with_its_question_and_no_step(journal, project, client):
    save_connection(journal, client)
    plan = message("A plan", role="assistant", is_plan=True)
    write(journal, placed(plan, message("Yes", replies_to="Go ahead?"), step("walrus")))
    assert sync(journal, client)["stored"] == 2
    assert "Yes [replying to: Go ahead?]" in str(project.stored())
    assert "walrus" not in str(project.stored())


def test_a_step_is_walked_searched_and_read_once_as_it_now_stands(journal):
    call = step("pytest tests/pool", result="begun")
    write(journal, [message("go"), call, step("elsewhere", "b")])
    assert items(journal, query="pytest")[0]["result"] == "begun"
    write(journal, [call | {"revision": 2, "result": "failed", "lines": ["E okapi is None"]}])
    (found,) = items(journal, "a", query="pytest okapi")
    assert (found["result"], found["text"]) == ("failed", "pytest tests/pool\nE okapi is None")
    assert items(journal, item_id=call["id"]) == [found]
    assert [item for item in items(journal, "a") if item["kind"] == "step"] == [found]
    assert [item["kind"] for item in items(journal)].count("step") == 2
    assert not items(journal, "a", query="elsewhere")


@pytest.mark.parametrize("session", ["a", None])
def test_records_that_move_or_arrive_between_pages_cause_no_gap_and_no_repeat(journal, session):
    said = [make(f"{n} " + "word " * 30) for n in range(9) for make in (message, step)]
    write(journal, said)

    def between():
        write(journal, placed(*reversed(said)))
        say(journal, "new")

    found = items(journal, session, budget=300, between=between)
    seen = [item["id"] for item in found if item["kind"] != "event"]
    assert seen == [one["id"] for one in said[-2::-2] + said[::-2]]


@pytest.mark.parametrize("source", ["spool", "backup", "lost places"])
def test_a_destroyed_database_gets_its_steps_and_their_order_back(journal, source):
    said = placed(message("one"), step("two"), message("three"), step("undone"), step("four"))
    if source == "spool":
        with database_away(journal):
            write(journal, [*reversed(said), rewind(said[3])])
    else:
        write(journal, [*said, rewind(said[3])])
    assert thread(journal) == ["one", "two", "three", "four"]
    if source == "lost places":
        sql(journal, "DELETE FROM history WHERE position < 300 AND position != 100")
        sql(journal, "UPDATE steps SET record = '{' WHERE record LIKE '%undone%'")
    else:
        if source == "backup":
            backup(journal)
        journal.database.write_bytes(b"junk" * 2000)
    assert recover(journal)["set_aside"]
    say(journal, "five")
    assert thread(journal) == ["one", "two", "three", "four", "five"]


def test_prune_takes_an_old_sessions_steps(journal, home):
    old = [message("old"), step(PRIVATE), step(PRIVATE, "steps alone")]
    write(journal, [record | {"at": LONG_AGO} for record in old])
    write(journal, [message("recent", "b"), step("stays", "b")])
    assert len(prune(journal, apply=True, unconnected=True)["sessions"]) == 2
    assert (thread(journal, "b"), files_holding(home, PRIVATE)) == (["recent", "stays"], [])
    assert prune(journal, unconnected=True)["sessions"] == []


@pytest.mark.parametrize("scope", ["prompt", "session"])
def test_forgetting_takes_the_steps_of_the_turn_from_every_file_for_good(journal, home, scope):
    said = placed(
        message("earlier"),
        step("before"),
        prompt := message(f"Look for {PRIVATE}"),
        full_step(f"grep {PRIVATE}"),
        message("Yes", replies_to="All of it?"),
        step(f"grep -r {PRIVATE}"),
        missed := step(f"echo {PRIVATE}"),
        message("later"),
        step("after"),
    )
    with database_away(journal):
        write(journal, [record for record in said if record["id"] != missed["id"]])
    lifecycle.checkpoint(journal, "a")
    assert expand(journal, query=PRIVATE)["items"]
    backup(journal)
    forget(journal, prompt["id"] if scope == "prompt" else "a")
    assert files_holding(home, PRIVATE) == []

    with database_away(journal):
        write(journal, said)
    recover(journal)
    write(journal, [record | {"revision": 2} for record in said], imported=True)
    unseen = step(f"cat {PRIVATE}", position=250)
    write(journal, [one | {"session": "fork"} for one in [*said[:3], unseen]], imported=True)
    assert files_holding(home, PRIVATE) == []
    if scope == "prompt":
        assert thread(journal) == ["earlier", "before", "Yes", "later", "after"]


def test_the_rest_of_a_forgotten_turn_is_not_kept_and_the_next_turn_is(journal):
    forget(journal, say(journal, f"Look for {PRIVATE}"))
    write(journal, [step(f"grep {PRIVATE}"), message("Found", role="assistant")])
    write(journal, [message("Next"), step("ls")])
    assert thread(journal) == ["Found", "Next", "ls"]


def test_forgetting_a_dialogs_answer_takes_the_steps_after_it(journal):
    answer = message(PRIVATE, replies_to="Which animal?")
    write(journal, [message("go"), step("before"), answer, step(f"feed {PRIVATE}")])
    forget(journal, answer["id"])
    assert thread(journal) == ["go", "before"]


def test_one_step_or_one_answer_is_forgotten_alone(journal, home):
    answer, call = message(PRIVATE, role="assistant"), step(PRIVATE)
    write(journal, [message("go"), answer, call, step("stays")])
    for record in (answer, call):
        forget(journal, record["id"])
    assert (thread(journal), files_holding(home, PRIVATE)) == (["go", "stays"], [])
    assert [one["text"] for one in read_messages(journal, "a")] == ["go"]
