"""One request to the server's `/journal/records`."""

from collections.abc import Sequence
from typing import cast

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import FORMAT, Batch, BatchReply, Synced
from heyaira.continuity.text import timestamp
from heyaira.remote.client import Client


def send_batch(client: Client, records: Sequence[Synced], mark: str | None = None) -> BatchReply:
    batch = Batch(format=FORMAT, records=list(records), sent_at=timestamp())
    if mark:
        batch["mark"] = mark
    reply = client.post("/journal/records", batch)
    if not reply.keys() >= BatchReply.__required_keys__ or len(reply["results"]) != len(records):
        raise HeyAiraError("unavailable", f"{client.origin} did not answer for every record.")
    return cast(BatchReply, reply)
