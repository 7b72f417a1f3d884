from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from heyaira.admin import migrations
from heyaira.continuity.errors import HeyAiraError
from smoke.rig.processes import wait_for
from tests.support import SECRET, at_once


def test_of_processes_that_migrate_together_one_does_it(new_database, heyaira):
    url = new_database()
    runs = at_once([lambda: heyaira("migrate", HEYAIRA_DATABASE_URL=url)] * 3)
    assert [(run.returncode, run.stderr) for run in runs] == [(0, "")] * 3
    assert sorted(run.stdout.split()[0] for run in runs) == ["Applied", "The", "The"]
    assert migrations.migrate(url) == []


def test_a_newer_schema_is_refused(new_database, heyaira):
    url = new_database()
    assert heyaira("migrate", HEYAIRA_DATABASE_URL=url).returncode == 0
    with psycopg.connect(url) as db:
        db.execute(
            "INSERT INTO _yoyo_migration (migration_hash, migration_id) VALUES ('x', '9999_later')"
        )
    run = heyaira("serve", "--port", 0, HEYAIRA_DATABASE_URL=url, HEYAIRA_SECRET=SECRET)
    assert run.returncode == 1
    assert "newer than this HeyAira knows (9999_later)" in run.stderr
    with pytest.raises(HeyAiraError, match="newer"):
        migrations.migrate(url)


def test_a_failed_migration_leaves_nothing_and_a_dead_ones_lock_stops_nothing(
    new_database, heyaira
):
    url = new_database()
    with psycopg.connect(url, autocommit=True) as db:
        db.execute("CREATE TABLE documents (of_another_program text)")
        failed = heyaira("migrate", HEYAIRA_DATABASE_URL=url)
        assert (failed.returncode, "Traceback" in failed.stderr) == (1, False)
        assert db.execute("SELECT to_regclass('projects')").fetchone() == (None,)
        db.execute("DROP TABLE documents")
        db.execute("INSERT INTO yoyo_lock (locked, ctime, pid) VALUES (1, now(), 1)")
    assert heyaira("migrate", HEYAIRA_DATABASE_URL=url).stdout.startswith("Applied 0001")


def test_a_database_that_cannot_be_used_is_named_without_its_password(postgres, heyaira):
    for url in (make_conninfo(postgres, dbname="missing", password="hunter2"), "db://a:hunter2@b"):
        run = heyaira("migrate", HEYAIRA_DATABASE_URL=url)
        assert (run.returncode, len(run.stderr.splitlines())) == (1, 1)
        assert "hunter2" not in run.stderr


def test_a_user_with_no_name_can_migrate(new_database, monkeypatch):
    def no_name():
        raise OSError("No username set in the environment")

    monkeypatch.setattr("getpass.getuser", no_name)
    assert migrations.migrate(new_database())


def test_a_task_that_an_older_server_is_writing_is_counted(new_database, monkeypatch, tmp_path):
    url = make_conninfo(new_database(), options="-c default_transaction_isolation=serializable")
    for name in migrations.KNOWN:
        if name < "0010":
            (tmp_path / f"{name}.sql").write_bytes((migrations.FOLDER / f"{name}.sql").read_bytes())
    with monkeypatch.context() as older:
        older.setattr(migrations, "FOLDER", tmp_path)
        migrations.migrate(url)
    with ThreadPoolExecutor(1) as thread, psycopg.connect(url) as db:
        db.execute(
            """
            WITH p AS (INSERT INTO projects (name) VALUES ('app') RETURNING id)
            INSERT INTO tasks (project_id, number, version, title, status, created_at, updated_at,
                               updated_by)
            SELECT id, 1, 1, 'A task', 'todo', now(), now(), 'owner' FROM p
            """
        )
        migrating = thread.submit(migrations.migrate, url)
        waiting = "SELECT FROM pg_locks WHERE relation = 'tasks'::regclass AND NOT granted"
        wait_for(lambda: db.execute(waiting).rowcount)
        db.commit()
        assert "0010_open_tasks" in migrating.result()
        assert db.execute("SELECT status, tasks FROM task_counts").fetchall() == [("todo", 1)]
