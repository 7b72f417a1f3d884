"""Reading threads: their messages, and the branches that hold them."""

from collections.abc import Iterable
from typing import TypedDict, cast

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import Match, Message
from heyaira.continuity.text import timestamp
from heyaira.continuity.validation import clean_name
from heyaira.journal.access import with_database
from heyaira.journal.database import Database, transaction
from heyaira.journal.place import Journal
from heyaira.journal.rows import select
from heyaira.journal.storage import StoredRun, add_event, latest_run, run_named

_THREADS_TO_CHOOSE_FROM = 50


class Session(TypedDict):
    session: str
    agent: str
    branch: str
    work_tree: str
    last_message_at: str


class Branch(TypedDict):
    name: str
    copied_up_to: str | None
    created_at: str
    messages: int


def as_message(*, seq: int, event: int, sent: int, progress: int, **fields: str | int) -> Message:
    """A row of `messages`, without the journal's own bookkeeping."""
    return cast(Message, {"kind": "message", **fields} | ({"progress": True} if progress else {}))


def required_run(db: Database, session: str) -> StoredRun:
    if run := latest_run(db, clean_name(session, "session")):
        return run
    raise HeyAiraError(
        "not_found", "This journal has no such session. `heyaira journal sessions` lists them."
    )


def thread_records(db: Database, run: StoredRun) -> list[Message]:
    """The history of the run's branch, oldest first."""
    query = """SELECT m.* FROM branch_messages b JOIN messages m USING (seq)
               WHERE b.branch = ? ORDER BY b.at, b.seq"""
    return list(select(db, as_message, query, (run.branch,)))


def runs_of(db: Database, records: Iterable[Message]) -> dict[str, StoredRun]:
    """By a record's `run`: what tells its destination, and whether it is held."""
    return {name: run_named(db, name) for name in {record["run"] for record in records}}


def history_state(db: Database, branch: str) -> str:
    """A text that changes whenever the branch's messages do."""
    query = """SELECT count(*), max(m.event) FROM branch_messages b JOIN messages m USING (seq)
               WHERE b.branch = ?"""
    return "{} {}".format(*db.execute(query, (branch,)).fetchone())


def recent_sessions(db: Database, limit: int = -1) -> list[Session]:
    """Sessions that have messages, the last to speak first."""
    query = """SELECT session, agent, branch, work_tree, max(last_message_at) AS last_message_at
               FROM runs WHERE last_message_at IS NOT NULL
               GROUP BY session ORDER BY 5 DESC, seq DESC LIMIT ?"""
    return list(select(db, Session, query, (limit,)))


@with_database
def list_sessions(db: Database, _: Journal, limit: int = -1) -> list[Session]:
    return recent_sessions(db, limit)


@with_database
def last_run(db: Database, _: Journal, session: str) -> StoredRun | None:
    return latest_run(db, clean_name(session, "session"))


@with_database
def read_messages(db: Database, _: Journal, session: str) -> list[Message]:
    run = latest_run(db, clean_name(session, "session"))
    return thread_records(db, run) if run else []


@with_database
def create_branch(
    db: Database, _: Journal, name: str, session: str | None = None, up_to: str | None = None
) -> Branch:
    """Copy a session's history, or the one that the message `up_to` was said in, up to there."""
    name, now = clean_name(name, "The branch's name"), timestamp()
    if session is None and up_to is None:
        raise HeyAiraError("invalid_input", "Give --session, --up-to or both to branch from.")
    with transaction(db):
        point = db.execute(
            """SELECT b.branch, m.id, m.session, b.at, b.seq
               FROM branch_messages b JOIN messages m USING (seq) JOIN runs r ON r.id = m.run
               WHERE b.branch = coalesce(?, r.branch) AND m.id = coalesce(?, m.id)
               ORDER BY b.at DESC, b.seq DESC LIMIT 1""",
            (
                None if session is None else required_run(db, session).branch,
                None if up_to is None else clean_name(up_to, "--up-to"),
            ),
        ).fetchone()
        if point is None:
            raise HeyAiraError("not_found", "That history has no such message to branch from.")
        source, last, said_in, *place = point
        added = db.execute("INSERT OR IGNORE INTO branches VALUES (?, ?, ?)", (name, last, now))
        if not added.rowcount:
            raise HeyAiraError("invalid_input", f"There is already a branch named {name}.")
        copied = db.execute(
            """INSERT INTO branch_messages
               SELECT ?, at, seq FROM branch_messages WHERE branch = ? AND (at, seq) <= (?, ?)""",
            (name, source, *place),
        )
        add_event(db, "branch.created", said_in, last, name=name)
    return Branch(name=name, copied_up_to=last, created_at=now, messages=copied.rowcount)


@with_database
def list_branches(db: Database, _: Journal) -> list[Branch]:
    query = """SELECT *, (SELECT count(*) FROM branch_messages WHERE branch = name) AS messages
               FROM branches ORDER BY created_at DESC"""
    return list(select(db, Branch, query))


def choose_thread(
    db: Database, journal: Journal, session: str | None, git_branch: str | None = None
) -> tuple[StoredRun | None, Match]:
    """The latest run of the thread to recover, and the rule that chose it."""
    if session is not None:
        run = latest_run(db, clean_name(session, "session"))
        said = "SELECT 1 FROM branch_messages WHERE branch = ?"
        if run and db.execute(said, (run.branch,)).fetchone():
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
    return (latest_run(db, threads[0]["session"]) if threads else None), "candidate"
