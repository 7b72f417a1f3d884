"""Every change to a project: one transaction, under the project's lock, with its events."""

import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, Literal, LiteralString, NamedTuple, TypeVar, cast

import psycopg
from psycopg.pq import TransactionStatus

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.project import Entry, Event, Receipt, Task
from heyaira.continuity.text import compact_json
from heyaira.store.database import OUTCOME_UNKNOWN, Connection, Row, unavailable, values_of
from heyaira.store.search import index
from heyaira.store.search.weighing import Staged, documents_of

T = TypeVar("T")

OPERATOR = "[operator]"

# Two statements in one round trip, which rules out a bound parameter.
_BEGIN = """
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT last_event, last_entry, last_task, last_receipt, skipped_to,
           clock_timestamp() AS now
    FROM projects WHERE id = {:d} FOR NO KEY UPDATE
"""


class Request(NamedTuple):
    """What makes a retry safe: hashes of who asked under which id, and of what they asked."""

    key: bytes
    hash: bytes

    @classmethod
    def of(cls, subject: str, request_id: str, call: object) -> "Request":
        return cls(_digest([subject, request_id]), _digest(call))


@dataclass
class Write:
    db: Connection
    project_id: int
    actor: str | None  # None is the operator
    now: datetime
    skipped_to: int  # where the last restore or import set the counters
    counters: dict[str, int]
    repository: Sequence[str]  # as `Caller` has it
    events: list[Event] = field(default_factory=list)
    # The records to index, each with its position.
    changed: list[tuple[Entry | Task | Receipt, int]] = field(default_factory=list)
    last_insert: tuple[str, Row] | None = None

    @property
    def author(self) -> str:
        """The name that a record shows for the actor."""
        return self.actor or OPERATOR

    async def insert(self, table: LiteralString, /, **values: object) -> None:
        await self.db.run(_insertion(table, *values), project=self.project_id, **values)

    def insert_last(self, table: LiteralString, /, **values: object) -> None:
        """For the one row that the change need not read again: it is sent with the events."""
        assert not self.last_insert
        self.last_insert = _insertion(table, *values), values

    async def update(self, table: LiteralString, number: int, /, **values: object) -> None:
        # A list is sent in binary, since quoting 5,000 paths takes longer than storing them.
        changes = ", ".join(
            f"{name} = %({name}){'b' if value and isinstance(value, list) else 's'}"
            for name, value in values.items()
        )
        statement = f"UPDATE {table} SET {changes} WHERE project_id = %(p)s AND number = %(n)s"
        await self.db.run(statement, p=self.project_id, n=number, **values)

    def next_number(self, kind: Literal["event", "entry", "task", "receipt"]) -> int:
        self.counters[f"last_{kind}"] += 1
        return self.counters[f"last_{kind}"]

    def record(
        self, action: str, target: Entry | Task | Receipt | str, changes: dict[str, Any]
    ) -> None:
        """Note an event. A target that is a record is indexed as it is from now on."""
        number = self.next_number("event")
        version = target.version if isinstance(target, Task) else None
        if not isinstance(target, str):
            self.changed.append((target, number))
            target = target.id
        self.events.append(Event(number, self.now, self.actor, action, target, version, changes))


async def perform(
    db: Connection, project_id: int, actor: str | None, change: Callable[[Write], Awaitable[T]]
) -> T:
    """For a connection that serves nobody else. A server's writes go through `serving.py`."""
    result, is_posting_due = await commit(db, project_id, actor, change)
    if is_posting_due:
        await index.post_waiting(db, project_id, index.SHARED)
    return result


async def commit(
    db: Connection,
    project_id: int,
    actor: str | None,
    change: Callable[[Write], Awaitable[T]],
    request: Request | None = None,
    repository: Sequence[str] = (),
    staged: Staged | None = None,
) -> tuple[T, bool]:
    """Run `change` and commit it with its events, or give the result of its first run.

    With the result comes whether postings are due. If `staged` is given, no large record is weighed
    under the lock: it is among those, or `Unweighed` is raised and nothing is written.
    """
    try:
        locked = await db.execute(_BEGIN.format(project_id), prepare=False)
        locked.nextset()
        if not (row := await locked.fetchone()):
            raise HeyAiraError("not_found", "The project has been deleted.")
        if request and (first := await _first_run(db, project_id, request)):
            await db.rollback()
            return cast(T, first["result"]), False
        write = Write(db, project_id, actor, row.pop("now"), row.pop("skipped_to"), row, repository)
        result = await change(write)
        if staged is None:
            documents = [index.shared_document(project_id, *each) for each in write.changed]
        else:
            documents = documents_of(project_id, write.changed, staged)
        is_posting_due = await _save(write, documents, request, result)
    except BaseException:
        if db.info.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
            await db.rollback()
        raise
    try:
        await db.commit()
    except psycopg.OperationalError:
        advice = "A retry with the same request_id is safe; without one, read first."
        raise unavailable(f"{OUTCOME_UNKNOWN} {advice}") from None
    return result, is_posting_due


async def _first_run(db: Connection, project_id: int, request: Request) -> Row | None:
    first = await db.row(
        """
        SELECT request_hash, result FROM events
        WHERE project_id = %(project)s AND request_key = %(key)s
        """,
        project=project_id,
        key=request.key,
    )
    if first and first["request_hash"] != request.hash:
        raise HeyAiraError(
            "invalid_input",
            "request_id was already used with other arguments. Use a new one for a new call.",
        )
    return first


async def _save(
    write: Write, documents: list[index.Document], request: Request | None, result: Any
) -> bool:
    events = [
        values_of(e, "number", "action", "target", "version", "changes") for e in write.events
    ]
    if request and events:
        events[-1] |= {
            "request_key": f"\\x{request.key.hex()}",
            "request_hash": f"\\x{request.hash.hex()}",
            "result": result,
        }
    insertion, values = write.last_insert or ("SELECT", {})
    is_posting_due = await write.db.value(
        bool,
        f"""
        WITH inserted AS ({insertion}), counted AS (
            UPDATE projects SET last_event = %(last_event)s, last_entry = %(last_entry)s,
                                last_task = %(last_task)s, last_receipt = %(last_receipt)s
            WHERE id = %(project)s
        ), recorded AS (
            INSERT INTO events
            SELECT %(project)s, number, %(now)s, %(actor)s, action, target, version, changes,
                   request_key, request_hash, result
            FROM json_populate_recordset(NULL::events, %(events)s)
        )
        {index.INDEX_DOCUMENTS}
        """,
        project=write.project_id,
        now=write.now,
        actor=write.actor,
        events=compact_json(events),
        documents=index.as_parameter(documents),
        **write.counters,
        **values,
    )
    return bool(is_posting_due)


@cache
def _insertion(table: str, *names: str) -> str:
    slots = ", ".join(f"%({name})s" for name in names)
    return f"INSERT INTO {table} (project_id, {', '.join(names)}) VALUES (%(project)s, {slots})"


def _digest(value: object) -> bytes:
    return hashlib.sha256(compact_json(value).encode()).digest()
