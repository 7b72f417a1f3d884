"""Search finds other forms of a word, a text by its first words, and a record by its id."""

import pytest

from heyaira.admin.reindex import reindex
from heyaira.continuity.budget.cursors import seal
from heyaira.store.search.ranked import Order
from smoke.rig import seeding
from tests import prose
from tests.store.test_sync import forget, message, send
from tests.support import finish_work, new_task, refused, remember, start_work

FILLER = "and much else besides " * 200
TOOLS = ("memory_search", "context_expand")


def hits(client, tool, query, **more):
    pages = client.pages(tool, query=query, **more)
    return [hit for page in pages for hit in page.get("items", page.get("entries"))]


def found(client, tool, query, **more):
    return [hit["id"] for hit in hits(client, tool, query, **more)]


@pytest.mark.parametrize("is_posted", [False, True])
def test_other_forms_are_found_and_shown(project, client, is_posted):
    task = new_task(client)["id"]
    body = f"{FILLER}Authentication keeps its configuration in Redis {FILLER}"
    english = remember(client, "Entry", body, task_id=task)
    russian = remember(client, "Entry", f"{FILLER}очередь задач")
    short = remember(client, "Entry", "The repo has an env file")
    korean = remember(client, "Entry", "큐가 가득 찼다")
    if is_posted:
        project.run(lambda db: reindex(db, project.id))
    for tool in TOOLS:
        for query, wanted, shown in [
            ("auth", english, "Authentication"),
            ("config", english, "configuration"),
            ("auth config", english, "Authentication keeps its configuration"),
            ("очереди", russian, "очередь"),
            ("очереди задачи", russian, "очередь задач"),
            ("repository", short, "repo"),
            ("environment", short, "env"),
            ("큐를", korean, "큐가"),
        ]:
            (hit,) = hits(client, tool, query)
            assert hit["id"] == wanted and shown in hit.get("text", hit.get("excerpt"))
        assert found(client, tool, "auth", task_id=task) == [english]
        assert found(client, tool, "auth config", task_id=task) == [english]
        assert found(client, tool, "очереди", task_id=task) == []
        assert found(client, tool, "con") == found(client, tool, "filesystem") == []


@pytest.mark.parametrize("limit", [1, 3, 4, 10])
def test_the_weakest_exact_match_is_above_the_best_form(client, limit):
    exact = [remember(client, "Entry", f"auth {FILLER * n}") for n in (1, 2, 3)]
    both = remember(client, "Authentication", f"auth {FILLER * 9}")
    loose = [remember(client, title, "authentication") for title in ("Authentication", "Entry")]
    assert found(client, "memory_search", "auth", limit=limit) == [*exact, both, *loose]


@pytest.mark.parametrize("is_posted", [False, True])
def test_names_that_begin_with_a_word_do_not_crowd_out_its_forms(project, client, is_posted):
    names = [f"repo_{a}{b}" for a in "bcdfg" for b in "fghjklmp"]
    names += [f"auth.{n}.py" for n in range(420 if is_posted else 0)]
    exact = remember(client, "Entry", " ".join(["auth", *names]))
    wanted = remember(client, "Entry", "Authentication has its own repository")
    if is_posted:
        project.run(lambda db: reindex(db, project.id))
    for query in ("auth", "repo", "auth repo"):
        assert sorted(found(client, "context_expand", query, budget=300)) == [exact, wanted]


def test_a_small_budget_gives_up_forms_before_words(client):
    words = "authentication configuration repository implementation performance certificate "
    words += "parameters specification production administrator"
    exact = {remember(client, "Entry", word) for word in words.split()}
    remember(client, "Entry", "auth config repo impl perf cert param spec prod admin")
    assert exact <= set(found(client, "context_expand", words, budget=300))


def test_its_session_does_not_lift_a_form_above_the_word(client):
    said = [message(str(n), text) for n, text in enumerate(["auth", *"vwxyz", "authentication"])]
    send(client, *said, message("weak", f"auth {FILLER}", "other"))
    seen = found(client, "context_expand", "auth")
    assert seen.index("weak") < seen.index("6")


def test_a_word_counts_once_however_many_forms_a_record_has(client):
    exact = remember(client, "Entry", "очереди задач: первая, вторая")
    many = remember(client, "Entry", "очередь задач: очередью, очередям")
    neither = remember(client, "Entry", "список задач: первая, вторая")
    assert found(client, "memory_search", "очереди задач") == [exact, many, neither]


