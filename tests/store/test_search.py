import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heyaira.admin.reindex import reindex
from smoke.rig import seeding
from tests import prose
from tests.support import at_once, finish_work, new_task, refused, remember, start_work

QUERIES = ("cache", "request handler", "queue worker token version")
STORED = {
    "postgres": "Picked Postgres for its row locks",
    "c++": "The decoder is written in C++ for speed",
    "c": "The driver is plain C",
    "rm": "Never run rm -rf on the data folder",
    "path": "The entry point moved to src/a.py",
    "quotes": 'Both "a b" and "c d" are valid labels',
    "snake": "Raise max_retry_count to five",
    "camel": "The client renews its refreshToken hourly",
    "commit": "Fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "id": "This follows from T-12",
    "other id": "This follows from T-13",
    "capitals": "Frames arrive on the CAN interface",
    "accent": "The café menu is rendered on the server",
    "chinese": "修复了连接池泄漏",
    "japanese": "データベース接続のタイムアウトを修正",
    "korean": "데이터베이스 연결을 수정했습니다",
    "end": "filler words here. " * 5000 + "zanzibar",
}


@pytest.fixture(scope="module")
def library(new_project):
    client = new_project().client()
    return client, {name: remember(client, "Entry", body) for name, body in STORED.items()}


def found(client, **arguments):
    return [entry["id"] for entry in client.call("memory_search", **arguments)["entries"]]


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("why postgres rather than sqlite?", "postgres"),
        ("C++", "c++"),
        ("rm -rf", "rm"),
        ("src/a.py", "path"),
        ('"a b" OR "c d"', "quotes"),
        ("max_retry_count", "snake"),
        ("retry count", "snake"),
        ("refresh token", "camel"),
        ("9fceb02", "commit"),
        ("t-12", "id"),
        ("CAN", "capitals"),
        ("CAFE", "accent"),
        (unicodedata.normalize("NFD", "café"), "accent"),
        ("连接池", "chinese"),
        ("泄漏", "chinese"),
        ("タイムアウト", "japanese"),
        ("연결", "korean"),
        ("zanzibar", "end"),
    ],
)
def test_what_was_meant_is_the_first_hit(library, query, name):
    client, names = library
    assert found(client, query=query)[0] == names[name]
    assert client.call("context_expand", query=query)["items"][0]["id"] == names[name]


def test_the_excerpt_is_from_around_the_match(library):
    client, _ = library
    assert "zanzibar" in client.call("memory_search", query="zanzibar")["entries"][0]["excerpt"]
    assert "zanzibar" in client.call("context_expand", query="zanzibar")["items"][0]["text"]


@given(query=st.text(min_size=1) | st.text("'\"\\%_&|!():*~{},\0 a", min_size=1))
def test_no_query_is_an_error(library, query):
    client, names = library
    assert set(found(client, query=query)) <= set(names.values())


def test_a_query_without_words_finds_nothing(library):
    assert found(library[0], query="'") == []


def test_a_title_ranks_above_a_body(client):
    titled = remember(client, "Pagination", "Lists come in parts. " * 40)
    remember(client, "Lists", "Pagination, pagination and pagination.")
    assert found(client, query="pagination")[0] == titled


def test_filters_find_what_thousands_of_better_matches_would_hide(project, client):
    task = new_task(client)
    weak = f"cache request {'and much else besides ' * 200}"
    constraint = remember(client, "Rule", weak, "constraint")
    of_task = remember(client, "Note", weak, task_id=task["id"])
    project.change(lambda write: seeding.add_entries(write, prose.entries(3000)), "owner")
    assert found(client, query="cache request", type="constraint") == [constraint]
    assert found(client, query="cache request", task_id=task["id"]) == [of_task]
    assert found(client, task_id=task["id"]) == [of_task]


def test_a_superseded_entry_leaves_probe_and_search_and_names_its_successor(client):
    old = remember(client, "Use queue X", "X it is.", "decision")
    new = remember(client, "Use queue Y", "Y it is.", "decision", supersedes=old)
    probe = client.call("context_probe")
    assert [entry["id"] for entry in probe["memory"]] == [new]
    assert probe["coverage"]["decisions"] == {"shown": 1, "total": 1}
    assert found(client) == found(client, query="queue") == [new]
    assert [item["id"] for item in client.call("context_expand", query="queue")["items"]] == [new]
    entries = client.call("memory_search", query="queue X", include_superseded=True)["entries"]
    assert (entries[0]["id"], entries[0]["superseded_by"]) == (old, new)
    assert client.call("memory_get", memory_id=old)["entry"]["superseded_by"] == new
    assert client.call("context_expand", item_id=old)["items"][0]["superseded_by"] == new


def test_a_note_withdraws_a_constraint(client):
    rule = remember(client, "No Friday deploys", type="constraint")
    remember(client, "Friday deploys are fine now", supersedes=rule)
    assert client.call("context_probe")["coverage"]["constraints"]["total"] == 0


def test_of_threads_that_supersede_one_entry_at_once_one_wins(client):
    old = remember(client)
    outcomes = at_once([lambda: remember(client, supersedes=old)] * 8)
    (winner,) = [outcome for outcome in outcomes if isinstance(outcome, str)]
    assert found(client) == [winner]
    assert all(winner in error.message for error in outcomes if error != winner)


def test_a_rebuilt_index_equals_the_one_that_writes_kept_up(project, client):
    for number, entry in enumerate(prose.entries(60)):
        remember(client, **entry, supersedes=number if number % 3 == 1 else None)
    for entry in prose.entries(20, seed=2):
        started = start_work(client, new_task(client, entry["title"]), next_step=entry["body"])
        status = "done" if entry["type"] == "decision" else None
        finish_work(client, started, completed_work=entry["rationale"], status=status)
    cursor = client.call("memory_search", query="cache", limit=1)["next_cursor"]

    def results():
        pages = (client.pages("context_expand", query=query) for query in QUERIES)
        return [[item["id"] for page in each for item in page["items"]] for each in pages]

    def index():
        stored = project.stored()
        return [stored[name] for name in ("documents", "postings", "term_estimates", "shelf_sizes")]

    def rebuild():
        project.sql("DELETE FROM postings WHERE project_id = %s", project.id)
        project.run(lambda db: reindex(db, project.id))

    # Some of these writes still wait for their postings, which a search must not show.
    before, waiting = results(), index()
    rebuild()
    assert (results(), index()[0]) == (before, waiting[0])
    assert index()[1] != waiting[1]
    for number in range(1, 21):
        client.call("task_update", task_id=number, expected_version=3, title=f"Renamed {number}")
    remember(client, body=" ".join(f"word{n}" for n in range(900)))  # large, so all are posted
    kept_up = index()
    rebuild()
    assert index() == kept_up
    assert refused(client, "memory_search", cursor=cursor).code == "invalid_input"


def test_where_thousands_match_the_first_page_is_still_best_first(project, client):
    filler = "and much else besides " * 3
    bodies = [f"cache zanzibar {filler * n}" for n in (1, 0, 2)]
    second, first, third = (remember(client, "Entry", body) for body in bodies)
    project.change(lambda write: seeding.add_entries(write, prose.entries(3000)), "owner")
    query = "cache request zanzibar"
    assert found(client, query=query)[:3] == [first, second, third]
    items = client.call("context_expand", query=query)["items"]
    assert [item["id"] for item in items[:3]] == [first, second, third]
