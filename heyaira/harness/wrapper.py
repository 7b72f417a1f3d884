"""`heyaira run`: the life of a thread, for an agent that has no hooks."""

import os
import re
import shlex
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import GUESSED, Message, Role, Status, message_id
from heyaira.continuity.redaction import redact
from heyaira.continuity.text import timestamp
from heyaira.harness.hooks.start import begin_thread
from heyaira.harness.lifecycle import finish_run
from heyaira.harness.relay import Ending, relay
from heyaira.harness.thread_files import State, Thread
from heyaira.journal.connection import load_connection
from heyaira.journal.place import Journal
from heyaira.journal.storage import new_id
from heyaira.journal.writing import append_message, begin_run, write

_SAVE_SECONDS = 1
# Of a longer stream the end is kept. Even if every byte is replaced, it fits in a message.
_KEPT_BYTES = 200_000
# More than any secret's length, so that the filter sees the whole of one that a cut would split.
_MARGIN_BYTES = 50_000
_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)?|[ -/]*[0-~])")


class _Stream:
    """A message that grows."""

    def __init__(self, session: str, agent: str, role: Role) -> None:
        self.message = Message(
            kind="message",
            id=message_id("run", new_id(""), role),
            session=session,
            agent=agent,
            role=role,
            status="complete",
            revision=GUESSED,  # each one that is stored is higher
            text="",
            at="",
        )
        self._content = bytearray()
        self._lock = threading.Lock()

    def hear(self, chunk: bytes) -> None:
        with self._lock:
            self.message["at"] = self.message["at"] or timestamp()
            self._content += chunk
            del self._content[: -_KEPT_BYTES - _MARGIN_BYTES]

    def revised(self, status: Status, *, growing: bool, note: str = "") -> list[Message]:
        """The message's next revision, if it has changed."""
        with self._lock:
            content = bytes(self._content)
        text = _readable(content, growing)
        text = f"{text}\n{note}".strip()
        if not text or (text, status) == (self.message["text"], self.message["status"]):
            return []
        self.message["text"], self.message["status"] = text, status
        self.message["at"] = self.message["at"] or timestamp()
        self.message["revision"] += 1
        return [{**self.message, "progress": status != "complete"}]


def _readable(content: bytes, growing: bool) -> str:
    text = _ESCAPES.sub("", content.decode(errors="replace"))
    if growing and text[-1:].strip():
        # The last word may be the start of a secret, which the filter would not know yet.
        text = text.removesuffix(text.rsplit(None, 1)[-1])
    # A line that was drawn over, such as a progress bar, shows its last state.
    text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    if len(content) < _KEPT_BYTES + _MARGIN_BYTES:
        return text.strip()
    text = redact(text)[0]
    return "[The start is left out.]\n" + text[len(text) // 5 :].strip()


class _Recording:
    def __init__(self, journal: Journal, state: State, agent: str) -> None:
        self.journal, self.state, self.agent = journal, state, agent
        self.input = _Stream(state["session"], agent, "user")
        self.output = _Stream(state["session"], agent, "assistant")
        self._ended = threading.Event()
        self._saver = threading.Thread(target=self._save_as_it_goes, daemon=True)

    def begin(self, prompt: str) -> None:
        with self._sparing_the_command():
            begin_run(self.journal, self.state["session"], self.agent)
            append_message(self.journal, self.state["session"], "user", prompt)
            self._report(working=True)
        self._saver.start()

    def finish(self, ending: Ending) -> None:
        self._ended.set()
        self._saver.join()
        status: Status = "complete"
        note = ""
        if ending.interrupted:
            status, note = "partial", "[The command was interrupted.]"
        elif ending.status:
            status, note = "failed", f"[The command failed with status {ending.status}.]"
        elif not self.output.message["at"]:  # with no answer, it would pass for unfinished work
            note = "[The command succeeded, and printed nothing.]"
        with self._sparing_the_command():
            said = self.input.revised("complete", growing=False)
            said += self.output.revised(status, growing=False, note=note)
            write(self.journal, said)
            finish_run(self.journal, self.state["session"], status)
            self._report(working=False)

    def _save_as_it_goes(self) -> None:
        while not self._ended.wait(_SAVE_SECONDS):
            with self._sparing_the_command():
                said = self.input.revised("complete", growing=True)
                said += self.output.revised("partial", growing=True)
                if said:
                    write(self.journal, said)
                    self._report(working=True)

    def _report(self, *, working: bool) -> None:
        thread = Thread.of(self.journal, self.state["session"])
        thread.report({**self.state, "working": working, "worked_at": time.time()})

    @contextmanager
    def _sparing_the_command(self) -> Iterator[None]:
        try:
            yield
        except (HeyAiraError, OSError) as error:
            self.journal.notes.append(f"Not all of this run was recorded. {error}")


def run_wrapped(
    journal: Journal, command: Sequence[str], session: str, agent: str, prompt: str | None
) -> int:
    """The command's exit status. What kept it from starting or being recorded is in the notes."""
    connection = load_connection(journal)
    state = State(
        harness="run",
        session=session,
        work_tree=str(journal.work_tree),
        transcript="",
        turn=new_id(""),
        working=False,
        worked_at=0,
    )
    briefing = begin_thread(journal, connection, state)
    environment = {**os.environ, "HEYAIRA_SESSION": session, "HEYAIRA_BRIEFING": briefing}
    recording = _Recording(journal, state, agent)
    # A mistyped command must not become the next thread's unfinished work.
    capture = (not connection or connection["capture"]) and shutil.which(command[0])
    if capture:
        if not prompt:  # a command line does not tell whether it takes up another thread's work
            Thread.of(journal, session).set_offers([])
        recording.begin(prompt or shlex.join(command))
    try:
        ending = relay(command, environment, recording.input.hear, recording.output.hear)
    except OSError as error:
        journal.notes.append(f"Cannot run {command[0]}: {error.strerror}.")
        ending = Ending(127 if isinstance(error, FileNotFoundError) else 126, interrupted=False)
    if ending.lost_output:
        journal.notes.append(f"Cannot write the command's output: {ending.lost_output}.")
    if capture:
        recording.finish(ending)
    return ending.status
