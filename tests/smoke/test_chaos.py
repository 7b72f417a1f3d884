"""The chaos checker must notice each kind of damage."""

from smoke.faults.chaos.checker import check
from smoke.faults.chaos.clients import Written


def test_the_checker_names_what_is_lost_doubled_unchained_or_stored_though_refused(client):
    def write(tool, mark, **arguments):
        return Written("app", mark, tool, arguments, client.call(tool, **arguments))

    def note(mark):
        return write("memory_add", mark, type="note", title=mark, body="Words.", source="test")

    def kinds(written):
        return [kind for kind, _ in check(client, written)]

    created = write("task_create", "a", title="a", next_step="a")
    updated = write("task_update", "b", task_id="T-1", expected_version=1, next_step="b")
    told = [created, updated, note("c")]
    assert kinds(told) == []
    assert kinds([*told, told[2]._replace(mark="d", result={"id": "M-2"})]) == ["lost"]
    assert kinds(told[:2]) == ["stored though refused"]
    stale = updated._replace(arguments={"expected_version": 0})
    assert kinds([created, stale, told[2]]) == ["broken chain"]
    note("c")
    assert kinds(told) == ["doubled"]
