"""The benchmark's findings, printed as Markdown while it runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from smoke.bench.timing import Timings


@dataclass
class Report:
    chart: Path | None = None
    targets: list[tuple[str, str, str, bool]] = field(default_factory=list)

    def heading(self, text: str) -> None:
        print(f"\n## {text}\n", flush=True)

    def table(self, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        for row in (columns, ["---"] * len(columns), *rows):
            cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
            print(f"| {' | '.join(cells)} |", flush=True)

    def timings(self, cases: Mapping[str, Timings]) -> None:
        rows = [(name, case.p50, case.p95, case.cpu_per_call) for name, case in cases.items()]
        self.table(["", "p50 ms", "p95 ms", "CPU ms"], [(*row, cpu or "") for *row, cpu in rows])

    def target(self, name: str, value: float, limit: float, *, at_least: bool = False) -> None:
        met = value >= limit if at_least else value <= limit
        self.targets.append((name, f"{value:.2f}", f"{'≥' if at_least else '≤'} {limit:g}", met))

    def conclude(self) -> None:
        self.heading("Targets")
        rows = [(*target, "met" if met else "MISSED") for *target, met in self.targets]
        self.table(["", "measured", "target", ""], rows)
