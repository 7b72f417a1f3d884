"""What a user sees of a project or a journal. How results are ranked is free to change."""

import json
import shutil
from contextlib import chdir

from click.testing import CliRunner

from heyaira.cli import main
from heyaira.journal.place import Journal
from tests.admin.sample import read_all

# A made-up token, whose hash the dump holds.
TOKEN = "hya_" + "0" * 48


def command(*arguments, **variables):
    result = CliRunner().invoke(main, map(str, arguments), env=variables, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.stdout


def read_project(owner, database_url):
    shown = read_all(owner)
    name = shown["probe"]["project"]
    return {
        "tasks": {page["task"]["id"]: page for page in shown["tasks"]},
        "entries": {entry["id"]: entry for entry in shown["entries"]},
        "items": {item["id"]: item for item in shown["walk"]},
        "found": {item["id"]: True for item in shown["search"]},
        "shared_checkpoint": owner.call("context_expand", item_id="c-shared")["items"],
        **{
            noun: command(noun, "list", *of, "--json", HEYAIRA_DATABASE_URL=database_url)
            for noun, *of in (["project"], ["member", name], ["repo", name])
        },
    }


def _is_new_event(item):
    """One that importing the spool file has just made and numbered."""
    return item["kind"] == "event" and item.get("session") not in ("thread-a", "thread-b")


def read_journal(fixtures, folder):
    """Gives `folder` the journal and the spool file of `fixtures`, and reads them."""
    folder.mkdir()
    journal = Journal(folder)
    shutil.copyfile(fixtures / "spool.jsonl", journal.make_folder("spool") / "thread-c.jsonl")
    shutil.copyfile(fixtures / "journal.db", journal.database)

    def ask(*arguments):
        return command("journal", *arguments, "--json")

    with chdir(folder):
        items = ask("expand", "--budget", 20_000)["items"]
        return {
            "items": {item["id"]: item for item in items if not _is_new_event(item)},
            "found": {item["id"]: True for item in ask("expand", "--query", "ledger")["items"]},
            "sessions": {session["session"]: session for session in ask("sessions")},
            "branches": {branch["name"]: branch for branch in ask("branch", "list")},
            "artifacts": ask("artifact", "list"),
            "native_state": ask("native-state", "get", "--session", "thread-a", "--provider", "a"),
        }
