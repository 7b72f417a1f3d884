"""As many entries and queries as a benchmark needs, resampled from real text."""

import random
import re
from collections.abc import Iterator
from pathlib import Path

from heyaira.continuity.search.terms import terms
from smoke.bench import corpus

SMALL, LARGE = 500, 20_000


class Texts:
    def __init__(self, data: Path, seed: int) -> None:
        self.chance = random.Random(seed)
        self.transcript = min((data / "transcripts").resolve().glob("*.jsonl"))
        tasks = [task for tasks in corpus.trackers(data).values() for task in tasks]
        sources = [task.description for task in tasks]
        sources += [message["text"] for message in corpus.transcript_messages(data)]
        pieces = (piece.strip() for text in sources for piece in re.split(r"(?<=\. )|\n", text))
        self._pieces = sorted({piece for piece in pieces if len(piece) > 20})
        self._titles = [task.title for task in tasks]
        # With repeats, so that a word is asked for as often as people write it.
        words = [word for title in self._titles for word in re.findall(r"[A-Za-z]{4,}", title)]
        self._words = [word for word in words if len(terms(f"{word} x")) > 1]

    def body(self, length: int = SMALL) -> str:
        parts, total = [], 0
        while total < length:
            parts.append(self.chance.choice(self._pieces))
            total += len(parts[-1]) + 1
        return " ".join(parts)[:length]

    def sentence(self) -> str:
        return self.chance.choice(self._titles)

    def word(self) -> str:
        return self.chance.choice(self._words)

    def entry(self, length: int = SMALL) -> dict[str, str]:
        kind = self.chance.choices(["note", "decision", "constraint"], [70, 28, 2])[0]
        why = length // 5 if kind == "decision" else 0
        body, rationale = self.body(length - why), self.body(why)
        return {"type": kind, "title": self.body(60), "body": body, "rationale": rationale}

    def entries(self, count: int) -> Iterator[dict[str, str]]:
        return (self.entry() for _ in range(count))
