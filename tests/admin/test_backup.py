import stat
import subprocess

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from heyaira.admin import backup, migrations
from heyaira.admin.backup import back_up
from heyaira.admin.backup_checksum import append_checksum
from heyaira.admin.pg_programs import Program, find_programs
from heyaira.admin.restore import restore
from heyaira.cli.host.operator import run_on
from heyaira.continuity.errors import HeyAiraError
from heyaira.remote.client import Client
from heyaira.store.access import projects
from smoke.rig.servers import Server
from tests.admin import sample
from tests.support import SECRET, Project


def sql(url, query):
    with psycopg.connect(url, autocommit=True) as db:
        cursor = db.execute(query)
        return cursor.fetchall() if cursor.description else None


def names(url):
    return [name for (name,) in sql(url, "SELECT name FROM projects ORDER BY 1")]


@pytest.fixture
def with_project(new_database):
    def make(name):
        migrations.migrate(url := new_database())
        run_on(url, lambda db: projects.create(db, name, "owner"))
        return url

    return make


@pytest.fixture
def dump(with_project, tmp_path):
    back_up(with_project("saved"), path := tmp_path / "saved.dump")
    return path


def test_a_backup_of_a_running_server_serves_the_same_to_the_same_tokens(
    new_database, heyaira, home, tmp_path
):
    file, source = tmp_path / "my café backup.dump", new_database()
    with Server(tmp_path / "a", HEYAIRA_DATABASE_URL=source, HEYAIRA_SECRET=SECRET) as server:
        project = Project(server.url, source)
        sample.fill(project)
        token = project.token()
        before, rows = sample.read_all(Client(server.url, token)), project.stored()
        assert heyaira("db", "backup", file, HEYAIRA_DATABASE_URL=source).returncode == 0
        # The advice is the first thing that a refusal gives.
        refused = heyaira("db", "restore", file, HEYAIRA_DATABASE_URL=source)
        assert "holds records already" in refused.stderr
        refused = heyaira("db", "restore", file, "--replace", HEYAIRA_DATABASE_URL=source)
        assert "Stop every HeyAira server" in refused.stderr
        assert "`heyaira serve --stop`" in refused.stderr
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    # Into the empty schema of a server that is already running.
    project.database_url = target = new_database()
    with Server(home, HEYAIRA_DATABASE_URL=target, HEYAIRA_SECRET=SECRET) as server:
        with pytest.raises(HeyAiraError):
            Client(server.url, token).call("task_list")
        assert project.name in server.command("db", "restore", str(file))
        assert project.stored() | {"projects": rows["projects"]} == rows
        client = Client(server.url, token)
        assert sample.read_all(client) == before
        assert sample.next_ids(client) == sample.after_the_skip(target)
        assert Project(server.url, target).id == project.id + 1
    with pytest.raises(psycopg.IntegrityError, match="append-only"):
        sql(target, "DELETE FROM entries")


def test_the_embedded_database_after_a_first_serve_says_what_to_do(dump, heyaira, home):
    with Server(home):
        pass
    refused = heyaira("db", "restore", dump)
    assert refused.returncode == 1
    assert "(default), with no task" in refused.stderr
    assert "--replace" in refused.stderr
    done = heyaira("db", "restore", dump, "--replace")
    assert "Projects: saved." in done.stdout
    assert "heyaira token create" in done.stderr
    assert heyaira("db", "backup", "again.dump").returncode == 0


def test_a_new_data_folder_says_how_to_connect_after_a_restore(dump, heyaira, home):
    assert heyaira("db", "restore", dump).returncode == 0
    with Server(home) as server:
        pass
    assert f"token create PROJECT SUBJECT | HEYAIRA_HOME={home} " in server.log.read_text()
    assert f"connect {server.url} --token-stdin" in server.log.read_text()


