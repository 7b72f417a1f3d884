"""Making and counting the quotations of a checkpoint."""

from heyaira.continuity.records import Checkpoint, Message, Quote
from heyaira.continuity.text import printable

# The labels that a briefing goes by.
FIRST_REQUEST = "first request"
LAST_ANSWERED = "last request, answered"
ADDED = "added"  # said while the turn ran
AFTER_A_STOP = "after the turn was stopped"
TAKEN_UP = "to the thread that took it up"
DIALOG = "in a dialog"
PLAN, EARLIER_PLAN = "plan", "earlier plan"
LAST_ANSWER = "last answer"
LAST_WORDS = "last words, perhaps no answer"
FIRST_ANSWER = "answer, before it went on"
BEFORE_REQUEST = "the answer before the request"
EARLIER_ANSWER = "earlier answer"  # its second source is its request
PROPOSED = "proposed"  # what an answer offers, in a supplied summary or an older checkpoint


def quoted(message: Message, text: str, label: str = "") -> Quote:
    quote = Quote(
        text=printable(text), by=message["role"], at=message["at"], sources=[message["id"]]
    )
    if label:
        quote["label"] = label
    return quote


def open_requests(checkpoint: Checkpoint) -> list[Quote]:
    """Empty if the thread finished what it was asked. An offer is no agreed next step."""
    return [one for one in checkpoint["summary"]["next_steps"] if one.get("label") != PROPOSED]


def last_prompt(checkpoint: Checkpoint) -> str:
    """Names the state of a thread's open request: it changes when the user says more."""
    requests = open_requests(checkpoint)
    return (
        requests[-1]["sources"][0]
        if requests and requests[-1]["sources"]
        else checkpoint["session"]
    )
