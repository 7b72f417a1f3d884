"""A short control without the version check, then the run itself."""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from heyaira.remote.client import Client
from smoke.faults.chaos.checker import Problem, check
from smoke.faults.chaos.clients import Project, Writer
from smoke.faults.chaos.faults import FAULTS, Cluster, cluster
from smoke.rig.processes import wait_for
from smoke.rig.servers import HEYAIRA

CLIENTS, PROJECTS = 32, 4
_UNCHECKED = [sys.executable, "-m", "smoke.faults.chaos.unchecked"]
_KINDS = ("lost", "doubled", "broken chain", "stored though refused", "401", "server error")
# A fault counts only if it strikes a cluster that is at work again.
_WRITES_BETWEEN_FAULTS = 100


def run(program: Sequence[str], seed: int, writes: int, faults: int) -> Counter[str]:
    """Prints what happened, and counts the problems by kind."""
    with cluster(program, seed) as stage:
        first, ledger = stage.replicas[0], stage.ledger
        projects = []
        for name in (f"chaos-{number}" for number in range(PROJECTS)):
            first.command("project", "create", name, "--owner", "owner")
            projects.append(Project(name, first.command("token", "create", name, "owner")))
        urls = [replica.url for replica in stage.replicas]
        began = time.monotonic()
        with ThreadPoolExecutor(CLIENTS) as threads:
            clients = [
                threads.submit(Writer(f"s{seed}c{n}", projects[n % PROJECTS], urls, ledger).run)
                for n in range(CLIENTS)
            ]
            try:
                struck = _strike(stage, writes, faults)
            finally:
                ledger.stop.set()
        for client in clients:
            client.result()
        print(f"{len(ledger.written):,} writes acknowledged in {time.monotonic() - began:.0f} s")
        _print_counts("by tool", Counter(write.tool for write in ledger.written))
        _print_counts(f"{struck.total()} faults", struck)
        _print_counts("other answers", ledger.answers)

        problems: list[Problem] = list(ledger.problems)
        for project in projects:
            written = [write for write in ledger.written if write.project == project.name]
            problems += check(Client(first.url, project.token), written)
        problems += [("server error", line) for each in stage.replicas for line in each.failures()]
    counts = Counter(dict.fromkeys(_KINDS, 0))
    counts.update(kind for kind, _ in problems)
    _print_counts("problems", counts)
    for kind, example in dict(problems).items():
        print(f"    {kind}, for example: {example}")
    return +counts


def _strike(stage: Cluster, writes: int, faults: int) -> Counter[str]:
    written, struck = stage.ledger.written, Counter[str]()

    def wait_for_writes(total: int) -> None:
        while (so_far := len(written)) < total:
            wait_for(lambda: len(written) > so_far, 60)

    due = []
    for number in range(faults):
        wait_for_writes(max(len(written) + _WRITES_BETWEEN_FAULTS, writes * number // faults))
        due = due or stage.chance.sample(FAULTS, len(FAULTS))
        (fault := due.pop())(stage)
        struck[fault.__name__.replace("_", " ")] += 1
    wait_for_writes(max(len(written) + _WRITES_BETWEEN_FAULTS, writes))
    return struck


def _print_counts(title: str, counts: Counter[str]) -> None:
    listed = ", ".join(f"{name} {count:,}" for name, count in counts.most_common())
    print(f"  {title}: {listed}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m smoke.faults.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--writes", type=int, default=20_000)
    parser.add_argument("--faults", type=int, default=55)
    options = parser.parse_args()
    print("Control: replicas without the version check")
    if not run(_UNCHECKED, options.seed, 500, 2)["broken chain"]:
        sys.exit("FAILED: the checker did not notice that the version check was gone.")
    print(f"HeyAira as it is, seed {options.seed}")
    if run(HEYAIRA, options.seed, options.writes, options.faults):
        sys.exit("FAILED: see the problems above.")
    print("Passed: the checker failed the control, and found nothing wrong with HeyAira.")


if __name__ == "__main__":
    main()
