"""How often search finds what was meant, through the MCP tools.

Usage: python -m smoke.quality.search DATA
"""

import re
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from statistics import mean

from heyaira.continuity.records import BATCH_RECORDS
from heyaira.remote.batches import send_batch
from heyaira.remote.client import Client
from smoke.bench import corpus
from smoke.quality.forms import FORMS, UNRELATED, pairs
from smoke.rig.servers import Server, throwaway_server

CONVERSATION_TARGET = 0.72
FORMS_TARGET = 0.9


def new_client(server: Server, project: str) -> Client:
    server.command("project", "create", project, "--owner", "owner")
    return Client(server.url, server.command("token", "create", project, "owner"), timeout=120)


def heyaira_places(client: Client, tasks: list[corpus.Task]) -> list[int | None]:
    """Where each description comes when its title is the query; None if not in the first ten."""
    stored = [
        client.call("memory_add", type="note", title="Entry", body=task.description, source="x")
        for task in tasks
    ]
    results = (client.call("memory_search", query=task.title)["entries"] for task in tasks)
    return [
        _place(entry["id"], [hit["id"] for hit in hits])
        for entry, hits in zip(stored, results, strict=True)
    ]


def fts5_places(tasks: list[corpus.Task], tokenizer: str) -> list[int | None]:
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE VIRTUAL TABLE t USING fts5(body, tokenize='{tokenizer}')")
        rows = [(number, task.description) for number, task in enumerate(tasks)]
        db.executemany("INSERT INTO t (rowid, body) VALUES (?, ?)", rows)
        places = []
        for number, task in enumerate(tasks):
            query = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", task.title))
            hits = db.execute("SELECT rowid FROM t(?) ORDER BY rank LIMIT 10", [query])
            places.append(_place(number, [rowid for (rowid,) in hits]))
        return places


def compare_on_trackers(server: Server, data: Path) -> bool:
    sets = {
        name: [task for task in tasks if task.description.strip()]
        for name, tasks in corpus.trackers(data).items()
    }
    sets["together"] = [task for tasks in sets.values() for task in tasks]
    print("| top-1 / top-10 | HeyAira | FTS5, porter | FTS5, unicode61 |\n|---|---|---|---|")
    level = True
    for name, tasks in sets.items():
        ours, *others = figures = [
            (mean(place == 0 for place in places), mean(place is not None for place in places))
            for places in (
                heyaira_places(new_client(server, name), tasks),
                fts5_places(tasks, "porter unicode61"),
                fts5_places(tasks, "unicode61"),
            )
        ]
        cells = " | ".join(f"{first:.3f} / {ten:.3f}" for first, ten in figures)
        print(f"| {name} ({len(tasks)}) | {cells} |")
        level &= all(ours[0] >= first and ours[1] >= ten for first, ten in others)
    return level


def recall_on_conversations(server: Server, data: Path) -> bool:
    everything = []
    for number, (messages, questions) in enumerate(corpus.locomo(data), 1):
        client = new_client(server, f"conversation-{number}")
        for start in range(0, len(messages), BATCH_RECORDS):
            send_batch(client, messages[start : start + BATCH_RECORDS])
        recalls = []
        for question, evidence in questions:
            items = client.call("context_expand", query=question)["items"][:10]
            recalls.append(len(evidence & {item["id"] for item in items}) / len(evidence))
        print(f"Conversation {number}: {mean(recalls):.3f} over {len(recalls)} questions")
        everything += recalls
    print(f"Evidence turns in the first ten items: {mean(everything):.3f} ({len(everything)})")
    return mean(everything) >= CONVERSATION_TARGET


def forgiveness(server: Server) -> bool:
    """A word must find its other form, and not one that only looks like it."""
    client = new_client(server, "forms")
    related, unrelated = pairs(" ".join(FORMS.values())), pairs(UNRELATED)
    stored = {
        word: client.call("memory_add", type="note", title="Entry", body=word, source="x")["id"]
        for word, _ in related + unrelated
    }

    def found(query: str) -> list[str]:
        return [hit["id"] for hit in client.call("memory_search", query=query)["entries"]]

    missed = [(a, b) for a, b in related if not {stored[a], stored[b]} <= set(found(a)[:3])]
    junk = [(a, b) for a, b in unrelated if stored[b] in found(a)]
    share = 1 - len(missed) / len(related)
    print(
        f"Another form of the word among the first three hits: {share:.3f} ({len(related)} in "
        f"{len(FORMS)} languages). Look-alikes found: {len(junk)} of {len(unrelated)}."
    )
    for query, word in missed + junk:
        print(f"  {query} {'found' if (query, word) in junk else 'missed'} {word}")
    return share >= FORMS_TARGET and not junk


def _place(wanted: object, hits: list[object]) -> int | None:
    return hits.index(wanted) if wanted in hits else None


def main(data: Path) -> None:
    with throwaway_server() as server:
        met = [compare_on_trackers(server, data), recall_on_conversations(server, data)]
        met.append(forgiveness(server))
    sys.exit(None if all(met) else "A target was missed.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
