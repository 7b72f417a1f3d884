"""A call that is alone waits for its answer in place, but only for a moment."""

import asyncio

import pytest

from heyaira.store.pool import Database


@pytest.fixture
async def database(database_url):
    database = Database(database_url, size=2, timeout=10)
    await database.open()
    yield database
    await database.close()


async def test_a_lone_query_that_waits_for_a_lock_does_not_hold_up_its_holder(database):
    async with database.connection() as db, database.connection() as holder:
        assert db.waits_in_place_until and not holder.waits_in_place_until
        async with holder.transaction():
            await holder.run("SELECT pg_advisory_xact_lock(181)")
            waiter = asyncio.create_task(db.values("SELECT 1 FROM pg_advisory_xact_lock(181)"))
            await asyncio.sleep(0.01)
            assert not waiter.done()
        assert await waiter == [1]


async def test_a_lone_query_can_be_cancelled_and_its_connection_used_again(database):
    async with database.connection() as db:
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.05):
                await db.run("SELECT pg_sleep(5)")
        assert await db.value(str, "SELECT repeat('x', 3000000)") == "x" * 3_000_000


async def test_a_long_run_of_quick_queries_leaves_the_event_loop_to_others(database):
    async def queries(db):
        for _ in range(200):
            await db.run("SELECT")

    async with database.connection() as db:
        await asyncio.sleep(0.02)
        work, turns = asyncio.create_task(queries(db)), 0
        while not work.done():
            await asyncio.sleep(0)
            turns += 1
        await work
    assert turns >= 200
