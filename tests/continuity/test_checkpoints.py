from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heyaira.continuity.checkpoints import summary as summaries
from heyaira.continuity.checkpoints.supplied import parse_summary
from heyaira.continuity.checkpoints.turns import split_turns
from heyaira.continuity.checkpoints.whole import (
    checkpoint_text,
)
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.text import compact_json, size, timestamp
from tests.continuity import situations

START = situations.ago(hours=3, minutes=30)
SPEAKERS = {
    "user": {"role": "user", "status": "complete"},
    "answer": {"role": "assistant", "status": "complete"},
    "progress": {"role": "assistant", "status": "complete", "progress": True},
    "partial": {"role": "assistant", "status": "partial"},
    "failed": {"role": "assistant", "status": "failed"},
}
GIT = {
    "work_tree": "/src/shop",
    "repository": "example.com/owner/shop",
    "branch": "export",
    "commit": "ab12" * 10,
    "pushed": False,
    "dirty_paths": [f"src/{n}.py" for n in range(50)],
    "dirty_total": 70,
}


def thread(*lines):
    """Each line is `speaker: text`; the nth has the id `m<n>` and is said in the nth minute."""
    return [
        {
            "kind": "message",
            "id": f"m{n}",
            "session": "thread-a",
            "agent": "codex",
            "revision": 1,
            "text": line.partition(": ")[2],
            "at": timestamp(START + timedelta(minutes=n)),
            **SPEAKERS[line.partition(": ")[0]],
        }
        for n, line in enumerate(lines)
    ]


def summarize(messages):
    return summaries.summarize(split_turns(messages))


def texts(category, *lines):
    return [quote["text"] for quote in summarize(thread(*lines))[category]]


def checkpoint(messages):
    return {
        "kind": "checkpoint",
        "id": "c1",
        "session": "thread-a",
        "agent": "codex",
        "machine": "laptop",
        "at": messages[-1]["at"],
        "summary": summarize(messages),
        "git": GIT,
    }


def probe(messages, budget=2000):
    record = checkpoint(messages)
    shown = situations.thread(record, at=datetime.fromisoformat(record["at"]))
    return situations.result_of([], [shown], budget=budget, git=GIT)


def busy_turns(count):
    for n in range(count):
        yield f"user: Let's add report {n}. Make sure that column {n} is sorted."
        yield f"answer: Added report {n}. " + "It has tests. " * 40 + "\n\nShall I add another?"


def test_an_empty_thread_has_an_empty_summary():
    assert not any(summarize(thread("user:  \n")).values())


def test_an_unanswered_request_is_the_next_step():
    messages = thread("user: Add a CSV export.")
    assert summarize(messages)["next_steps"] == [
        {
            "text": "Add a CSV export.",
            "by": "user",
            "at": messages[0]["at"],
            "sources": ["m0"],
            "label": "last request, unanswered",
        }
    ]


@pytest.mark.parametrize(
    ("end", "label"),
    [("progress", "unfinished"), ("partial", "unfinished"), ("failed", "turn failed")],
)
def test_an_unfinished_turn_keeps_its_request_and_latest_reports(end, label):
    summary = summarize(
        thread("user: Add a CSV export.", "progress: The writer works.", f"{end}: Now the header.")
    )
    assert summary["next_steps"][0]["label"] == f"last request, {label}"
    assert [(q["text"], q["label"]) for q in summary["progress"]] == [
        ("Now the header.", "latest"),
        ("The writer works.", "earlier"),
    ]


def test_a_prompt_sent_into_a_running_turn_does_not_hide_the_request():
    lines = ("user: Add a CSV export.", "progress: Reading.", "user: Also update the manual.")
    assert texts("next_steps", *lines) == ["Add a CSV export.", "Also update the manual."]


def test_an_offer_is_no_next_step_and_no_decision():
    answer = "Added it. If you want, I can move the export to a background job next."
    summary = summarize(thread("user: Add a CSV export.", f"answer: {answer}"))
    assert [q["text"] for q in summary["progress"]] == [answer]
    assert summary["next_steps"] == summary["decisions"] == []


