"""`project export` and `project import`."""

import copy
import io
import json
import stat

import pytest

from heyaira.admin import migrations
from heyaira.admin.export.exporting import export_project
from heyaira.admin.export.importing import import_project
from heyaira.admin.export.lines import KINDS, LINE_BYTES
from heyaira.admin.reindex import reindex
from heyaira.cli.host.operator import run_on
from heyaira.continuity.errors import HeyAiraError
from heyaira.remote.batches import send_batch
from heyaira.remote.client import Client
from heyaira.store.access import projects
from smoke.rig.servers import Server
from tests.admin import sample
from tests.store.test_sync import message, send
from tests.support import SECRET, finish_work, new_task, remember, start_work

CREDENTIALS = {"tokens", "keys", "clients", "grants", "rotations", "attempts"}
INDEX = {"documents", "replaced_documents", "postings", "posted", "term_estimates", "shelf_sizes"}
COUNTS = {"task_counts"}
BOOKKEEPING = {"_yoyo_log", "_yoyo_migration", "_yoyo_version", "yoyo_lock"}
# A secret, and numbers that mean something in one database only.
LEFT_OUT = {("projects", "cursor_key"), ("projects", "id"), ("members", "number")}
LEFT_OUT |= {("sync_marks", "number"), ("sync_marks", "follows")}
SKIPPING = ["last_entry", "last_task", "last_receipt", "skipped_to"]
# The database makes these from the record.
LEFT_OUT |= {
    ("checkpoints", name) for name in ("open_prompt", "predecessor", "taken_prompt", "is_same_work")
}
TOKEN = "ghp_" + "Zq7" * 12


def exported(project, private=True, file=None):
    file = file or io.BytesIO()
    project.run(lambda db: export_project(db, project.id, file, private=private))
    return file.getvalue()


def imported(url, content, name=None):
    return run_on(url, lambda db: import_project(db, io.BytesIO(content), name))


def copy_in(url, project):
    twin = copy.copy(project)
    twin.database_url = url
    twin.id = twin.run(lambda db: projects.find(db, project.name))
    return twin


def tables(project):
    """Every row that an export should carry, read without the export's code."""
    found = {}
    for table in project.stored().keys() - CREDENTIALS - {"replaced_documents"}:
        local = ["project_id", *(column for name, column in LEFT_OUT if name == table)]
        local += ["owner"] if table in INDEX else []
        local += SKIPPING if table == "projects" else []
        key = "id" if table == "projects" else "project_id"
        query = f"SELECT (to_jsonb(t) - %s::text[])::text AS r FROM {table} t WHERE {key} = %s"
        query += " AND tasks > 0" if table in COUNTS else ""
        found[table] = sorted(row["r"] for row in project.sql(query, local, project.id))
    return found


@pytest.fixture(scope="module")
def source(new_project):
    sample.fill(project := new_project())
    return project


@pytest.fixture(scope="module")
def content(source):
    return exported(source)


@pytest.fixture
def target(new_database):
    migrations.migrate(url := new_database())
    return url


def test_every_table_and_column_is_exported_or_left_out_on_purpose(source):
    columns = source.sql(
        """
        SELECT table_name, column_name FROM information_schema.columns
        WHERE table_schema = current_schema AND column_name <> 'project_id'
        """
    )
    skipped = CREDENTIALS | INDEX | COUNTS | BOOKKEEPING | {"deployment"}
    assert {tuple(row.values()) for row in columns if row["table_name"] not in skipped} == {
        (line.table, field) for line in KINDS.values() for field in line.model_fields
    } | LEFT_OUT


