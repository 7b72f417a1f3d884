"""What a 2,000-token probe holds of a thread, beside the thread's last 2,000 tokens.

    python -m smoke.quality.checkpoint_quality TRANSCRIPTS_FOLDER

Each line of checkpoint_labels.jsonl is a model-labelled fact at a cut point of a transcript. Its
spans (message id, start, end) are the places that state it; a text holds the fact if it has all the
words of any one span, in a row. docs/measurements.md has the method and the data's source.
"""

import json
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path

import click

from heyaira.continuity.briefing.as_cards import as_cards
from heyaira.continuity.briefing.order import arrange
from heyaira.continuity.briefing.situation import Situation, Thread
from heyaira.continuity.budget.cards import fill
from heyaira.continuity.budget.tokens import estimate_tokens
from heyaira.continuity.checkpoints.progress import EARLIER
from heyaira.continuity.checkpoints.summary import summarize
from heyaira.continuity.checkpoints.whole import checkpoint_totals
from heyaira.continuity.limits import DEFAULT_BUDGET
from heyaira.continuity.records import Checkpoint, Message
from heyaira.harness.transcripts.reading import read_transcript

LABELS = Path(__file__).with_name("checkpoint_labels.jsonl")
COLUMNS = ("needed", "in probe", "in tail", "outdated", "as current", "as history", "old in tail")


def probe(messages: list[Message]) -> dict[str, list[str]]:
    """The quotes that a probe shows, by category, after paying for a usual header and cursor."""
    last = messages[-1]
    checkpoint: Checkpoint = {
        "kind": "checkpoint",
        "id": "c" + last["id"][1:],
        "session": last["session"],
        "agent": last["agent"],
        "machine": "workstation",
        "at": last["at"],
        "summary": summarize(messages),
        "git": {
            "work_tree": "/src/project",
            "repository": None,
            "branch": "main",
            "commit": "0a1b2c3d4e" * 4,
            "pushed": False,
            "dirty_paths": ["README.md", "src/main.go"],
            "dirty_total": 2,
        },
    }
    now = datetime.fromisoformat(last["at"])
    situation = Situation(now=now, threads=[Thread(checkpoint=checkpoint, at=now, match="branch")])
    cards, _ = as_cards(arrange(situation), DEFAULT_BUDGET)
    totals = checkpoint_totals(checkpoint)
    result = fill({"project": "project"}, cards, totals, DEFAULT_BUDGET, lambda _: "aB3x" * 10)
    shown = result["checkpoints"][0]
    return {name: [q["text"] for q in shown.get(name, [])] for name in checkpoint["summary"]}


def tail(messages: list[Message]) -> str:
    """The end of the conversation as plain text, with the whole budget spent on it."""
    text = "\n".join(f"{message['role']}: {message['text']}" for message in messages)
    start = bisect_left(
        range(len(text)), True, key=lambda at: estimate_tokens(text[at:]) <= DEFAULT_BUDGET
    )
    return text[start:]


def holds(texts: list[str], phrases: list[str]) -> bool:
    return any(words(phrase) in words(text) for text in texts for phrase in phrases)


def words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text))


def measure(messages: list[Message], facts: list[dict], verbose: bool) -> Counter[str]:
    texts = {message["id"]: message["text"] for message in messages}
    shown = probe(messages)
    everything = [text for quotes in shown.values() for text in quotes]
    current = [
        text
        for name in ("next_steps", "blockers", "constraints", "progress")
        for text in shown[name]
        if f"({EARLIER})" not in text.partition(":")[0]
    ]
    end = [tail(messages)]
    counts: Counter[str] = Counter()
    for fact in facts:
        phrases = [texts[source][start:stop] for source, start, stop in fact["spans"]]
        in_probe, in_tail = holds(everything, phrases), holds(end, phrases)
        if fact["kind"] == "outdated":
            wrong = holds(current, phrases)
            counts.update(outdated=1)
            counts.update(
                {"as current": wrong, "as history": in_probe and not wrong, "old in tail": in_tail}
            )
        else:
            wrong = not in_probe
            counts.update({"needed": 1, "in probe": in_probe, "in tail": in_tail})
        if verbose and wrong:
            print(f"  {fact['transcript']} at {len(messages)}: {fact['kind']}: {phrases[0]!r}")
    return counts


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--verbose", is_flag=True, help="List each fact that the probe gets wrong.")
def main(folder: Path, verbose: bool) -> None:
    """Measure checkpoints on the labelled transcripts in FOLDER."""
    cuts = defaultdict(list)
    for line in LABELS.read_text().splitlines():
        fact = json.loads(line)
        cuts[fact["transcript"], fact["cut"]].append(fact)
    rows: dict[str, Counter[str]] = defaultdict(Counter)
    for (name, cut), facts in cuts.items():
        messages = read_transcript(folder / name).messages
        length = [message["id"] for message in messages].index(cut) + 1
        counts = measure(messages[:length], facts, verbose)
        rows[name].update(counts)
        rows["all"].update(counts)
    print(f"{'':20}" + "".join(f"{column:>13}" for column in COLUMNS))
    for name in sorted(rows, key=lambda name: not name.endswith(".jsonl")):
        print(f"{name:20}" + "".join(f"{rows[name][column]:13d}" for column in COLUMNS))


if __name__ == "__main__":
    main()
