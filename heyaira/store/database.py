"""Connections to PostgreSQL. Driver errors become the contract's errors here."""

import asyncio
import logging
import select
import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, LiteralString

import psycopg
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from heyaira.continuity.errors import HeyAiraError

Row = dict[str, Any]

RETRY_AFTER_SECONDS = 2

_log = logging.getLogger(__name__)
_OPTIONS: dict[str, Any] = {
    "autocommit": True,
    "row_factory": dict_row,
    "client_encoding": "utf8",
    "connect_timeout": 5,
    "prepare_threshold": None,
}
# Every query is written for one index. A plan cached while a table was small must not scan it.
_SESSION = """
    SELECT set_config('jit', 'off', false),
           set_config('plan_cache_mode', 'force_generic_plan', false),
           set_config('enable_seqscan', 'off', false),
           set_config('enable_bitmapscan', 'off', false),
           set_config('statement_timeout', %(timeout)s, false),
           set_config('idle_in_transaction_session_timeout', %(timeout)s, false)
"""


class Connection(psycopg.AsyncConnection[Row]):
    async def rows(self, query: LiteralString, /, **parameters: Any) -> list[Row]:
        return await (await self.execute(query, parameters)).fetchall()

    async def row(self, query: LiteralString, /, **parameters: Any) -> Row | None:
        return await (await self.execute(query, parameters)).fetchone()

    async def one(self, query: LiteralString, /, **parameters: Any) -> Row:
        """The row of a query that always gives one."""
        (row,) = await self.rows(query, **parameters)
        return row

    async def run(self, query: LiteralString, /, **parameters: Any) -> int:
        """Run a statement and count the rows that it changed."""
        return (await self.execute(query, parameters)).rowcount


class Database:
    """A server process's pool. No caller waits on it for much longer than `timeout` seconds."""

    def __init__(self, url: str, size: int, timeout: float) -> None:
        self._timeout = timeout
        self._pool = AsyncConnectionPool(
            url,
            connection_class=Connection,
            kwargs=_OPTIONS,
            configure=self._configure,
            min_size=min(2, size),
            max_size=size,
            max_waiting=1000,
            timeout=timeout / 2,
            # Give up soon and try afresh at the next call, instead of backing off for minutes.
            reconnect_timeout=1,
            open=False,
        )

    async def open(self) -> None:
        await self._pool.open()

    async def close(self) -> None:
        await self._pool.close()

    @asynccontextmanager
    async def connection(self, timeout: float | None = None) -> AsyncIterator[Connection]:
        try:
            db = await self._pool.getconn()
            while _was_dropped(db):
                await db.close()
                await self._pool.putconn(db)
                db = await self._pool.getconn()
            # A database that hangs answers no cancel request either, so cut the connection.
            deadline = asyncio.get_running_loop().call_later(timeout or self._timeout, _sever, db)
            try:
                yield db
            finally:
                deadline.cancel()
                await self._pool.putconn(db)
        except (
            psycopg.OperationalError,
            psycopg.errors.ReadOnlySqlTransaction,
            psycopg.errors.IdleInTransactionSessionTimeout,
        ) as error:
            _log.warning("database unavailable", extra={"cause": type(error).__name__})
            raise unavailable("The database is not answering. Nothing was written.") from None

    async def _configure(self, db: Connection) -> None:
        backend = await db.one("SELECT pg_backend_pid() AS pid")
        # Behind a pooler such as PgBouncer the two differ, and session state is not ours to keep.
        if backend["pid"] == db.info.backend_pid:
            await db.run(_SESSION, timeout=f"{int(self._timeout * 1000)}ms")
            db.prepare_threshold = 0


@asynccontextmanager
async def connect(url: str) -> AsyncIterator[Connection]:
    """One connection with no time limit, for an operator's command."""
    async with await Connection.connect(url, **_OPTIONS) as db:
        yield db


def array(numbers: Iterable[int]) -> str:
    """An array parameter, to be cast in SQL. psycopg takes ten times as long to adapt a list."""
    return f"{{{','.join(map(str, numbers))}}}"


def unavailable(reason: str) -> HeyAiraError:
    return HeyAiraError(
        "unavailable", f"{reason} Try again shortly.", retry_after=RETRY_AFTER_SECONDS
    )


def _was_dropped(db: Connection) -> bool:
    """An idle connection has nothing to read, unless the server has closed it."""
    poller = select.poll()
    poller.register(db.fileno(), select.POLLIN)
    return bool(poller.poll(0))


def _sever(db: Connection) -> None:
    with (
        suppress(OSError, psycopg.Error),
        socket.fromfd(db.fileno(), socket.AF_INET, socket.SOCK_STREAM) as duplicate,
    ):
        duplicate.shutdown(socket.SHUT_RDWR)
