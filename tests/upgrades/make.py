"""`python -m tests.upgrades.make`: save the files that this version of HeyAira writes.

They go to a folder named after the version. Those of released versions must never change.
"""

import json
import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from heyaira import __version__
from heyaira.cli.host.operator import database_url
from heyaira.continuity.text import timestamp
from heyaira.journal import extras, history, spool, writing
from heyaira.journal.checkpoints import write_checkpoint
from heyaira.journal.dismissing import dismiss
from heyaira.journal.place import Journal
from heyaira.journal.upkeep import backups
from heyaira.journal.upkeep.forget import forget
from heyaira.remote.client import Client
from heyaira.store.access import tokens
from smoke.rig.servers import Server
from tests.admin import sample
from tests.journal.support import database_away, message, say, step
from tests.support import SECRET, Project, remember
from tests.upgrades.reading import TOKEN, command, read_journal, read_project


def save_project(fixtures, scratch):
    with (
        database_url() as url,
        Server(scratch / "server", HEYAIRA_DATABASE_URL=url, HEYAIRA_SECRET=SECRET) as server,
    ):
        project = Project(server.url, url)
        owner, _ = sample.fill(project)
        command("db", "erase", project.name, remember(owner, "A mistake"), "--yes")
        project.change(lambda write: tokens.create(write, "owner", TOKEN))
        project.sql("UPDATE _yoyo_log SET username = 'owner', hostname = 'laptop'")
        command("db", "backup", fixtures / "backup.dump")
        command("project", "export", project.name, fixtures / "export.jsonl", "--private")
        return read_project(Client(server.url, TOKEN), url)


def work_in_detail(journal, session):
    """A plan, a choice in a dialog, an edit, a failing check, and words that were taken back."""
    plan = [{"key": "1", "text": "Round the totals", "status": "in_progress"}]
    check = {"program": "pytest", "passed": False, "failing": ["test_halves"]}
    undone = message("Round them up.", session)
    rewind = {"kind": "rewind", "id": "r1", "session": session, "undone": [undone["id"]]}
    records = [
        message("Round the totals of an invoice.", session),
        step("plan", session, action="plan", plan=plan, replaces_plan=True),
        message("Half to even", session, replies_to="Which rounding?"),
        step("edit", session, action="edit", paths=["src/totals.py"]),
        step("pytest -q", session, result="failed", exit_status=1, check=check, lines=["3 != 2"]),
        undone | {"at": timestamp()},
        rewind | {"at": timestamp()},
    ]
    writing.write(journal, records)


def save_journal(fixtures, scratch):
    journal = Journal("/srv/shop")
    writing.begin_run(journal, "thread-a", "codex")
    first = say(journal, "Add refunds to the ledger. We must never store floats.", "thread-a")
    say(journal, "I decided to store cents. Next I will test the ledger.", "thread-a", "assistant")
    say(journal, sample.AWKWARD, "thread-a", "assistant", status="partial")
    writing.write(journal, [step("make test", "thread-a")])
    extras.save_native_state(journal, "thread-a", "a", {"turn": 2})
    with chdir(scratch):
        Path("report.txt").write_text("12 passed")
        inside = Journal("/srv/shop")
        inside.work_tree = scratch  # so that the artifact's path is a relative one
        extras.add_artifact(inside, "thread-a", Path("report.txt"), {"type": "report"})
    writing.end_run(journal, "thread-a")
    history.create_branch(journal, "another-try", "thread-a", first)
    say(journal, "Tidy the docs.", "thread-b")
    with patch("os.uname", lambda: SimpleNamespace(nodename="laptop")):
        forget(journal, say(journal, "Said by mistake.", "thread-b"))
        write_checkpoint(journal, "thread-a")
        work_in_detail(journal, "thread-d")
        dismiss(journal, write_checkpoint(journal, "thread-d"))
    shutil.copyfile(backups.backup(journal)["path"], fixtures / "journal.db")

    with database_away(journal):
        writing.begin_run(journal, "thread-c", "claude")
        say(journal, "Does the ledger round?", "thread-c")
        say(journal, "Half to even.", "thread-c", "assistant")
        writing.end_run(journal, "thread-c")
    (waiting,) = spool.waiting_files(journal)
    shutil.copyfile(waiting, fixtures / "spool.jsonl")
    return read_journal(fixtures, scratch / "reader")


def main():
    for name in [name for name in os.environ if name.startswith("HEYAIRA_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="heyaira-") as folder:
        scratch = Path(folder).resolve()
        os.environ["HEYAIRA_HOME"] = str(scratch / "home")
        (fixtures := scratch / "fixtures").mkdir()
        expected = {
            "project": save_project(fixtures, scratch),
            "journal": save_journal(fixtures, scratch),
        }
        (fixtures / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
        shutil.copytree(fixtures, Path(__file__).with_name(__version__), dirs_exist_ok=True)


if __name__ == "__main__":
    main()
