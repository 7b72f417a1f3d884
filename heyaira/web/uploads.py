"""`POST /journal/records`: a journal's batch of messages, checkpoints and orders to forget."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from typing import Any, cast

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from heyaira.auth.provider import caller_of
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.limits import CLOCK_SLACK_SECONDS, LABEL_CHARACTERS
from heyaira.continuity.records import (
    BATCH_RECORDS,
    FORMAT,
    Batch,
    BatchReply,
    RecordResult,
    Synced,
)
from heyaira.continuity.text import storable
from heyaira.continuity.validation import clean_name, clean_time, refuse_unknown_fields, validate
from heyaira.store import sync


async def upload_records(request: Request) -> Response:
    caller = caller_of(request)
    records, mark, clock_error = _parse(await request.body())
    caller.require("write" if records else "read")
    results, accepted = [], []
    for value in records:
        result = RecordResult(id=_id_of(value), result="refused")
        results.append(result)
        try:
            accepted.append((result, sync.prepare(cast(Synced, validate(value)))))
        except HeyAiraError as error:
            result["reason"] = error.message
        await asyncio.sleep(0)  # tool calls need not wait for a whole batch
    queue = ("uploads", caller.project_id) if records else None
    async with request.app.state.database.connection(queue=queue) as db:
        project_id, lost = await sync.recognise(db, caller, mark)
        reply = BatchReply(
            project=caller.project,
            project_id=project_id,
            subject=caller.subject,
            results=results,
            lost=lost,
        )
        if records:
            batch = [each for _, each in accepted]
            stored, reply["mark"] = await sync.store(db, caller, batch, clock_error)
            for (result, _), is_new in zip(accepted, stored, strict=True):
                result["result"] = "stored" if is_new else "duplicate"
    return JSONResponse(reply)


def _parse(body: bytes) -> tuple[list[Any], str | None, timedelta]:
    try:
        batch = json.loads(body)
    except (ValueError, RecursionError):
        batch = None
    if not isinstance(batch, dict) or not isinstance(batch.get("records"), list):
        raise HeyAiraError("invalid_input", "The body must be a JSON object: {format, records}.")
    if batch.get("format") != FORMAT:
        raise HeyAiraError(
            "invalid_input", f"format must be {FORMAT}. Upgrade the older of journal and server."
        )
    refuse_unknown_fields(batch, Batch.__annotations__, "batch")
    if len(batch["records"]) > BATCH_RECORDS:
        raise HeyAiraError("too_large", f"records is over its limit of {BATCH_RECORDS} a batch.")
    mark = None if batch.get("mark") is None else clean_name(batch["mark"], "mark")
    return batch["records"], mark, _clock_error(batch.get("sent_at"))


def _clock_error(sent_at: object) -> timedelta:
    """How fast the sender's clock is. One that seems a little slow is only the batch's journey."""
    if sent_at is None:
        return timedelta()
    error = datetime.fromisoformat(clean_time(sent_at, "sent_at")) - datetime.now(UTC)
    return timedelta() if -CLOCK_SLACK_SECONDS < error.total_seconds() < 0 else error


def _id_of(value: Any) -> str:
    given = value.get("id") if isinstance(value, dict) else None
    return storable(given[:LABEL_CHARACTERS]) if isinstance(given, str) else ""
