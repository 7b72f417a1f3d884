"""One cut of one thread: its facts and the texts that should hold them."""

import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

from smoke.quality.takeover import texts
from smoke.quality.takeover.cuts import Cut, choose_cuts
from smoke.quality.takeover.facts import Fact, needed_facts
from smoke.quality.takeover.matching import Text
from smoke.quality.takeover.thread import Thread


@dataclass(frozen=True)
class Trial:
    thread: str
    cut: Cut
    folder: str
    facts: list[Fact]
    briefing: str
    tail: str
    handoff: str | None
    sequel: str  # what the thread really did next

    @property
    def name(self) -> str:
        return f"{self.thread}-{self.cut.length}"

    def missed_by(self, text: str) -> list[Fact]:
        reading = Text(text, self.folder)
        return [fact for fact in self.facts if not reading.holds(fact)]

    def save(self, folder: Path) -> None:
        folder = folder / self.name
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("briefing", "tail", "handoff", "sequel"):
            if (text := getattr(self, name)) is not None:
                (folder / f"{name}.txt").write_text(text)


def trials_of(path: Path, count: int, seed: int) -> list[Trial]:
    thread = Thread.read(path.read_text().split("\n"))
    cuts = choose_cuts(thread, count, Random(f"{seed} {path.stem}"))
    if not cuts:
        raise ValueError(f"{path} has no prompt that a tool call follows.")
    return [_trial(path.stem, thread, cut) for cut in cuts]


def _trial(name: str, whole: Thread, cut: Cut) -> Trial:
    # claude-handoff takes a file under /tmp for scratch, and would list no edited file.
    with tempfile.TemporaryDirectory(prefix="takeover-", dir="/var/tmp") as scratch:
        root = Path(scratch).resolve()
        repository, home, peer_home = folders = [root / f for f in ("project", "home", "peer")]
        for folder in folders:
            folder.mkdir()
        thread = whole.cut(cut.length, str(repository), datetime.now(UTC) - timedelta(minutes=1))
        transcript = root / "thread.jsonl"
        transcript.write_text("\n".join(thread.lines) + "\n")
        return Trial(
            thread=name,
            cut=cut,
            folder=thread.folder,
            facts=needed_facts(thread),
            briefing=texts.briefing(transcript, repository, home),
            tail=texts.tail(thread.events()),
            handoff=texts.claude_handoff(transcript, peer_home),
            sequel=texts.readable(whole.events(cut.length))[: texts.TAIL_BYTES],
        )