def test_an_import_is_equal_in_every_table_and_a_second_changes_nothing(
    project, target, heyaira, home, tmp_path
):
    owner, _ = sample.fill(project)
    file, source = tmp_path / "café export.jsonl", {"HEYAIRA_DATABASE_URL": project.database_url}
    export = ("project", "export", project.name, file, "--private")
    assert heyaira(*export, **source).returncode == 0
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "exists already" in heyaira(*export, **source).stderr
    assert all(json.loads(line) for line in file.read_text().splitlines())

    with Server(home, HEYAIRA_DATABASE_URL=target, HEYAIRA_SECRET=SECRET) as server:
        server.command("project", "create", "first", "--owner", "someone")
        assert "task 2, receipt 2, entry 4" in server.command("project", "import", str(file))
        twin = copy_in(target, project)
        shown = sample.read_all(owner)
        project.run(lambda db: reindex(db, project.id))
        assert tables(twin) == tables(project)
        assert all(tables(twin)[line.table] for line in KINDS.values())

        client = Client(server.url, twin.token())
        assert sample.read_all(client) == shown
        assert remember(client, "Odd characters", sample.AWKWARD, request_id="m") == "M-4"
        assert sample.next_ids(client) == sample.after_the_skip(target)
        before = twin.stored()
        assert "here already" in server.command("project", "import", str(file))
        assert twin.stored() == before


def test_a_history_in_which_a_place_was_cleared_is_imported(project, client, target):
    place = {"repository": sample.REMOTE, "branch": "wrong", "start_commit": "abc1234"}
    finish_work(client, start_work(client, new_task(client), **place), update_task=False)
    imported(target, exported(project))
    assert tables(copy_in(target, project))["events"] == tables(project)["events"]


def test_by_default_only_what_every_member_may_read_is_exported(project, target, home):
    owner, _ = sample.fill(project)
    mark = send_batch(owner, [message("m-last", "A narwhal.")])["mark"]
    shared = exported(project, private=False)
    assert b"walrus" not in shared and b"narwhal" not in shared and b"c-shared" in shared
    imported(target, shared)
    with Server(home, HEYAIRA_DATABASE_URL=target, HEYAIRA_SECRET=SECRET) as server:
        twin = copy_in(target, project)
        assert send_batch(Client(server.url, twin.token()), [], mark)["lost"]
        teammate = Client(server.url, twin.token("teammate"))
        assert send(teammate, message("m-gone", "Back again")) == ["duplicate"]
    with pytest.raises(HeyAiraError, match="lacks this message"):
        imported(target, exported(project))


def test_an_export_holds_no_credential(project):
    secret = project.token()
    client = Client(project.url, secret)
    new_task(client, f"Use {TOKEN}", repository="https://me:correcthorse9@github.com/a/b")
    send(client, message("a", f"Use {TOKEN}"))
    text = exported(project).decode()
    (keys,) = project.sql(
        """
        SELECT encode(hash, 'hex') AS hash, cursor_key::text FROM tokens, projects p
        WHERE project_id = p.id AND p.id = %s
        """,
        project.id,
    )
    assert text.count("[redacted") >= 3
    assert not [one for one in (TOKEN, "correcthorse9", secret, *keys.values()) if one in text]


def test_an_export_is_one_snapshot(project, client, target):
    class Interrupted(io.BytesIO):
        def write(self, line):
            if b'"kind":"member"' in line:
                remember(client, "Late", task_id=new_task(client, "Late")["id"])
            return super().write(line)

    content = exported(project, file=Interrupted())
    assert b"Late" not in content
    assert imported(target, content).is_new
    with pytest.raises(HeyAiraError, match=r"Line \d+: .* lacks this event"):
        imported(target, exported(project))


