"""Reading threads: their messages, and the branches that hold them."""

import sqlite3
from typing import Any

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import Message
from heyaira.continuity.text import timestamp
from heyaira.continuity.validation import clean_name
from heyaira.journal.access import rows, with_database
from heyaira.journal.database import Database, transaction
from heyaira.journal.place import Journal
from heyaira.journal.storage import add_event, latest_run

_THREADS_TO_CHOOSE_FROM = 50


def as_message(row: sqlite3.Row) -> Message:
    message = Message(
        kind="message",
        id=row["id"],
        session=row["session"],
        agent=row["agent"],
        role=row["role"],
        status=row["status"],
        revision=row["revision"],
        text=row["text"],
        at=row["at"],
        run=row["run"],
    )
    if row["progress"]:
        message["progress"] = True
    return message


def required_run(db: Database, session: str) -> sqlite3.Row:
    if run := latest_run(db, clean_name(session, "session")):
        return run
    raise HeyAiraError(
        "not_found", "This journal has no such session. `heyaira journal sessions` lists them."
    )


def history_rows(db: Database, branch: str) -> list[sqlite3.Row]:
    """A branch's messages, oldest first, each with its run's `destination` and `held`."""
    return db.execute(
        """SELECT m.*, r.destination, r.held
           FROM branch_messages b JOIN messages m USING (seq) JOIN runs r ON r.id = m.run
           WHERE b.branch = ? ORDER BY b.at, b.seq""",
        (branch,),
    ).fetchall()


def history_state(db: Database, branch: str) -> tuple[int, str]:
    """How many messages a branch has, and a text that changes whenever they do."""
    count, event = db.execute(
        """SELECT count(*), max(m.event) FROM branch_messages b JOIN messages m USING (seq)
           WHERE b.branch = ?""",
        (branch,),
    ).fetchone()
    return count, f"{count} {event}"


def recent_sessions(db: Database, limit: int = -1) -> list[dict[str, Any]]:
    """Sessions that have messages, the last to speak first."""
    return rows(
        db,
        """SELECT session, agent, branch, work_tree, max(last_message_at) AS last_message_at
           FROM runs WHERE last_message_at IS NOT NULL
           GROUP BY session ORDER BY 5 DESC, seq DESC LIMIT ?""",
        limit,
    )


@with_database
def list_sessions(db: Database, _: Journal, limit: int = -1) -> list[dict[str, Any]]:
    return recent_sessions(db, limit)


@with_database
def last_run(db: Database, _: Journal, session: str) -> sqlite3.Row | None:
    return latest_run(db, clean_name(session, "session"))


@with_database
def read_messages(db: Database, _: Journal, session: str) -> list[Message]:
    """The history of the session's branch, oldest first."""
    run = latest_run(db, clean_name(session, "session"))
    return [as_message(row) for row in history_rows(db, run["branch"])] if run else []


@with_database
def create_branch(
    db: Database, _: Journal, name: str, session: str | None = None, up_to: str | None = None
) -> dict[str, Any]:
    """Copy a session's history, or the one that the message `up_to` was said in, up to there."""
    name = clean_name(name, "The branch's name")
    with transaction(db):
        source, last = _branch_point(db, session, up_to)
        added = db.execute(
            "INSERT OR IGNORE INTO branches VALUES (?, ?, ?)", (name, last["id"], timestamp())
        )
        if not added.rowcount:
            raise HeyAiraError("invalid_input", f"There is already a branch named {name}.")
        copied = db.execute(
            """INSERT INTO branch_messages
               SELECT ?, at, seq FROM branch_messages WHERE branch = ? AND (at, seq) <= (?, ?)""",
            (name, source, last["at"], last["seq"]),
        )
        add_event(db, "branch.created", last["session"], last["id"], name=name)
    return {"name": name, "copied_up_to": last["id"], "messages": copied.rowcount}


@with_database
def list_branches(db: Database, _: Journal) -> list[dict[str, Any]]:
    return rows(
        db,
        """SELECT *, (SELECT count(*) FROM branch_messages WHERE branch = name) AS messages
           FROM branches ORDER BY created_at DESC""",
    )


def _branch_point(db: Database, session: str | None, up_to: str | None) -> tuple[str, sqlite3.Row]:
    if session is not None:
        branch = required_run(db, session)["branch"]
    elif up_to is not None:
        branch = None
    else:
        raise HeyAiraError("invalid_input", "Give --session, --up-to or both to branch from.")
    last = db.execute(
        """SELECT b.branch, m.* FROM branch_messages b JOIN messages m USING (seq)
               JOIN runs r ON r.id = m.run
           WHERE b.branch = coalesce(?, r.branch) AND m.id = coalesce(?, m.id)
           ORDER BY b.at DESC, b.seq DESC LIMIT 1""",
        (branch, None if up_to is None else clean_name(up_to, "--up-to")),
    ).fetchone()
    if last is None:
        raise HeyAiraError("not_found", "That history has no such message to branch from.")
    return last["branch"], last


def choose_thread(
    db: Database, journal: Journal, session: str | None, git_branch: str | None = None
) -> tuple[sqlite3.Row | None, str]:
    """The latest run of the thread to recover, and the rule that chose it."""
    if session is not None:
        run = latest_run(db, clean_name(session, "session"))
        said = "SELECT 1 FROM branch_messages WHERE branch = ?"
        if run and db.execute(said, (run["branch"],)).fetchone():
            return run, "session"
    threads = recent_sessions(db, _THREADS_TO_CHOOSE_FROM)
    for thread in threads:
        checkpointed = db.execute(
            """SELECT json_extract(record, '$.git.branch') FROM checkpoints
               WHERE session = ? ORDER BY seq DESC""",
            (thread["session"],),
        ).fetchone()
        if git_branch and checkpointed and checkpointed[0]:
            if checkpointed[0] == git_branch:
                return latest_run(db, thread["session"]), "branch"
        elif thread["work_tree"] == str(journal.work_tree):
            return latest_run(db, thread["session"]), "work tree"
    return (latest_run(db, threads[0]["session"]) if threads else None), "latest"
