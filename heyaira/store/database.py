"""A connection to PostgreSQL, and the helpers for writing queries."""

import asyncio
import select
import socket
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import fields
from functools import cached_property
from typing import Any, LiteralString, NamedTuple, TypeVar, cast

import msgspec
import psycopg
from psycopg.abc import PQGen
from psycopg.rows import AsyncRowFactory, class_row, dict_row, scalar_row
from psycopg.types.json import set_json_loads
from psycopg.waiting import Ready, Wait

from heyaira.continuity.errors import HeyAiraError

Row = dict[str, Any]  # for a row that one function selects and reads
T = TypeVar("T")

RETRY_AFTER_SECONDS = 2
# A list of records ends with the one that takes it past this. A hundred can hold 400 MB.
READ_BYTES = 3_500_000
# Ends a subquery that the planner must not merge into its parent. A lateral one then stays one
# index lookup a row, where a join could scan a whole project, and its columns are computed once.
FENCE = "OFFSET 0"
# A column as `timestamp` writes a time.
AS_TIMESTAMP = """to_char({} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')"""
OUTCOME_UNKNOWN = "The database stopped answering, and whether this write was stored is unknown."

OPTIONS: dict[str, Any] = {
    "autocommit": True,
    "client_encoding": "utf8",
    "connect_timeout": 5,
    "prepare_threshold": None,
}
_IN_PLACE_MS = 1
_LONG_WORK_SECONDS = 120
_LONG_WORK = """
    SELECT set_config('statement_timeout', %(timeout)s, true),
           set_config('idle_in_transaction_session_timeout', %(timeout)s, true)
"""


set_json_loads(msgspec.json.decode)  # on the event loop, and several times as fast as `json`
# psycopg parses a longer statement again at each call. None of ours has data in its text.
psycopg._queries.MAX_CACHED_STATEMENT_LENGTH = 16_000


class Fetched(NamedTuple):
    rows: list[Row]
    size: int  # in bytes
    is_cut: bool  # the query has further rows


class Connection(psycopg.AsyncConnection[Row]):
    deadline: asyncio.TimerHandle | None = None
    waits_in_place_until = 0.0  # on the monotonic clock

    async def records(self, kind: type[T], query: LiteralString, /, **parameters: Any) -> list[T]:
        """Each column is a keyword argument of `kind`, so a query that does not fit it fails."""
        return await self._fetch(class_row(kind), query, parameters)

    async def record(self, kind: type[T], query: LiteralString, /, **parameters: Any) -> T | None:
        return next(iter(await self.records(kind, query, **parameters)), None)

    async def first_rows(self, query: str, texts: Iterable[str], /, **parameters: Any) -> Fetched:
        """The query's rows, until the columns `texts` have filled the room that a read has."""
        measure = " + ".join(f"octet_length({name}::text)" for name in texts)
        rows = await self.rows(
            f"""
            SELECT * FROM (
                SELECT *, sum(own_size) OVER so_far AS size,
                       lead(true, 1, false) OVER so_far AS more
                FROM (SELECT *, {measure} AS own_size FROM ({query}) ordered {FENCE}) sized
                WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
            ) summed WHERE size - own_size < {READ_BYTES}
            """,
            **parameters,
        )
        size, is_cut = 0, False
        for row in rows:
            size, is_cut = size + row.pop("own_size"), row.pop("more")
            del row["size"]
        return Fetched(rows, size, is_cut)

    async def by_numbers(
        self, selecting: str, texts: Iterable[str], numbers: Iterable[int], /, **parameters: Any
    ) -> Fetched:
        """Those rows of `selecting`, which ends in a WHERE clause, in the order given."""
        query = f"""
            SELECT found.* FROM unnest(%(numbers)s::bigint[]) WITH ORDINALITY AS wanted (n, place),
            LATERAL ({selecting} AND number = n {FENCE}) found ORDER BY place
        """
        return await self.first_rows(query, texts, numbers=array(numbers), **parameters)

    async def values(self, query: LiteralString, /, **parameters: Any) -> list[Any]:
        """The first column of each row."""
        return await self._fetch(scalar_row, query, parameters)

    async def value(self, kind: type[T], query: LiteralString, /, **parameters: Any) -> T | None:
        return next(iter(await self.values(query, **parameters)), None)

    async def rows(self, query: LiteralString, /, **parameters: Any) -> list[Row]:
        return await self._fetch(dict_row, query, parameters)

    async def row(self, query: LiteralString, /, **parameters: Any) -> Row | None:
        return next(iter(await self.rows(query, **parameters)), None)

    async def one(self, query: LiteralString, /, **parameters: Any) -> Row:
        """The row of a query that always gives one."""
        (row,) = await self.rows(query, **parameters)
        return row

    async def run(self, query: LiteralString, /, **parameters: Any) -> int:
        """Run a statement and count the rows that it changed."""
        return (await self._execute(dict_row, query, parameters)).rowcount

    async def wait(self, gen: PQGen[T], *limits: Any, **named: Any) -> T:
        if time.monotonic() < self.waits_in_place_until:
            gen = _answered_in_place(gen, self)
        return await super().wait(gen, *limits, **named)

    def has_input(self, within_ms: int = 0) -> bool:
        poller = select.poll()
        poller.register(self.pgconn.socket, select.POLLIN)
        return bool(poller.poll(within_ms))

    async def close(self) -> None:
        self._cursors.clear()  # they hold their last parameters, in a cycle with this
        await super().close()

    async def allow_long_work(self) -> None:
        """Lift the time limits for this transaction: it indexes megabytes of text."""
        if self.deadline:
            self.sever_after(_LONG_WORK_SECONDS)
            await self.run(_LONG_WORK, timeout=f"{_LONG_WORK_SECONDS}s")

    def sever_after(self, seconds: float | None) -> None:
        """A database that hangs answers no cancel request either, so cut the connection."""
        if self.deadline:
            self.deadline.cancel()
        loop = asyncio.get_running_loop()
        self.deadline = loop.call_later(seconds, _sever, self) if seconds else None

    async def _fetch(self, make: AsyncRowFactory[T], query: str, parameters: Row) -> list[T]:
        cursor = await self._execute(make, query, parameters)
        rows = await cursor.fetchall()
        if cursor.pgresult:
            cursor.pgresult.clear()
        return rows

    async def _execute(
        self, make: AsyncRowFactory[T], query: str, parameters: Row
    ) -> psycopg.AsyncCursor[T]:
        # A cursor that is given the very same string again keeps its adapters. It keeps its
        # row factory too: a query is read as one kind of record.
        if query not in self._cursors:
            self._cursors[query] = query, self.cursor(row_factory=make)
        same_query, cursor = self._cursors[query]
        return await cursor.execute(same_query, parameters)

    @cached_property
    def _cursors(self) -> dict[str, tuple[LiteralString, psycopg.AsyncCursor[Any]]]:
        return {}

    @asynccontextmanager
    async def transaction(
        self, savepoint_name: str | None = None, force_rollback: bool = False
    ) -> AsyncIterator[psycopg.AsyncTransaction]:
        """A commit that gets no answer may still have happened, and the error says so.

        A lone statement that writes needs one too, or its error would say "Nothing was written".
        """
        is_committing = False
        try:
            async with super().transaction(savepoint_name, force_rollback) as transaction:
                yield transaction
                is_committing = True
        except psycopg.OperationalError:
            if not is_committing:
                raise
            raise unavailable(OUTCOME_UNKNOWN) from None


