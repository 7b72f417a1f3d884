"""Reading threads: their messages and steps, and the branches that hold them."""

from collections.abc import Iterable, Iterator
from typing import Any, TypedDict, cast

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import Message
from heyaira.continuity.steps import Step
from heyaira.continuity.text import timestamp
from heyaira.continuity.validation import clean_name
from heyaira.journal.access import use, with_database
from heyaira.journal.database import Database, transaction
from heyaira.journal.order import END, IS_MESSAGE
from heyaira.journal.place import Journal
from heyaira.journal.rows import column, first, select, stored_json, with_sound_times
from heyaira.journal.storage import StoredRun, add_event, latest_run, run_named

# Of a row of `branches`. A hook may record a call in a thread of which no word is captured.
_IS_VISIBLE = f"""(EXISTS (SELECT 1 FROM history WHERE branch = name AND {IS_MESSAGE})
    OR NOT EXISTS (SELECT 1 FROM history WHERE branch = name AND kind = 'step'))"""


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


def as_message(*, seq: int, event: int, sent: int, **fields: str | int | None) -> Message:
    """A row of `messages`, without the journal's own bookkeeping."""
    flags = {flag: True for flag in ("progress", "is_plan") if fields.pop(flag)}
    if fields["replies_to"] is None:
        del fields["replies_to"]
    return cast(Message, {"kind": "message", **fields, **flags})


def as_step(record: str) -> Step:
    return cast(Step, with_sound_times(stored_json(record)))


def visible_run(db: Database, session: str) -> StoredRun | None:
    """The session's latest run, unless steps are all that it has."""
    run = latest_run(db, clean_name(session, "session"))
    query = f"SELECT 1 FROM branches WHERE name = ? AND {_IS_VISIBLE}"
    return run if run and column(db, query, (run.branch,)) else None


def required_run(db: Database, session: str) -> StoredRun:
    if run := visible_run(db, session):
        return run
    raise HeyAiraError(
        "not_found", "This journal has no such session. `heyaira journal sessions` lists them."
    )


def thread_records(db: Database, run: StoredRun, last_steps: int = END) -> list[Message | Step]:
    """The history of the run's branch in its true order, less what was rewound.

    Before the `last_steps`, those that are routine are left out.
    """
    counted = "FROM history WHERE branch = :branch AND NOT is_rewound AND kind = 'step'"
    values = {"branch": run.branch, "last": last_steps}
    steps = db.execute(
        f"""SELECT position, arrival, steps.record FROM history JOIN steps ON id = history.record
            WHERE change IN (SELECT change {counted} AND NOT is_routine) OR change IN
                (SELECT change {counted} ORDER BY position DESC, arrival DESC LIMIT :last)""",
        values,
    )
    placed: dict[tuple[int, int], Message | Step] = dict(_placed_messages(db, run))
    placed |= {(position, arrival): as_step(record) for position, arrival, record in steps}
    return [placed[place] for place in sorted(placed)]


def thread_messages(db: Database, run: StoredRun) -> list[Message]:
    """The messages among its `thread_records`."""
    return [message for _, message in _placed_messages(db, run)]


def closing_message(db: Database, branch: str) -> Message | None:
    """The branch's last record, unless that is a step."""
    query = """SELECT * FROM messages WHERE id = (
                   SELECT record FROM history WHERE branch = ? AND NOT is_rewound
                   ORDER BY position DESC, arrival DESC LIMIT 1)"""
    return first(db, as_message, query, (branch,))


def _placed_messages(db: Database, run: StoredRun) -> Iterator[tuple[tuple[int, int], Message]]:
    query = f"""SELECT position, arrival, m.* FROM history JOIN messages m ON m.id = record
                WHERE branch = ? AND {IS_MESSAGE} AND NOT is_rewound ORDER BY position, arrival"""

    def placed(position: int, arrival: int, **row: Any) -> tuple[tuple[int, int], Message]:
        return (position, arrival), as_message(**row)

    return select(db, placed, query, (run.branch,))


def runs_of(db: Database, records: Iterable[Message | Step]) -> dict[str, StoredRun]:
    """By a record's `run`: what tells its destination, and whether it is held."""
    return {name: run_named(db, name) for name in {record["run"] for record in records}}


def history_state(db: Database, branch: str) -> str:
    """A text that changes whenever the branch's messages, steps or order do."""
    query = "SELECT count(*), max(change) FROM history WHERE branch = ?"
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
    return visible_run(db, session)


@with_database
def read_messages(db: Database, _: Journal, session: str) -> list[Message]:
    run = latest_run(db, clean_name(session, "session"))
    return thread_messages(db, run) if run else []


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
            """SELECT h.branch, m.id, m.session, h.position, h.arrival
               FROM history h JOIN messages m ON m.id = h.record JOIN runs r ON r.id = m.run
               WHERE h.branch = coalesce(?, r.branch) AND m.id = coalesce(?, m.id)
               ORDER BY h.position DESC, h.arrival DESC LIMIT 1""",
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
        db.execute(
            """INSERT INTO history (branch, record, kind, is_routine, is_rewound, position, arrival)
               SELECT ?, record, kind, is_routine, is_rewound,
                   -row_number() OVER (ORDER BY position DESC, arrival DESC), 0
               FROM history WHERE branch = ? AND kind != 'forgotten'
                   AND (position, arrival) <= (?, ?)""",
            (name, source, *(place if up_to else (END, END))),
        )
        add_event(db, "branch.created", said_in, last, name=name)
    return _branches(db, name)[0]


@with_database
def list_branches(db: Database, _: Journal) -> list[Branch]:
    return _branches(db, None)


def _branches(db: Database, name: str | None) -> list[Branch]:
    query = f"""
        SELECT *, (SELECT count(*) FROM history WHERE branch = name AND {IS_MESSAGE}) AS messages
        FROM branches WHERE name = coalesce(?, name) AND {_IS_VISIBLE} ORDER BY created_at DESC"""
    return list(select(db, Branch, query, (name,)))


def commits_of_others(journal: Journal, session: str) -> tuple[str, ...]:
    """Those that other threads made lately, by their ids as Git shortened them."""
    query = """
        SELECT json_extract(value, '$.id') AS made
        FROM (SELECT session, record FROM steps ORDER BY seq DESC LIMIT 2000) step,
             json_each(step.record, '$.commits')
        WHERE session <> ? AND made <> ''"""
    if not journal.database.exists():
        return ()
    return tuple(use(journal, lambda db: column(db, query, (session,))))
