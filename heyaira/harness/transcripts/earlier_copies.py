"""Messages that the journal has under another id than their transcript gives them.

Release 0.1.0 made a prompt's id from its words and the context around them. And a hook that names
no turn leaves a message to the transcript if there is one, but otherwise stores it under an id made
from the thread and the words, by which a transcript that appears later can tell that it is there.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count
from typing import TypedDict

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import Message
from heyaira.continuity.text import timestamp
from heyaira.harness.adapters import adapter
from heyaira.harness.adapters.turns import SETTLED, Record, words_id
from heyaira.harness.transcripts.reading import Transcript
from heyaira.journal.access import use
from heyaira.journal.place import Journal
from heyaira.journal.rows import column
from heyaira.journal.writing import write


class Copies(TypedDict):
    stored_as: dict[str, str]
    unnamed: dict[str, int] | None  # how many were found of each; None once there can be no more


def store_unnamed(journal: Journal, message: Message, said_at: float) -> None:
    """Only the time tells words that were said again from words that are stored again."""
    at = timestamp(datetime.fromtimestamp(said_at, UTC))
    for repeat in count():
        name = _unnamed_id(message, repeat)
        [written] = write(journal, [{**message, "id": name, "at": at}])
        if written["result"] not in ("duplicate", "conflict") or _is_from(journal, name, at):
            return


def _is_from(journal: Journal, message_id: str, at: str) -> bool:
    query = "SELECT 1 FROM messages WHERE id = ? AND at = ?"
    return bool(use(journal, lambda db: column(db, query, (message_id, at))))


def is_stored_otherwise(journal: Journal, transcript: Transcript) -> bool:
    """Whether hooks have stored some of the thread, under ids that its rows cannot give."""
    if adapter(transcript.harness).transcripts().agrees_with_hooks:
        return False
    query = "SELECT record FROM history WHERE branch = ?"  # a forgotten prompt keeps its place
    stored = use(journal, lambda db: column(db, query, (transcript.session,)))
    return not {record["id"] for record in transcript.records}.issuperset(stored)


def under_stored_ids(
    journal: Journal, records: list[Record], former_ids: dict[str, str], copies: Copies
) -> Iterator[Record]:
    stored_as = copies["stored_as"]
    for record in records:
        name = record["id"]
        if record["kind"] == "rewind":
            yield {**record, "undone": [stored_as.get(each, each) for each in record["undone"]]}
        elif record["kind"] == "step":
            yield record
        elif name in former_ids and _is_known(journal, former_ids[name]):
            stored_as[name] = former_ids[name]
            yield {**record, "id": stored_as[name], "revision": SETTLED + 1}  # less the context
        else:
            if name not in stored_as:
                _seek_unnamed(journal, record, copies)
            yield {**record, "id": stored_as.get(name, name)}


def _seek_unnamed(journal: Journal, message: Message, copies: Copies) -> None:
    if (found := copies["unnamed"]) is not None:
        words = _unnamed_id(message, 0)
        if _is_known(journal, name := _unnamed_id(message, found.get(words, 0))):
            copies["stored_as"][message["id"]] = name
            found[words] = found.get(words, 0) + 1
        elif message["role"] == "user" or not found:
            copies["unnamed"] = None  # by this prompt there was a transcript


def _unnamed_id(message: Message, repeat: int) -> str:
    turn = f"{message['session']} {repeat}"
    return words_id(message["agent"], turn, message["role"], message["text"])


def _is_known(journal: Journal, message_id: str) -> bool:
    query = "SELECT 1 FROM messages WHERE id = :id UNION ALL SELECT 1 FROM forgets WHERE id = :id"
    try:
        return bool(use(journal, lambda db: db.execute(query, {"id": message_id}).fetchone()))
    except HeyAiraError:
        return False  # the spool will take it: better twice than not at all