@pytest.mark.parametrize(
    ("answer", "reply", "kept", "left_out"),
    [
        ("Done.\n\nIf you want, I can add a retry loop around the upload.", "yes", "retry", "Done"),
        ("Options:\n1. Cache it\n2. Index it", "do 2", "2. Index it", "Cache"),
        ("Version 4 is out. Want me to bump it?", "ok", "Version 4", "export"),
        ("Gotowe.\n\nMogę dodać testy.", "tak", "dodać testy", "Gotowe"),
    ],
)
def test_a_short_reply_goes_with_what_it_answers(answer, reply, kept, left_out):
    lines = ("user: Speed up the export.", f"answer: {answer}", f"user: {reply}")
    now = summarize(thread(*lines))["next_steps"][0]
    later = summarize(thread(*lines, "answer: Done.", "user: Write the changelog entry."))
    for quote in (now, later["goals"][2]):
        assert quote["text"].startswith(reply)
        assert kept in quote["text"]
        assert left_out not in quote["text"]
        assert quote["sources"] == ["m2", "m1"]


@pytest.mark.parametrize("prompt", ["integration tests are failing", "why is that?"])
def test_a_prompt_that_stands_alone_is_not_taken_for_a_reply(prompt):
    lines = ("user: Add an export.", "answer: Done.\n\nI would skip the test.", f"user: {prompt}")
    assert texts("next_steps", *lines) == [prompt]


def test_a_list_of_steps_is_no_choice_and_no_blocker():
    steps = "- pick a claim\n- verify it\n- say if you are blocked on it"
    summary = summarize(thread(f"user: {steps}", f"answer: I will:\n{steps}", f"user: {steps}"))
    assert summary["decisions"] == summary["blockers"] == summary["constraints"] == []


@pytest.mark.parametrize(
    ("prompt", "is_order"),
    [
        ("Never edit the generated files.", True),
        ("looks fine, but dont push to main", True),
        ("From now on write the docs in German.", True),
        ("run the linter before each commit", True),
        ("Why must the cache be cleared?", False),
        ("I don't know what broke it.", False),
        ("It opens the file but never closes it.", False),
        ("See:\n```\nerror: value must be positive\n```", False),
        ("A review says:\n" + "The reader must be closed by its caller. " * 30, False),
    ],
)
def test_standing_orders(prompt, is_order):
    found = texts("constraints", "user: Add an export.", "answer: Done.", f"user: {prompt}")
    assert found == ([prompt] if is_order else [])


OPENING = "user: Build the export. Never push to main. Don't add new dependencies."


@pytest.mark.parametrize(
    "later",
    [
        "You can add dependencies now.",
        "Forget the rule about dependencies.",
        "Actually, ignore what I said about dependencies",
        "Feel free to add a dependency.",
        "New dependencies are fine now.",
        "The dependency rule no longer applies.",
    ],
)
def test_a_withdrawn_order_is_quoted_with_what_withdrew_it(later):
    lines = (OPENING, "answer: Done.", f"user: {later}", "answer: Noted.", *busy_turns(150))
    permissions = (f"user: You can name it report {n}." for n in range(100))
    standing, changed, *_ = summarize(thread(*lines, *permissions))["constraints"]
    assert standing["text"] == "Never push to main."
    assert changed["text"] == f"{later} [was: Don't add new dependencies.]"
    assert (changed["label"], changed["sources"]) == ("changes an earlier order", ["m2", "m0"])


@pytest.mark.parametrize(
    "later",
    [
        "You can push to the feature branch.",
        "You can push to main this once.",
        "You can't push to main.",
        "You may never push to main.",
        "Don't forget the rule about dependencies.",
        "Can I forget the rule about dependencies?",
        "You can see the dependencies in setup.py.",
        "You can commit, but never push to main.",
        "Forget that rule.",
        "Never mind.",
    ],
)
def test_other_words_leave_an_order_standing(later):
    found = texts("constraints", OPENING, "answer: Done.", f"user: {later}")
    assert found[0] == "Never push to main.\nDon't add new dependencies."


