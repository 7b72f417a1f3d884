"""The threads as `journal sessions` lists them."""

from collections.abc import Mapping

from heyaira.continuity.briefing.succession import joined
from heyaira.continuity.checkpoints.going_on import names_no_work
from heyaira.continuity.checkpoints.prose import clip
from heyaira.journal.access import with_database
from heyaira.journal.checkpoints import Watched
from heyaira.journal.database import Database
from heyaira.journal.history import Session, recent_sessions, thread_messages
from heyaira.journal.place import Journal
from heyaira.journal.recovery.threads import with_their_lines
from heyaira.journal.storage import StoredRun

_REQUEST_BYTES = 500


class Listed(Session):
    state: str  # a briefing's, or `continued` or `dismissed`
    request: str  # its first that names some work
    git_branch: str | None


@with_database
def list_threads(
    db: Database, _: Journal, limit: int, watched: Mapping[str, Watched]
) -> list[Listed]:
    sessions = recent_sessions(db, limit)
    found = with_their_lines(db, [one["session"] for one in sessions], watched)
    works = {one.session: one for one in joined([thread for thread, _ in found.values()])}
    listed = []
    for session in (one for one in sessions if one["session"] in found):
        (thread, run), work = found[session["session"]], works.get(session["session"])
        state: str = thread.state
        if state == "unfinished" and (work is None or work.was_taken_back):
            state = "continued"
        elif thread.checkpoint.get("dismissed"):
            state = "dismissed"
        request = _first_request(db, run)
        listed.append(Listed(**session, state=state, request=request, git_branch=thread.branch))
    return listed


def _first_request(db: Database, run: StoredRun) -> str:
    prompts = [one["text"] for one in thread_messages(db, run) if one["role"] == "user"]
    request = next((text for text in prompts if not names_no_work(text)), "".join(prompts[:1]))
    return clip(request, _REQUEST_BYTES)