def test_a_file_that_cannot_be_restored_changes_nothing(dump, with_project, new_database, tmp_path):
    target, whole = with_project("kept"), dump.read_bytes()
    newer, foreign = with_project("newer"), new_database()
    sql(newer, "INSERT INTO _yoyo_migration VALUES ('x', '9999_later')")
    sql(foreign, "CREATE TABLE projects (name text)")

    def dumped(url):
        program = find_programs("pg_dump")[-1].path
        return subprocess.run([program, "-Fc", url], capture_output=True, check=True).stdout

    def with_checksum(content):
        (file := tmp_path / "summed.dump").write_bytes(content)
        append_checksum(file)
        return file.read_bytes()

    for expected, content in [
        ("not a backup", b""),
        ("project import", b'{"format":"heyaira-export"}\n'),
        ("did not write it", dumped(target)),
        ("cannot be read", with_checksum(whole[:-300])),
        ("another program", with_checksum(dumped(foreign))),
        (r"newer than this HeyAira knows \(9999_later", with_checksum(dumped(newer))),
        # Definitions are not compressed, so pg_restore notices no change in them.
        ("damaged", whole.replace(b"'viewer'", b"'viewes'", 1)),
        ("damaged", whole.replace(b"migration_id,", b"migration_ie,")),
        *(("cut short", whole[:length]) for length in (9, len(whole) // 2, -200, -20, -1)),
    ]:
        (bad := tmp_path / "bad.dump").write_bytes(content)
        with pytest.raises(HeyAiraError, match=expected):
            restore(target, bad, replace=True)
        assert names(target) == ["kept"]
    restore(target, dump, replace=True)
    assert names(target) == ["saved"]


def test_an_older_backup_is_migrated(with_project, new_database, tmp_path):
    old = with_project("old")
    sql(old, "DROP TABLE keys, clients, grants, rotations, attempts")
    sql(old, "DELETE FROM _yoyo_migration WHERE migration_id = '0004_oauth'")
    back_up(old, file := tmp_path / "old.dump")
    assert restore(target := new_database(), file) == ["0004_oauth"]
    assert (names(target), sql(target, "SELECT * FROM grants")) == (["old"], [])


def test_another_programs_tables_are_neither_saved_nor_dropped(
    with_project, new_database, tmp_path
):
    sql(url := with_project("mine"), "CREATE TABLE orders AS SELECT 1 AS total")
    back_up(url, file := tmp_path / "mine.dump")
    sql(url, "UPDATE orders SET total = 2")
    restore(url, file, replace=True)
    assert sql(url, "SELECT * FROM orders") == [(2,)]

    sql(other := new_database(), "CREATE TABLE tasks AS SELECT 1 AS theirs")
    with pytest.raises(psycopg.errors.DuplicateTable):
        restore(other, file, replace=True)
    assert sql(other, "SELECT theirs, to_regclass('projects') FROM tasks") == [(1, None)]


def test_backup_and_restore_know_every_table_and_function(with_project):
    url = with_project("any")
    tables = sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema")
    functions = sql(url, "SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace")
    assert {name for (name,) in tables} <= {*migrations.created("TABLE"), *migrations.BOOKKEEPING}
    assert {name for (name,) in functions} <= set(migrations.created("FUNCTION"))


def test_a_backup_replaces_a_file_only_when_asked(dump, with_project, new_database, tmp_path):
    url, before = with_project("later"), dump.read_bytes()
    for expected, source, path, replace in [
        ("exists already", url, dump, False),
        ("not a regular file", url, tmp_path, True),
        ("Cannot write", url, tmp_path / "missing" / "a.dump", True),
        ("nothing to back up", new_database(), dump, True),
    ]:
        with pytest.raises(HeyAiraError, match=expected):
            back_up(source, path, replace=replace)
    assert dump.read_bytes() == before
    back_up(url, dump, replace=True)
    assert dump.read_bytes() != before


def test_a_failed_pg_dump_leaves_no_file_and_was_given_no_password(
    database_url, server, tmp_path, monkeypatch
):
    seen, program = tmp_path / "seen", tmp_path / "pg_dump"
    program.write_text(f'#!/bin/sh\necho "$*" > {seen}; echo PGDMP; echo "disk full" >&2; exit 1\n')
    program.chmod(0o700)
    monkeypatch.setattr(backup, "find_programs", lambda _: [Program(99, False, program)])
    with psycopg.connect(database_url) as db:
        password = db.info.password or "hunter2"
    with pytest.raises(HeyAiraError, match="disk full"):
        back_up(make_conninfo(database_url, password=password), tmp_path / "a.dump")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pg_dump", "seen"]
    assert "--dbname" in seen.read_text()
    assert "password=" not in seen.read_text()

    monkeypatch.setattr(backup, "find_programs", lambda _: [Program(14, False, program)])
    with pytest.raises(HeyAiraError, match="postgresql-client-"):
        back_up(database_url, tmp_path / "a.dump")
