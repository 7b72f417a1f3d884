"""A server's connections. Driver errors become the contract's errors here."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from typing import NamedTuple

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from heyaira.continuity.errors import HeyAiraError
from heyaira.store.database import OPTIONS, Connection, unavailable
from heyaira.store.heavy import QUICK_BYTES, Lanes

_log = logging.getLogger(__name__)
# Every query is written for one index. A plan cached while a table was small must not scan it.
_SESSION = """
    SELECT set_config('jit', 'off', false),
           set_config('timezone', 'UTC', false),
           set_config('plan_cache_mode', 'force_generic_plan', false),
           set_config('enable_seqscan', 'off', false),
           set_config('enable_bitmapscan', 'off', false),
           set_config('lock_timeout', %(lock_timeout)s, false),
           set_config('statement_timeout', %(timeout)s, false),
           set_config('idle_in_transaction_session_timeout', %(timeout)s, false)
"""
# One holds the lock and one is ready to take it. More would only keep connections from others.
_CONNECTIONS_A_QUEUE = 2
# So long may a call that began alone wait in place. Others may have come since, and wait for it.
_ALONE_SECONDS = 0.01
# psycopg counts these among outages, but the same statement would meet them again.
_PROGRAM_LIMITS = "54"
_REASONS: dict[type, str] = {
    psycopg.errors.DiskFull: "The database's disk is full.",
    psycopg.errors.ReadOnlySqlTransaction: "The database is read-only.",
}


class ReadsOf(NamedTuple):
    """A queue in which one member's reads leave half of the pool to everyone else."""

    member: int


class LockedOut(HeyAiraError):
    """The database is well, and another call has the lock that this one needs."""


class Database:
    """A server process's pool. No caller waits on it for much longer than `timeout` seconds."""

    def __init__(self, url: str, size: int, timeout: float) -> None:
        self.lanes = Lanes()
        self._url, self._timeout = url, timeout
        self._callers = 0
        self._spare: list[Connection] = []  # one at most
        self._size = size
        self._queues: dict[Hashable, asyncio.Semaphore] = {}
        self._pool = AsyncConnectionPool(
            url,
            connection_class=Connection,
            kwargs={**OPTIONS, "row_factory": dict_row},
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
        for db in self._spare:
            await self._pool.putconn(db)
        await self._pool.close()

    @asynccontextmanager
    async def connection(
        self, *, queue: Hashable = None, size: int = 0
    ) -> AsyncIterator[Connection]:
        """Calls that need one lock name one `queue`, and wait there instead of in PostgreSQL.

        One that sends a great `size` gets a new connection: both ends keep their largest buffers.
        """
        turn = None if queue is None else await self._take_turn(queue)
        self._callers += 1
        try:
            is_own = size > QUICK_BYTES
            db = await (self._connect() if is_own else self._borrow())
            db.sever_after(self._timeout)
            is_alone = self._callers == 1
            db.waits_in_place_until = time.monotonic() + _ALONE_SECONDS if is_alone else 0
            try:
                yield db
            except psycopg.errors.ReadOnlySqlTransaction:
                await db.close()  # after a failover, a new connection may reach the new primary
                raise
            finally:
                db.sever_after(None)
                await (db.close() if is_own else self._release(db))
        except (
            psycopg.OperationalError,
            psycopg.errors.ReadOnlySqlTransaction,
            psycopg.errors.IdleInTransactionSessionTimeout,
        ) as error:
            if (error.sqlstate or "").startswith(_PROGRAM_LIMITS):
                raise
            _log.warning("database unavailable", extra={"cause": type(error).__name__})
            if isinstance(error, psycopg.errors.LockNotAvailable):
                raise _locked_out() from None
            reason = _REASONS.get(type(error), "The database is not answering.")
            raise unavailable(f"{reason} Nothing was written.") from None
        finally:
            self._callers -= 1
            if turn:
                turn.release()

    async def _connect(self) -> Connection:
        db = await Connection.connect(self._url, row_factory=dict_row, **OPTIONS)
        try:
            await self._configure(db)
        except BaseException:
            await db.close()
            raise
        return db

    async def _borrow(self) -> Connection:
        db = self._spare.pop() if self._spare else await self._pool.getconn()
        while db.has_input():  # an idle one has none, unless the server has closed it
            await db.close()
            await self._pool.putconn(db)
            db = await self._pool.getconn()
        return db

    async def _release(self, db: Connection) -> None:
        # The pool takes turns among its connections, but the one just used has warm caches.
        if self._callers == 1 and db.info.transaction_status == TransactionStatus.IDLE:
            self._spare.append(db)
        else:
            await self._pool.putconn(db)

    async def _take_turn(self, queue: Hashable) -> asyncio.Semaphore:
        is_read = isinstance(queue, ReadsOf)
        if queue not in self._queues:
            share = self._size // 2 if is_read else min(_CONNECTIONS_A_QUEUE, self._size - 1)
            self._queues[queue] = asyncio.Semaphore(max(1, share))
        turn = self._queues[queue]
        try:
            async with asyncio.timeout(self._timeout / 2 if turn.locked() else None):
                await turn.acquire()
        except TimeoutError:
            _log.warning("database unavailable", extra={"cause": "QueueTimeout"})
            if is_read:
                raise unavailable("Your other reads are taking too long.") from None
            raise _locked_out() from None
        return turn

    async def _configure(self, db: Connection) -> None:
        db.sever_after(self._timeout)
        try:
            backend = await db.one("SELECT pg_backend_pid() AS pid")
            # Behind a pooler such as PgBouncer the two differ, and the session is not ours to set.
            if backend["pid"] == db.info.backend_pid:
                # A wait for a lock ends first, so that it is named and keeps its connection.
                limit = self._timeout * 1000
                await db.run(_SESSION, timeout=f"{limit:.0f}", lock_timeout=f"{limit * 0.8:.0f}")
                db.prepare_threshold, db.prepared_max = 0, 500
        finally:
            db.sever_after(None)


def _locked_out() -> LockedOut:
    error = unavailable("Other writes to this project are taking too long. Nothing was written.")
    return LockedOut(error.code, error.message, **error.details)
