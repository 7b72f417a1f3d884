import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from heyaira.admin import migrations
from heyaira.continuity.errors import HeyAiraError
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
