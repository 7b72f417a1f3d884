"""What HeyAira's own hooks and commands read beside the tools. It costs a model nothing."""

from contextlib import AbstractAsyncContextManager
from typing import Annotated, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from heyaira.auth.provider import caller_of
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.ids import NEWEST
from heyaira.continuity.limits import DEFAULT_BUDGET, LABEL_CHARACTERS
from heyaira.continuity.views import MOST_DEEDS, MOST_PATHS
from heyaira.store.database import Connection
from heyaira.store.pool import Database, ReadsOf
from heyaira.store.recovery.situation import Question, look_up
from heyaira.store.views.log import read_log
from heyaira.store.views.receipts import read_claims
from heyaira.store.views.why import bearing_on

T = TypeVar("T")

_MOST_RULES = 400  # as many short titles as a briefing's text can hold
_Name = Annotated[str, msgspec.Meta(max_length=LABEL_CHARACTERS, pattern=r"^[^\x00]*$")]
_Number = Annotated[int, msgspec.Meta(ge=0, le=NEWEST)]
_Limit = Annotated[int, msgspec.Meta(ge=1, le=MOST_DEEDS)]


class _Asked(msgspec.Struct, forbid_unknown_fields=True):
    task: _Number | None = None
    repository: _Name | None = None
    branch: _Name | None = None
    session_ref: _Name | None = None
    sessions: Annotated[tuple[_Name, ...], msgspec.Meta(max_length=200)] = ()


class _Period(msgspec.Struct, forbid_unknown_fields=True):
    seconds: Annotated[int, msgspec.Meta(ge=0, le=10**11)]
    limit: _Limit


class _Paths(msgspec.Struct, forbid_unknown_fields=True):
    paths: Annotated[tuple[_Name, ...], msgspec.Meta(min_length=1, max_length=MOST_PATHS)]
    limit: _Limit


class _Receipts(msgspec.Struct, forbid_unknown_fields=True):
    task: _Number | None = None
    before: _Number | None = None


async def situation(request: Request) -> Response:
    """The records behind a probe, for a briefing that is made elsewhere."""
    asked = msgspec.structs.asdict(await _read(request, _Asked))
    question = Question(**asked, budget=DEFAULT_BUDGET, most_rules=_MOST_RULES)
    async with _connection(request) as db:
        return _answer((await look_up(db, caller_of(request), question)).project)


async def log(request: Request) -> Response:
    asked = await _read(request, _Period)
    async with _connection(request) as db:
        return _answer(await read_log(db, caller_of(request), asked.seconds, asked.limit))


async def why(request: Request) -> Response:
    asked = await _read(request, _Paths)
    async with _connection(request) as db:
        return _answer(await bearing_on(db, caller_of(request), asked.paths, asked.limit))


async def receipts(request: Request) -> Response:
    asked = await _read(request, _Receipts)
    async with _connection(request) as db:
        project_id = caller_of(request).project_id
        return _answer(await read_claims(db, project_id, asked.task, asked.before))


def _connection(request: Request) -> AbstractAsyncContextManager[Connection]:
    database: Database = request.app.state.database
    return database.connection(queue=ReadsOf(caller_of(request).member))


async def _read(request: Request, kind: type[T]) -> T:
    caller_of(request).require("read")
    try:
        return msgspec.json.decode(await request.body(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise HeyAiraError("invalid_input", f"The body is wrong: {error!s:.200}.") from None


def _answer(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")
