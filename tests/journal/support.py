"""What the journal's tests share."""

import sqlite3
import subprocess
from contextlib import closing, contextmanager

from heyaira.continuity.records import message_id
from heyaira.continuity.text import timestamp
from heyaira.journal.access import use
from heyaira.journal.connection import Connection, write_connection
from heyaira.journal.history import read_messages, required_run, thread_records
from heyaira.journal.recovery.expand import expand
from heyaira.journal.writing import append_message

LONG_AGO = "2020-01-01T00:00:00.000Z"


def message(text, session="a", role="user", **more):
    return {
        "kind": "message",
        "id": message_id("test", f"{session} {text}", role),
        "session": session,
        "agent": "test",
        "role": role,
        "status": "complete",
        "revision": 1,
        "text": text,
        "at": timestamp(),
    } | more


def step(subject, session="a", **more):
    return {
        "kind": "step",
        "id": "s" + message_id("test", f"{session} {subject}", "assistant")[1:],
        "session": session,
        "agent": "test",
        "at": timestamp(),
        "revision": 1,
        "action": "run",
        "result": "done",
        "subject": subject,
    } | more


def thread(journal, session="a", **options):
    """The words of each message and the subject of each step, in the thread's order."""
    records = use(journal, lambda db: thread_records(db, required_run(db, session), **options))
    return [record.get("text") or record["subject"] for record in records]


def say(journal, text, session="a", role="user", **more):
    return append_message(journal, session, role, text, **more)["id"]


def texts(journal, session="a"):
    return [one["text"] for one in read_messages(journal, session)]


def sql(journal, query, *values):
    with closing(sqlite3.connect(journal.database, isolation_level=None)) as db:
        return db.execute(query, values).fetchall()


def pages(journal, *arguments, cursor=None, budget=2000, between=lambda: None, **options):
    """Every page of an `expand`. The later ones are asked for by their cursor alone."""
    page = expand(journal, *arguments, cursor=cursor, budget=budget, **options)
    yield page
    while page["next_cursor"]:
        between()
        yield (page := expand(journal, cursor=page["next_cursor"], budget=budget))


def items(*arguments, **options):
    return [item for page in pages(*arguments, **options) for item in page["items"]]


def files_holding(folder, text):
    return [p for p in folder.rglob("*") if p.is_file() and text.encode() in p.read_bytes()]


@contextmanager
def database_away(journal):
    """Makes the database impossible to open, even for root, and at once."""
    journal.make_folder()
    aside = journal.folder / "away"
    if journal.database.exists():
        journal.database.rename(aside)
    journal.database.mkdir()
    yield
    journal.database.rmdir()
    if aside.exists():
        aside.rename(journal.database)


def connect_to(journal, project, **more):
    """Saves a connection. The tests that use this send nothing."""
    connection = Connection(
        url="http://127.0.0.1/mcp",
        project=project,
        project_id=project,
        subject="owner",
        token="unused",
        capture=True,
        share_checkpoints=False,
        since=timestamp(),
    )
    write_connection(journal, connection | more)


def git(folder, *arguments):
    identity = ["-c", "user.name=owner", "-c", "user.email=owner@example.org"]
    done = subprocess.run(
        ["git", *identity, *map(str, arguments)], cwd=folder, capture_output=True, check=True
    )
    return done.stdout.decode().strip()


def new_repository(folder):
    folder.mkdir(exist_ok=True)
    git(folder, "init", "--initial-branch=main")
    git(folder, "commit", "--allow-empty", "--message=Start")
    return folder
