"""`heyaira verify`: what receipts say, against what Git knows."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, cast

import click

from heyaira.cli.output import json_option, print_json, print_note, print_table, print_text
from heyaira.cli.repo.session import server_client
from heyaira.continuity import ids
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.remotes import is_same
from heyaira.continuity.views import RECEIPTS_PATH, Claim, Claims
from heyaira.git.changed_paths import compare_paths
from heyaira.git.commits import Clone
from heyaira.git.state import git
from heyaira.journal.place import Journal
from heyaira.remote.client import Client

Record = dict[str, Any]

_SHOWN_PATHS = 10


@click.command()
@click.argument("task_id", required=False)
@click.option("--strict", is_flag=True, help="Fail if a commit is not found or paths differ.")
@json_option
def verify(task_id: str | None, strict: bool, as_json: bool) -> None:
    """Check receipts' commits and changed paths against Git, for one task or all.

    Nothing is fetched: run `git fetch` first for the remote's latest state.
    """
    folder = Journal().work_tree
    if git(folder, "rev-parse", "--git-dir") is None:
        raise HeyAiraError("invalid_input", f"Git finds no repository in {folder}.")
    client = server_client()
    task = ids.require_number(ids.TASK, task_id) if task_id else None
    pages = list(_pages(client, task))
    bound = [row for row in pages[0]["repositories"] if _is_among(row["repository"], client.names)]
    clone = Clone(folder, bound[0].get("default_branch") if bound else None)
    by_task: defaultdict[int, list[Claim]] = defaultdict(list)
    for claim in chain.from_iterable(page["claims"] for page in pages):
        by_task[claim["task"]].append(claim)
    rows = []
    for _, claims in sorted(by_task.items(), reverse=True):
        cited = [claim["result_commit"] for claim in claims if claim["result_commit"]]
        for claim in claims:
            row, repository = _check(clone, claim, cited), claim["repository"]
            if row["label"] == "missing" and repository and not _is_among(repository, client.names):
                row |= {"label": "other repository", "note": repository}
            rows.append(row)
    (print_json if as_json else _print)(rows)
    failed = [r for r in rows if r["label"] in ("missing", "ambiguous") or r["paths"] == "differ"]
    if strict and failed:
        raise HeyAiraError("not_found", f"{len(failed)} of {len(rows)} receipts do not match Git.")


def _is_among(key: str, names: Sequence[str]) -> bool:
    return any(is_same(key, name) for name in names)


def _pages(client: Client, task: int | None) -> Iterator[Claims]:
    before = None
    while True:
        yield (page := cast(Claims, client.post(RECEIPTS_PATH, {"task": task, "before": before})))
        if not page["more_available"]:
            return
        before = page["claims"][-1]["number"]


def _check(clone: Clone, claim: Claim, related: list[str]) -> Record:
    start, result, listed = claim["start_commit"], claim["result_commit"], claim["changed_paths"]
    row: Record = {"task_id": ids.format_id(ids.TASK, claim["task"])}
    row |= {"receipt": ids.format_id(ids.RECEIPT, claim["number"])}
    row |= {"commit": result or start, "label": "no commit", "note": ""}
    row |= {"paths": "not compared", "not_changed": [], "not_listed": []}
    if row["commit"]:
        row |= clone.standing(row["commit"], related)._asdict()
    if start and not result:
        row["note"] += "; its start commit, since it has no result"
    if not listed:
        return row | {"paths": "none listed"}
    starts, ends = clone.find(start or ""), clone.find(result or "")
    if len(ends) == 1 and (len(starts) == 1 or not start):
        difference = compare_paths(clone, listed, starts[0] if start else None, ends[0])
        row |= {"paths": "differ" if any(difference) else "match", **difference._asdict()}
    elif len(ends) == 1:
        row["note"] += "; its start commit is not found"
    return row


def _print(rows: list[Record]) -> None:
    if not rows:
        print_note("There are no receipts.")
        return
    columns = ("task_id", "receipt", "commit", "label", "paths", "note")
    print_table(
        [{n: row[n] for n in columns} | {"commit": (row["commit"] or "")[:12]} for row in rows]
    )
    for row in rows:
        for key, what in (("not_changed", "lists, unchanged in Git"), ("not_listed", "omits")):
            if paths := row[key]:
                more = len(paths) - _SHOWN_PATHS
                shown = " ".join(", ".join(paths[:_SHOWN_PATHS]).split("\n"))
                print_text(f"{row['receipt']} {what}: {shown}{f' and {more} more' * (more > 0)}")
    counts = Counter(row["label"] for row in rows)
    print_note(", ".join(f"{n} {label}" for label, n in counts.items()) + ", as of the last fetch.")
