"""Counting the facts that each text holds, and judging the counts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from smoke.quality.takeover.checks import Check
from smoke.quality.takeover.facts import Kind
from smoke.quality.takeover.trials import Trial

_LEAST_SHARE = 0.95
_BYTE_LIMIT = 9_000
_MOST_BY_CHANCE = 0.10
# A long thread's files would outnumber all the other facts, so they are counted apart.
_IN_ALL = [kind for kind in Kind if kind is not Kind.THREAD_FILE]


@dataclass(frozen=True)
class Score:
    needed: Counter[Kind]
    held: Counter[Kind]
    largest: int

    @classmethod
    def of(cls, texts: list[tuple[Trial, str]]) -> Self:
        needed = Counter(fact.kind for trial, _ in texts for fact in trial.facts)
        missed = Counter(fact.kind for trial, text in texts for fact in trial.missed_by(text))
        largest = max((len(text.encode()) for _, text in texts), default=0)
        return cls(needed, needed - missed, largest)

    def share(self) -> float:
        held, needed = self._counts(_IN_ALL)
        return held / needed

    def cell(self, kinds: list[Kind]) -> str:
        held, needed = self._counts(kinds)
        return f"{held}/{needed} {held / needed:4.0%}" if needed else "-"

    def _counts(self, kinds: list[Kind]) -> tuple[int, int]:
        return sum(self.held[kind] for kind in kinds), sum(self.needed[kind] for kind in kinds)


def report(title: str, trials: list[Trial]) -> list[str]:
    """Print the scores, and give what falls short."""
    briefing = Score.of([(trial, trial.briefing) for trial in trials])
    controls = {
        "another thread's": Score.of(_with_strangers(trials)),
        "empty": Score.of([(trial, "") for trial in trials]),
    }
    tail = Score.of([(trial, trial.tail) for trial in trials])
    _table(f"{title}: {len(trials)} cuts", {"briefing": briefing, "tail": tail, **controls})
    read = [trial for trial in trials if trial.handoff is not None]
    _table(
        f"The {len(read)} of them that claude-handoff reads (it cannot read "
        f"{len(trials) - len(read)})",
        {
            "briefing": Score.of([(trial, trial.briefing) for trial in read]),
            "tail": Score.of([(trial, trial.tail) for trial in read]),
            "claude-handoff": Score.of([(trial, str(trial.handoff)) for trial in read]),
        },
    )
    faults = [
        f"{title}: the matching is too loose, since {name} text holds {control.share():.1%}."
        for name, control in controls.items()
        if control.needed and control.share() > _MOST_BY_CHANCE
    ]
    if briefing.share() < _LEAST_SHARE:
        faults.append(f"{title}: briefings hold {briefing.share():.1%}, not {_LEAST_SHARE:.0%}.")
    if briefing.largest >= _BYTE_LIMIT:
        faults.append(f"{title}: a briefing has {briefing.largest:,} bytes.")
    return faults


def list_misses(trial: Trial) -> None:
    for fact in trial.missed_by(trial.briefing):
        value = fact.value
        if isinstance(value, Check):
            value = f"{' and '.join(value.programs)} {'passed' if value.passed else 'failed'}"
        print(f"{trial.name}, {trial.cut.moment}: {fact.kind}: {value[:100]!r}")


def _with_strangers(trials: list[Trial]) -> list[tuple[Trial, str]]:
    """Each cut with the last briefing of every other thread."""
    last = {trial.thread: trial.briefing for trial in trials}
    return [(trial, last[other]) for trial in trials for other in last if other != trial.thread]


def _table(title: str, scores: dict[str, Score]) -> None:
    def line(label: str, cells: Iterable[str]) -> None:
        print(f"{label:34}" + "".join(f"{cell:>18}" for cell in cells))

    print(f"\n{title}")
    line("", scores)
    rows = {kind: [kind] for kind in _IN_ALL} | {"all": _IN_ALL}
    rows[f"apart: {Kind.THREAD_FILE}"] = [Kind.THREAD_FILE]
    for label, kinds in rows.items():
        line(label, (score.cell(kinds) for score in scores.values()))
    line("largest, in bytes", (f"{score.largest:,}" for score in scores.values()))
