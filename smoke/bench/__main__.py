"""The benchmark. DATA is a folder with trackers/ and transcripts/; run it on a quiet machine.

Name parts to run only those. With none, it runs all but `million`.
"""

import os
import platform
import random
import sys
import time
from pathlib import Path

import click
import uvloop

from smoke.bench import commands, later_pages, load, logins, peers, scaling, tools
from smoke.bench.report import Report
from smoke.bench.stage import Stage, staged
from smoke.bench.texts import Texts
from smoke.rig.servers import throwaway_server

PARTS = {
    "tools": tools.every_tool,
    "large": tools.large_records,
    "peers": peers.beside_the_peers,
    "pages": later_pages.measure,
    "neighbour": scaling.large_neighbour,
    "history": scaling.long_history,
    "sync": scaling.sync,
    "clients": load.many_clients,
    "oauth": logins.oauth_steps,
    "commands": commands.every_command,
    "million": tools.a_million,
    "worker": load.worker,
}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--calls", default=200, show_default=True, help="Timed calls for each case.")
@click.option("--seed", type=int, help="Picks the text and queries. By default, new ones each run.")
@click.option("--chart", type=click.Path(path_type=Path), help="Write the tools' chart here.")
def main(data: Path, parts: tuple[str], calls: int, seed: int | None, chart: Path | None) -> None:
    chosen = parts or [name for name in PARTS if name != "million"]
    seed = random.randrange(10**6) if seed is None else seed
    report = Report(chart)

    async def run(stage: Stage) -> None:
        for name in chosen:
            began = time.monotonic()
            await PARTS[name](stage, report)
            print(f"The part {name} took {time.monotonic() - began:.0f} s", file=sys.stderr)

    if "peers" in chosen:
        peers.install()
    print(f"# Seed {seed}, {os.cpu_count()} cores, Python {platform.python_version()}")
    with throwaway_server() as server, staged(server, Texts(data, seed), calls) as stage:
        uvloop.run(run(stage))
    report.conclude()


main()
