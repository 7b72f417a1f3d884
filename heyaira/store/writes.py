"""Every change to a project: one transaction, under the project's lock, with its events."""

import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeVar

import psycopg
from psycopg import sql
from psycopg.pq import TransactionStatus

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.text import compact_json
from heyaira.store.database import Connection, Row, unavailable
from heyaira.store.search.index import INDEX_DOCUMENTS, Document

T = TypeVar("T")

_MANY_TERMS = 10_000
# Two statements in one round trip, which rules out a bound parameter.
_BEGIN = sql.SQL("""
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT last_event, last_entry, last_task, last_receipt, clock_timestamp() AS now
    FROM projects WHERE id = {} FOR NO KEY UPDATE
""")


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
    counters: Row
    events: list[Row] = field(default_factory=list)
    documents: list[Document] = field(default_factory=list)

    def next_number(self, kind: Literal["event", "entry", "task", "receipt"]) -> int:
        self.counters[f"last_{kind}"] += 1
        number: int = self.counters[f"last_{kind}"]
        return number

    def record(
        self,
        action: str,
        target: str,
        changes: Row,
        document: Document | None = None,
        version: int | None = None,
    ) -> None:
        """Note an event, and the search document that its target has from now on."""
        number = self.next_number("event")
        self.events.append(
            {
                "number": number,
                "action": action,
                "target": target,
                "version": version,
                "changes": changes,
            }
        )
        if document:
            self.documents.append({**document, "position": number})


async def perform(
    db: Connection,
    project_id: int,
    actor: str | None,
    change: Callable[[Write], Awaitable[T]],
    request: Request | None = None,
) -> T:
    """Run `change` and commit it with its events, or give the result of its first run."""
    try:
        locked = await db.execute(_BEGIN.format(project_id), prepare=False)
        locked.nextset()
        (counters,) = await locked.fetchall()
        if request and (first := await _first_run(db, project_id, request)):
            await db.commit()
            replayed: T = first["result"]
            return replayed
        write = Write(db, project_id, actor, counters.pop("now"), counters)
        result = await change(write)
        await _save(write, request, result)
    except BaseException:
        if db.info.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
            await db.rollback()
        raise
    try:
        await db.commit()
    except psycopg.OperationalError:
        raise unavailable(
            "The database stopped answering, and whether this write was stored is unknown. "
            "A retry with the same request_id is safe; without one, read first."
        ) from None
    return result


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


async def _save(write: Write, request: Request | None, result: Any) -> None:
    if request and write.events:
        write.events[-1] |= {
            "request_key": f"\\x{request.key.hex()}",
            "request_hash": f"\\x{request.hash.hex()}",
            "result": result,
        }
    if any(len(document["weights"] or ()) > _MANY_TERMS for document in write.documents):
        await write.db.allow_long_work()
    await write.db.run(
        f"""
        WITH counted AS (
            UPDATE projects SET last_event = %(last_event)s, last_entry = %(last_entry)s,
                                last_task = %(last_task)s, last_receipt = %(last_receipt)s
            WHERE id = %(project)s
        ), recorded AS (
            INSERT INTO events
            SELECT %(project)s, number, %(now)s, %(actor)s, action, target, version, changes,
                   request_key, request_hash, result
            FROM json_populate_recordset(NULL::events, %(events)s)
        )
        {INDEX_DOCUMENTS}
        """,
        project=write.project_id,
        now=write.now,
        actor=write.actor,
        events=compact_json(write.events),
        documents=compact_json(write.documents),
        **write.counters,
    )


def _digest(value: object) -> bytes:
    return hashlib.sha256(compact_json(value).encode()).digest()
