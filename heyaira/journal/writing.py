"""Recording a thread. When one of these returns, its record is on disk: stored, or spooled."""

from collections.abc import Iterable
from typing import TypedDict

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import Finish, Local, Message, Role, Run, Status, message_id
from heyaira.continuity.text import compact_json, timestamp
from heyaira.continuity.validation import clean_text, validate_local
from heyaira.journal import spool
from heyaira.journal.connection import connection_now, destination_of
from heyaira.journal.database import FAILURES, is_corruption, opened, transaction
from heyaira.journal.place import Journal
from heyaira.journal.storage import UNNAMED_AGENT, Entry, Outcome, new_id, store_all

# A prompt waits no longer than this for the database; then the spool takes its record.
_PATIENCE_SECONDS = 0.75
# Under one idempotency key, a later status replaces an earlier one.
_REVISIONS = {"pending": 0, "partial": 1, "failed": 2, "complete": 3}


class Written(TypedDict):
    id: str
    result: Outcome


def begin_run(
    journal: Journal, session: str, agent: str = UNNAMED_AGENT, branch: str | None = None
) -> Written:
    """Optional: a message that finds no open run begins one."""
    run = Run(kind="run", id=new_id("r"), session=session, agent=agent, at=timestamp())
    if branch is not None:
        run["branch"] = branch
    return write(journal, [run])[0]


def append_message(
    journal: Journal,
    session: str,
    role: Role,
    text: str,
    status: Status = "complete",
    idempotency_key: str | None = None,
) -> Written:
    """A message that has no id from a harness. Without a key, every call makes a new one."""
    identity = compact_json([session, idempotency_key or new_id("")])
    message = Message(
        kind="message",
        id=message_id("journal", identity, role),
        session=session,
        agent=UNNAMED_AGENT,
        role=role,
        status=status,
        revision=_REVISIONS[status],
        text=text,
        at=timestamp(),
    )
    written = write(journal, [message])[0]
    if written["result"] == "conflict":
        raise HeyAiraError(
            "invalid_input",
            f"That idempotency key already belongs to {written['id']}, which has other text. "
            "Nothing was stored; use a new key for a new message.",
        )
    return written


def end_run(journal: Journal, session: str, status: Status = "complete") -> Written:
    finish = Finish(kind="finish", id=new_id("f"), session=session, status=status, at=timestamp())
    return write(journal, [finish])[0]


def write(journal: Journal, records: Iterable[Local], *, imported: bool = False) -> list[Written]:
    """Filter and store records in one transaction. If one is invalid, none is written.

    What is `imported`, or was said before the repository was connected, waits for a manual sync.
    """
    entries = _entries(journal, records, imported)
    outcomes: list[Outcome]
    try:
        with opened(journal, _PATIENCE_SECONDS) as db:
            spool.import_waiting(db, journal)
            with transaction(db):
                outcomes = store_all(db, journal, entries)
    except (*FAILURES, OSError, HeyAiraError) as error:
        _spool(journal, entries, error)
        outcomes = ["spooled"] * len(entries)
    return [
        Written(id=entry.record["id"], result=outcome)
        for entry, outcome in zip(entries, outcomes, strict=True)
    ]


def _entries(journal: Journal, records: Iterable[Local], imported: bool) -> list[Entry]:
    connection = connection_now(journal)
    since = connection["since"] if connection and connection["capture"] and not imported else None
    work_tree = clean_text(str(journal.work_tree), "The work tree's path")
    destination = destination_of(connection)
    return [
        Entry(record, work_tree, destination, held=since is None or record["at"] < since)
        for record in map(validate_local, records)
    ]


def _spool(journal: Journal, entries: list[Entry], cause: Exception) -> None:
    by_session: dict[str, list[Entry]] = {}
    for entry in entries:
        by_session.setdefault(entry.record["session"], []).append(entry)
    reason = str(cause).rstrip(".")
    try:
        paths = [spool.append(journal, *group) for group in by_session.items()]
    except OSError as error:
        raise HeyAiraError(
            "unavailable",
            f"NOT SAVED: the journal's database failed ({reason}) and so did its spool ({error}). "
            f"Check that {journal.folder} is writable and its disk has room.",
        ) from None
    then = "Run `heyaira journal recover`" if is_corruption(cause) else "A later command imports it"
    journal.notes += [f"The database failed ({reason}). Saved in {p}. {then}." for p in paths]