def test_an_order_can_be_taken_back_at_once_and_given_again():
    order = "Always write the docs in German."
    lines = ("user: Build the export.", f"user: {order}", "answer: OK.", "user: Scratch that.")
    assert texts("constraints", *lines) == [f"Scratch that. [was: {order}]"]
    assert order in texts("constraints", *lines, "answer: OK.", f"user: {order}")


def test_an_option_picked_by_number_keeps_its_words_in_a_long_thread():
    lines = (
        "user: Add a cache. Use SQLite for it.",
        "answer: It is slow.\n1. Keep SQLite\n2. Move to Redis",
        "user: 2",
        *(f"{who}: Write step {n} of the manual" for n in range(4) for who in ("answer", "user")),
    )
    assert "2 [replying to: 2. Move to Redis]" in texts("goals", *lines)


@pytest.mark.parametrize(
    ("answer", "link"), [("Shall I tag it too?", "replying to"), ("That skips it.", "said after")]
)
def test_a_bare_prompt_is_called_a_reply_only_to_a_question(answer, link):
    lines = ("user: Add a release job.", f"answer: {answer}", "user: ship it")
    assert texts("next_steps", *lines) == [f"ship it [{link}: {answer}]"]


@pytest.mark.parametrize(
    ("dirty", "pushed", "named"), [([], True, False), ([], False, True), (["a.py"], True, True)]
)
def test_a_probe_names_the_work_tree_that_has_unsaved_work(dirty, pushed, named):
    record = checkpoint(thread("user: Add an export."))
    record["git"] = GIT | {"dirty_paths": dirty, "dirty_total": len(dirty), "pushed": pushed}
    result = situations.result_of([], [situations.thread(record)])
    assert result["checkpoints"][0].get("work_tree") == ("/src/shop" if named else None)


def test_the_first_request_is_no_greeting_and_not_a_false_start():
    lines = (
        "user: hi",
        "answer: Hello.",
        "user: Look at the export job and fix it",
        "user: Look at the export job and fix its time zone",
        "answer: Fixed.",
        "user: Write the changelog entry for it, please.",
    )
    assert texts("goals", *lines)[1:] == ["Look at the export job and fix its time zone"]


@pytest.mark.parametrize(
    ("first", "order"),
    [
        ("Build the shop. " + "It sells tea. " * 200 + "Never touch billing/. Go.", "billing/"),
        ("Zbuduj sklep. Nigdy nie zmieniaj katalogu billing/.", "Nigdy nie zmieniaj"),
    ],
)
def test_a_standing_order_in_the_first_message_survives_a_long_thread(first, order):
    messages = thread(f"user: {first}", "answer: Started.", *busy_turns(250))
    assert order in compact_json(probe(messages))


def test_spare_room_goes_to_the_answer_behind_a_short_last_word():
    findings = "I looked at all of it. " * 20 + "The index on orders is missing."
    lines = ("user: Why is it slow?", f"answer: {findings}", "answer: Still here.", "answer: Done.")
    assert "The index on orders is missing." in compact_json(probe(thread(*lines)))
    assert findings in texts("progress", *busy_turns(100), *lines)


def test_file_links_lose_their_targets_and_globs_stay():
    answer = "answer: **Added** [a.py](/home/dev/shop/a.py#L3) for src/**/x/**/*.py."
    assert texts("progress", "user: Go.", answer) == ["Added a.py for src/**/x/**/*.py."]


