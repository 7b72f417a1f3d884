"""Limits on calls, counted in each process, and on strangers' requests, counted in PostgreSQL."""

import math
import time
from collections import Counter

from starlette.requests import Request

from heyaira.auth.addresses import network_of
from heyaira.continuity.errors import HeyAiraError
from heyaira.store.access import attempts


class CallLimit:
    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._calls: Counter[str] = Counter()
        self._minute_ends = 0.0

    def count(self, credential: str) -> int:
        """Count one call. Gives the seconds to wait if it is over the limit, else 0."""
        now = time.monotonic()
        if now >= self._minute_ends:
            self._calls.clear()
            self._minute_ends = now + 60
        self._calls[credential] += 1
        is_over = self._calls[credential] > self._per_minute
        return math.ceil(self._minute_ends - now) if is_over else 0


async def count_registration(request: Request) -> None:
    await _count(request, "registrations", request.app.state.settings.registrations_per_hour)


async def count_wrong_key(request: Request) -> None:
    await _count(request, "wrong keys", request.app.state.settings.wrong_keys_per_hour)


async def _count(request: Request, what: str, limit: int) -> None:
    async with request.app.state.database.connection() as db:
        wait = await attempts.count(db, f"{what} {network_of(request)}", limit)
        if not wait:
            await attempts.sweep(db)
    if wait:
        raise HeyAiraError(
            "rate_limited",
            f"Too many {what} from this address. Try again in {math.ceil(wait / 60)} min.",
            retry_after=wait,
        )
