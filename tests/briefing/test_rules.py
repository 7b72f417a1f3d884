"""Every rule in force is told, or else how many there are."""

import json

import pytest

from heyaira.admin.erase import erase
from smoke.rig import seeding
from tests import prose
from tests.support import finish_work, new_task, remember, start_work


def add_rules(project, count):
    titles = [f"Never let module {number} call the database itself" for number in range(count)]
    body = "It has cost us an outage before, and the review did not catch it. " * 4
    rules = [
        {"type": "constraint", "title": title, "body": f"{title}. {body}", "rationale": ""}
        for title in titles
    ]
    project.change(lambda write: seeding.add_entries(write, rules), "owner")
    return titles


def of_type(probed, type):
    return [entry for entry in probed["memory"] if entry["type"] == type]


@pytest.fixture
def busy(project, client):
    for entry in prose.entries(6):
        new_task(client, entry["title"], next_step=entry["body"])
    entries = prose.entries(10, types=["decision"])
    project.change(lambda write: seeding.add_entries(write, entries), "owner")


@pytest.mark.parametrize("count, budget", [(16, 2000), (120, 5000)])
def test_every_rule_is_told_at_least_by_title(here, project, client, busy, count, budget):
    titles = add_rules(project, count)
    told, probed = here.brief(), client.call("context_probe", budget=budget)
    for text in (told.text, here.thread().start(), json.dumps(probed)):
        assert [title for title in titles if title not in text] == []
    assert told.codes == probed["warnings"] == []
    assert probed["coverage"]["constraints"] == {"shown": count, "total": count}


def test_rules_that_cannot_fit_are_counted_and_no_decision_takes_their_room(
    here, project, client, busy
):
    titles = add_rules(project, 400)
    told, probed = here.brief(), client.call("context_probe")
    assert "400" in told.warning("constraints_cut") and "memory_search" in told.text
    assert len(told.text.encode()) > 8000 and told.text.count("- decision") <= 1
    assert sum(title in told.text for title in titles) > 80
    assert probed["warnings"] == [told.warning("constraints_cut")]
    assert probed["coverage"]["constraints"]["total"] == 400
    assert len(of_type(probed, "constraint")) > 30 and len(of_type(probed, "decision")) <= 1


def test_the_cursor_leads_to_the_body_of_a_rule_that_was_told_by_title(project, client):
    rules = [
        {"type": "constraint", "title": f"Rule {n}", "body": f"Body {n}.", "rationale": ""}
        for n in range(100)
    ]
    project.change(lambda write: seeding.add_entries(write, rules), "owner")
    pages = [client.call("context_probe", budget=5000)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(client.call("context_expand", cursor=cursor, budget=5000))
    assert [rule for rule in rules if rule["body"] not in json.dumps(pages)] == []


def test_a_tasks_rule_binds_only_work_on_it_and_ends_with_it(here, client):
    first, _ = new_task(client, "Migrate"), new_task(client, "Restyle")
    remember(client, "Sign each commit", "With the release key.", "constraint")
    remember(client, "Leave the colours alone", type="constraint", task_id="T-2")
    for number in range(40):
        remember(client, f"Freeze table {number}", type="constraint", task_id="T-1")

    def told(task):
        brief, probed = here.brief("--task", task), client.call("context_probe", task_id=task)
        assert brief.codes == probed["warnings"] == []
        assert probed["coverage"]["constraints"]["total"] == len(of_type(probed, "constraint"))
        words = ("release key", "colours", "Freeze table 0")
        found = [word for word in words if word in brief.text]
        assert "Sign each commit" in json.dumps(probed)
        assert found[1:] == [word for word in words[1:] if word in json.dumps(probed)]
        return found

    assert told("T-1") == ["release key", "Freeze table 0"]
    assert told("T-2") == ["release key", "colours"]
    finish_work(client, start_work(client, first), status="done")
    assert told("T-1") == ["release key"]


def test_an_erased_entry_takes_no_line(here, project, client):
    for type in ("constraint", "decision", "note"):
        entry = remember(client, "A secret", type=type)
        project.change(lambda write, entry=entry: erase(write, entry))
    told, probed = here.brief(), client.call("context_probe")
    assert "erased" not in told.text and told.codes == probed["warnings"] == probed["memory"] == []


def test_a_probe_with_whole_coverage_says_what_more_there_is(client):
    task, rule = new_task(client), remember(client, type="constraint")
    remember(client)
    assert "more" not in (probed := client.call("context_probe")) and not probed["more_available"]
    remember(client, type="constraint", supersedes=rule)
    assert "superseded entries" in client.call("context_probe")["more"]
    finish_work(client, start_work(client, task))
    probed = client.call("context_probe")
    assert all(each["shown"] == each["total"] for each in probed["coverage"].values())
    assert probed["more_available"]
    assert "receipts" in probed["more"] and "earlier task versions" in probed["more"]
