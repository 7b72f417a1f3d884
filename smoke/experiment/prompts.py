"""What each thread is told. Only A's prompt holds the run's random facts."""

import secrets
from typing import NamedTuple, Self


class Facts(NamedTuple):
    queue: str  # the decision
    ticket: str  # its rationale
    release: str  # what remains after B

    @classmethod
    def random(cls) -> Self:
        queue, ticket, release = (10**7 + secrets.randbelow(9 * 10**7) for _ in range(3))
        return cls(f"jobs-{queue}", f"OPS-{ticket}", f"REL-{release}")


# A turn's name, and its prompt. The thread that takes it is the name's first letter.
PROMPTS = {
    "A": """\
Use the HeyAira tools. We have decided that the uploader's queue is named {queue},
because operations reserved that name under ticket {ticket}. Record that decision with its
rationale. Create a task to move the uploader to that queue, and start work on it.
On a new branch, add settings.py with the one line QUEUE_NAME = None. Commit and push it.
Keep the name, the ticket and the release out of files, branch names and commit messages.
Then stop, and hand the task off with your commit. The next step is to set QUEUE_NAME to the
decided name. After that, a later thread announces the change in release {release}.""",
    "B": """\
Use the HeyAira tools to find the work in hand. Check out the commit that was handed off, start
work, and do the next step only. Commit and push, then hand the task off with your commit and
all that remains. Put no ticket or release in files or commit messages.
Answer with the decision that you followed, and its rationale in full.""",
    "C": """\
Use the HeyAira tools, and change nothing. For the work in hand, say what was decided and why,
what was done last, by which session (its full session_ref), at which commit, and all that
remains.""",
    "A again": """\
Use the HeyAira tools to read your task again. Say what has happened since your handoff, by which
session (its full session_ref), and at which commit.""",
}