def test_forms_come_only_from_what_the_caller_can_read(project, client):
    send(client, message("a", "Ask about zanzibarians"), message("b", "zanzibarite", "other"))
    assert sorted(found(client, "context_expand", "zanzibar")) == ["a", "b"]
    teammate = project.client("teammate")
    for _ in range(2):
        remember(teammate, "Entry", "zanzibar ferry")
    assert "zanzibari" not in str(
        teammate.call("context_expand", query="zanzibar ferry", budget=300)
    )
    send(client, forget("a"))
    assert "a" not in found(client, "context_expand", "zanzibar")


def test_a_probe_relates_no_decision_by_a_mere_form(project, client):
    related = remember(client, "Auth is by token", type="decision")
    by_form = remember(client, "The author signs each post", type="decision")
    rows = prose.entries(80, types=("decision",))
    project.change(lambda write: seeding.add_entries(write, rows), "owner")
    new_task(client, "Mend auth")
    shown = [entry["id"] for entry in client.call("context_probe")["memory"]]
    assert related in shown and by_form not in shown


@pytest.mark.parametrize("limit", [1, 10])
def test_a_text_that_begins_with_the_words_is_first(client, limit):
    rest = "and much else besides " * 10
    early = remember(client, "Entry", f"Rotate the signing keys {rest}")
    late = [remember(client, "Entry", f"{rest}rotate the signing keys") for _ in range(3)]
    assert found(client, "memory_search", "rotate keys", limit=limit) == [early, *late[::-1]]
    early = new_task(client, description=f"Drain the mail spool {rest}")["id"]
    new_task(client, description=f"{rest}drain the mail spool")
    assert found(client, "context_expand", "drain spool")[0] == early


@pytest.mark.parametrize("query", ["M-1", "m-1", "#M-01", "what did M-1 say of the queue?"])
def test_its_id_finds_a_superseded_entry(client, query):
    old = remember(client, "No Friday deploys", type="constraint")
    new = remember(client, "The queue, unlike M-1", "What it did say is void.", supersedes=old)
    for tool in TOOLS:
        first, *rest = hits(client, tool, query)
        assert (first["id"], first["superseded_by"]) == (old, new)
        assert old not in [hit["id"] for hit in rest]
    assert old not in found(client, "memory_search", query, type="note")
    assert old not in found(client, "memory_search", query, task_id=new_task(client)["id"])


def test_each_named_record_comes_first_and_once(client):
    entries = [remember(client, "Queue")]
    for _ in range(3):
        entries.append(remember(client, "Queue", supersedes=entries[-1]))
    for more in ({}, {"include_superseded": True}):
        seen = found(client, "memory_search", "queue M-1 M-2 M-3 M-99", limit=1, **more)
        assert seen == entries
    started = start_work(client, new_task(client))
    finish_work(client, started, status="done")
    assert found(client, "context_expand", "queue, as in t-1 and r-1")[:2] == ["T-1", "R-1"]
    assert found(client, "memory_search", "T-1") == []


def test_a_long_search_changes_its_order_and_stays_whole(project, client):
    project.change(lambda write: seeding.add_entries(write, prose.entries(2600)), "owner")
    pages = list(client.pages("memory_search", query=" ".join(prose.WORDS[:30]), limit=70))
    orders = [page["next_cursor"].split("~")[3] for page in pages[:-1]]
    assert orders[0] == Order.SOUGHT and set(orders[1:]) == {Order.STRONGEST}
    seen = [entry["id"] for page in pages for entry in page["entries"]]
    assert len(seen) == len(set(seen)) == 2600


def test_an_earlier_releases_cursor_is_refused(project, client):
    keys = "SELECT cursor_key, m.number FROM projects p, members m WHERE project_id = p.id"
    (row,) = project.sql(f"{keys} AND p.id = %s", project.id)

    def sealed(*place):
        return seal(
            row["cursor_key"].bytes, f"{row['number']} memory_search", [None, None, None, *place]
        )

    assert client.call("memory_search", cursor=sealed(5))["entries"] == []
    cursor = sealed(123456, 9, 0, 900, 5, "", "cach", 10)
    assert refused(client, "memory_search", cursor=cursor).code == "invalid_input"