def test_a_file_as_people_save_it_gives_the_same_project(source, content, target):
    imported(target, b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n \r\n").rstrip())
    assert exported(copy_in(target, source)).split(b"\n")[2:] == content.split(b"\n")[2:]


def test_a_raw_line_separator_is_text_and_a_secret_is_filtered(source, content, target):
    edited = content.replace(b"\\u2028", "\u2028".encode())
    edited = edited.replace(b"Money is a float.", f"Use {TOKEN} \\u0000".encode())
    assert imported(target, edited).cleaned == 1
    twin = copy_in(target, source)
    assert twin.sql("SELECT body FROM entries WHERE number = 4") == [{"body": sample.AWKWARD}]
    assert TOKEN[4:20].lower() not in str(twin.stored()).lower()


def test_a_text_that_the_filter_made_longer_than_its_limit_is_imported(project, client, target):
    title = "https://me:pw9@example.org/".ljust(500, "a")
    assert len(new_task(client, title)["title"]) > 500
    assert imported(target, exported(project)).cleaned == 0


def test_a_taken_name_needs_another(source, content, target):
    run_on(target, lambda db: projects.create(db, source.name, "someone"))
    with pytest.raises(HeyAiraError, match="--name"):
        imported(target, content)
    assert imported(target, content, "renamed").is_new
    again = imported(target, content)
    assert (again.name, again.is_new) == ("renamed", False)
    assert not imported(target, content, "renamed").is_new
    with pytest.raises(HeyAiraError, match="as renamed, and a database holds it only once"):
        imported(target, content, "a copy")


def test_a_file_that_is_cut_anywhere_is_refused(content, target):
    ends = [at + 1 for at, byte in enumerate(content[:-1]) if byte == ord("\n")]
    for length in [0, 10, *ends[::5], ends[-1], ends[5] + 30, len(content) - 2]:
        with pytest.raises(HeyAiraError, match=r"cut short|not the start"):
            imported(target, content[:length])
    assert run_on(target, projects.list_all) == []


def test_each_bad_line_is_named_and_nothing_is_imported(content, target):
    lines = content.splitlines()
    records = [json.loads(line) for line in lines]

    def refusal(changed):
        with pytest.raises(HeyAiraError) as caught:
            imported(target, b"\n".join(changed))
        return caught.value.message

    for expected, which, change in [
        ("Upgrade HeyAira", {"format": "heyaira-export"}, {"version": 99}),
        ("task.status", {"kind": "task"}, {"status": "later"}),
        ("task.colour", {"kind": "task"}, {"colour": "red"}),
        ("task.created_at", {"kind": "task"}, {"created_at": "2027-01-02"}),
        ("names no receipt", {"kind": "task"}, {"receipt": 9}),
        ("limit of 500", {"kind": "entry"}, {"title": "a" * 501}),
        ("limit of 100,000", {"kind": "entry"}, {"body": "a" * 100_001}),
        ("points to a record", {"kind": "entry", "number": 3}, {"author": "nobody"}),
        ("repeats", {"kind": "entry", "number": 4}, {"number": 3}),
        ("above", {"kind": "entry"}, {"number": 5}),
        ("names no entry", {"action": "entry.added"}, {"target": "M-x"}),
        ("event.next_step", {"version": 3}, {"changes": {"status": "todo", "next_step": 1}}),
        ("no NaN or Infinity", {"action": "member.set"}, {"changes": {"a": float("nan")}}),
        (
            "checkpoint.summary",
            {"kind": "checkpoint"},
            {"record": records[-4]["record"] | {"summary": 1}},
        ),
        ("kind must be", {"kind": "member"}, {"kind": "token"}),
        ("no secret", {"kind": "member"}, {"subject": TOKEN}),
    ]:
        at = next(at for at, record in enumerate(records) if which.items() <= record.items())
        message = refusal(
            [*lines[:at], json.dumps(records[at] | change).encode(), *lines[at + 1 :]]
        )
        assert message.startswith(f"Line {at + 1}: ")
        assert expected in message
        assert TOKEN not in message
    for line in (b"{", b"[]", b'"\xff"', b"[" * 100_000, b"1" * 5000, b"a" * (LINE_BYTES + 1)):
        assert refusal([*lines[:3], line, *lines[3:]]).startswith("Line 4: ")
    assert "lost or added" in refusal([*lines[:-2], lines[-1]])
    assert "one export" in refusal(lines + lines)
    broken_chain = content.replace(b'"number":2,"version":2', b'"number":2,"version":3')
    assert "do not match T-2" in refusal([broken_chain])
    assert run_on(target, projects.list_all) == []
