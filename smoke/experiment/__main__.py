import sys
from pathlib import Path

import click

from heyaira.cli.output import print_text
from smoke.experiment import drivers
from smoke.experiment.checks import judge, report
from smoke.experiment.evidence import run_turns
from smoke.experiment.stage import staged


@click.command()
@click.option("--codex", is_flag=True, help="Set the stage for real Codex threads that you run.")
@click.option("--report", "path", type=click.Path(dir_okay=False, path_type=Path), help="Save it.")
def main(codex: bool, path: Path | None) -> None:
    """Run the three-thread experiment of docs/experiment.md, and judge it."""
    driver = drivers.CODEX if codex else drivers.SCRIPT
    with staged() as stage:
        seen = run_turns(stage, driver)
    checks = judge(seen, driver)
    print_text(text := report(seen, checks))
    if path:
        path.write_text(f"{text}\n", encoding="utf-8")
    sys.exit(not all(check.passed for check in checks))


main()
