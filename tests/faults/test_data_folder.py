"""Whatever ends a process, its data folder starts again with every acknowledged write."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path
from threading import Timer

import psutil
import psycopg
import pytest

from heyaira.admin import migrations
from heyaira.admin.embedded import EmbeddedDatabase
from smoke.rig.processes import family, kill, postmaster, wait_for
from smoke.rig.servers import HEYAIRA, embedded_database, environment, scratch_home


@pytest.fixture
def home(home, monkeypatch):
    """Not under pytest's own folder, which each new run closes to root's database user."""
    with scratch_home() as folder:
        monkeypatch.setenv("HEYAIRA_HOME", str(folder))
        yield folder


def test_a_first_run_that_is_killed_in_initdb_leaves_no_litter(home, heyaira):
    with subprocess.Popen([*HEYAIRA, "migrate"], env=environment(home)) as first:
        wait_for(lambda: list(home.glob("database/draft-*/global/pg_control")))
        kill(family(psutil.Process(first.pid)))
    assert heyaira("migrate").stdout.startswith("Applied 0001")
    assert list(home.glob("database/draft-*")) == []


def test_a_migration_that_is_killed_half_way_is_applied_whole_by_the_next(home, heyaira):
    database = EmbeddedDatabase()
    with database.running() as url, psycopg.connect(url) as rival:
        rival.execute("CREATE TABLE messages ()")  # not committed: a later migration waits here
        with subprocess.Popen([*HEYAIRA, "migrate"], env=environment(home)) as first:
            wait_for(lambda: rival.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
            kill([psutil.Process(first.pid), *family(postmaster(home))])
        rival.close()
        assert heyaira("migrate").stdout.startswith("Applied 0001")
        assert migrations.migrate(url) == []


def test_a_database_that_was_left_half_stopped_is_waited_for(home):
    with EmbeddedDatabase().running() as url:
        last_client = psycopg.connect(url)
        postmaster(home).send_signal(signal.SIGTERM)  # it refuses newcomers until that one leaves
        wait_for(lambda: "stopping" in (home / "database/data/postmaster.pid").read_text())
        Timer(0.5, last_client.close).start()
        with EmbeddedDatabase().running() as again:
            psycopg.connect(again).close()


def test_a_folder_that_is_moved_after_a_kill_keeps_its_data(home):
    """Its socket lay elsewhere under the long name, and lies among the data under the short one."""
    before = home.with_name("a name with spaces")
    with embedded_database(before).running() as url:
        migrations.migrate(url)
        kill(family(postmaster(before)))
        subprocess.run(["cp", "-a", before, home], check=True)
    for _ in range(2):
        with EmbeddedDatabase().running() as url:
            assert migrations.migrate(url) == []


def test_a_full_disk_loses_nothing(tmp_path):
    mount = ["unshare", "--mount", "mount", "-t", "tmpfs", "tmpfs", tmp_path]
    if not shutil.which("unshare") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("only root on Linux can mount a small disk")
    check = [sys.executable, "-m", "smoke.faults.full_disk"]
    done = subprocess.run(check, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
