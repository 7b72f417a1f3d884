"""Messages whose hook names no turn, so that they cannot be given their transcript's ids.

They are left to the transcript if there is one. Otherwise they are stored under ids made from the
thread and the words, by which a transcript that appears later can tell that they are there.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import count

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import Message, Role
from heyaira.harness.adapters.turns import hook_message
from heyaira.journal.access import use
from heyaira.journal.place import Journal
from heyaira.journal.writing import write


def store_unnamed(journal: Journal, harness: str, session: str, role: Role, text: str) -> None:
    for repeat in count():
        [written] = write(journal, [_message(harness, session, role, text, repeat)])
        if written["result"] not in ("duplicate", "conflict"):
            return


def stored_unnamed(journal: Journal, session: str, messages: Sequence[Message]) -> set[str]:
    """The ids of those among a whole transcript's messages that a hook has stored in this way."""
    said: Counter[str] = Counter()
    found: set[str] = set()
    for message in messages:
        words = (message["agent"], session, message["role"], message["text"])
        first = _message(*words, 0)["id"]
        if _is_known(journal, _message(*words, said[first])["id"]):
            found.add(message["id"])
            said[first] += 1
        elif message["role"] == "user" or not found:
            break  # by this prompt there was a transcript
    return found


def _message(harness: str, session: str, role: Role, text: str, repeat: int) -> Message:
    return hook_message(harness, session, f"{session} {repeat}", role, text)


def _is_known(journal: Journal, message_id: str) -> bool:
    query = "SELECT 1 FROM messages WHERE id = :id UNION ALL SELECT 1 FROM forgets WHERE id = :id"
    try:
        return bool(use(journal, lambda db: db.execute(query, {"id": message_id}).fetchone()))
    except HeyAiraError:
        return False  # the spool will take it: better twice than not at all