@asynccontextmanager
async def connect(url: str) -> AsyncIterator[Connection]:
    """One connection with no time limit, for an operator's command."""
    async with await Connection.connect(url, row_factory=dict_row, **OPTIONS) as db:
        yield db


def connect_blocking(url: str) -> psycopg.Connection:
    """For work on the schema, beside yoyo and pg_dump. Its rows are tuples."""
    return psycopg.connect(url, **OPTIONS)


def field_names(kind: type) -> list[str]:
    return [field.name for field in fields(kind)]


def columns(kind: type, **computed: str) -> str:
    """The select list for a dataclass. `computed` has the SQL of fields that are no column."""
    return ", ".join(f"{computed[n]} AS {n}" if n in computed else n for n in field_names(kind))


def values_of(record: object, *names: str) -> Row:
    """A dataclass's fields, those named or else all. `asdict` would copy each of them."""
    return {name: getattr(record, name) for name in names or field_names(type(record))}


def array(numbers: Iterable[int]) -> str:
    """An array parameter, to be cast in SQL. psycopg takes ten times as long to adapt a list."""
    return f"{{{','.join(map(str, numbers))}}}"


def unavailable(reason: str) -> HeyAiraError:
    return HeyAiraError(
        "unavailable", f"{reason} Try again shortly.", retry_after=RETRY_AFTER_SECONDS
    )


def _answered_in_place(steps: PQGen[T], db: Connection) -> PQGen[T]:
    """Most answers come sooner than the event loop could be left and reached again."""
    try:
        wanted, until = next(steps), time.monotonic() + _IN_PLACE_MS / 1000
        while wanted == Wait.R and time.monotonic() < until and db.has_input(_IN_PLACE_MS):
            wanted = steps.send(Ready.R)
        while True:
            wanted = steps.send((yield wanted))
    except StopIteration as end:
        return cast(T, end.value)


def _sever(db: Connection) -> None:
    with (
        suppress(OSError, psycopg.Error),
        socket.fromfd(db.fileno(), socket.AF_INET, socket.SOCK_STREAM) as duplicate,
    ):
        duplicate.shutdown(socket.SHUT_RDWR)