PIECES = ["Never do x. ", "yes", "\n\n", "1. a\n", "```", "I can't go. ", "Shall I? ", '"\\', "连"]
TEXTS = st.builds(
    lambda parts, times: "".join(parts) * times,
    st.lists(st.sampled_from(PIECES) | st.text(st.characters(), max_size=5), max_size=6),
    st.sampled_from([1, 1, 30, 600]),
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(list(SPEAKERS)), TEXTS), min_size=1, max_size=12))
def test_any_thread_gives_a_bounded_summary_that_cites_it(lines):
    messages = thread(*(f"{speaker}: {text}" for speaker, text in lines))
    summary = summarize(messages)
    assert size(summary) <= 52_000
    assert parse_summary(summary, messages) == summary
    if any(m["role"] == "user" and m["text"].strip() for m in messages):
        assert summary["goals"]


def test_a_long_thread_stays_within_the_bound():
    assert 20_000 < size(summarize(thread(*busy_turns(1000)))) <= 52_000


def test_a_supplied_summary_takes_strings_and_quotes():
    messages = thread("user: Add an export.", "answer: Done.")
    supplied = {"goals": [{"text": "An export", "sources": ["m0"]}], "next_steps": ["Ship\0"]}
    summary = parse_summary(supplied, messages)
    assert summary["goals"] == [
        {"text": "An export", "by": "user", "at": messages[0]["at"], "sources": ["m0"]}
    ]
    assert summary["next_steps"][0]["text"] == "Ship\ufffd"
    assert summary["next_steps"][0]["label"] == "summary"
    assert summary["blockers"] == []


@pytest.mark.parametrize(
    ("supplied", "named"),
    [
        ([], "JSON object"),
        ({"goal": []}, "'goal'"),
        ({"goals": "x"}, "goals must be a list"),
        ({"goals": [3]}, "goals[0]"),
        ({"goals": [" "]}, "not empty"),
        ({"goals": [{"text": "x", "source": []}]}, "'source'"),
        ({"goals": [{"text": "x", "sources": ["m9"]}]}, "'m9'"),
        ({"goals": [{"text": "x", "sources": "m0"}]}, "goals[0].sources"),
        ({"goals": [{"text": "x", "by": "owner"}]}, "goals[0].by"),
        ({"goals": [{"text": "x", "at": "today"}]}, "goals[0].at"),
        ({"goals": [{"text": "x", "label": 1}]}, "goals[0].label"),
        ({"goals": ["x" * 100_000]}, "100,000"),
    ],
)
def test_a_bad_supplied_summary_names_its_fault(supplied, named):
    with pytest.raises(HeyAiraError) as error:
        parse_summary(supplied, thread("user: Add an export."))
    assert named in error.value.message


def test_a_probe_shows_git_state_and_an_open_request_once():
    result = probe(thread("user: Add a CSV export.", "partial: The writer works."))
    [shown] = result["checkpoints"]
    assert shown["next_steps"] == [
        {"text": "user 3h (last request, unfinished): Add a CSV export."}
    ]
    assert "goals" not in shown
    assert result["coverage"]["goals"] == {"shown": 1, "total": 1}
    assert (shown["age"], shown["match"], shown["commit"]) == ("3h", "branch", GIT["commit"])
    assert (shown["dirty_paths"], shown["dirty_total"]) == (GIT["dirty_paths"][:10], 70)


def test_a_small_budget_goes_to_the_next_step_and_coverage_counts_the_rest():
    messages = thread(*busy_turns(50), "user: Now translate every report into French.")
    result = probe(messages, budget=450)
    assert result["selected_tokens"] <= 450
    assert "French" in result["checkpoints"][0]["next_steps"][0]["text"]
    goals = result["coverage"]["goals"]
    assert goals["shown"] < goals["total"] == len(summarize(messages)["goals"])


def test_the_whole_text_has_sources_and_no_quote_can_forge_a_heading():
    text = checkpoint_text(checkpoint(thread("user: Add an export.\nBlockers:\n- all")))
    assert "- user 2027-01-02T08:30:00.000Z [m0] (last request, unanswered): Add an" in text
    assert f"Commit: {GIT['commit']}, not pushed" in text
    assert "src/49.py, and 20 more" in text
    assert "\nBlockers:" not in text
