"""Cut real threads in mid-turn, and count the needed facts in what a successor would be given.

DATA holds work/*.jsonl: Claude Code transcripts and Codex rollouts, with their tool calls.
"""

import sys
from pathlib import Path

import click

from smoke.quality.takeover.report import list_misses, report
from smoke.quality.takeover.trials import trials_of

_HELD_OUT = {"claude-2", "claude-5", "codex-3"}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--held-out", is_flag=True, help="Also run the threads that were set aside.")
@click.option("--seed", default=0, show_default=True, help="Chooses the cuts.")
@click.option("--cuts", type=click.IntRange(1), default=8, show_default=True, help="For a thread.")
@click.option("--verbose", is_flag=True, help="List each fact that a briefing misses.")
@click.option(
    "--save",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Write each cut's texts there, and what the thread did next.",
)
def main(
    data: Path, held_out: bool, seed: int, cuts: int, verbose: bool, save: Path | None
) -> None:
    paths = sorted(data.glob("work/*.jsonl"))
    groups = {"Threads used in development": [p for p in paths if p.stem not in _HELD_OUT]}
    if held_out:
        groups["Held-out threads"] = [path for path in paths if path.stem in _HELD_OUT]
    faults = []
    for title, group in groups.items():
        if not group:
            raise click.ClickException(f"{title}: none is in {data / 'work'}.")
        trials = [trial for path in group for trial in trials_of(path, cuts, seed)]
        for trial in trials:
            if verbose:
                list_misses(trial)
            if save:
                trial.save(save)
        faults += report(title, trials)
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
