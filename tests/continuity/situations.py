"""Made-up situations, and the two ways in which a briefing is written."""

from datetime import UTC, datetime, timedelta

from heyaira.continuity.briefing.as_cards import as_cards, sections
from heyaira.continuity.briefing.as_text import as_text
from heyaira.continuity.briefing.order import arrange
from heyaira.continuity.briefing.situation import OpenTask, Project, Situation, Thread
from heyaira.continuity.budget.cards import fill
from heyaira.continuity.checkpoints.supplied import empty_summary
from heyaira.continuity.checkpoints.whole import checkpoint_totals
from heyaira.continuity.project import Entry, Task
from heyaira.continuity.text import timestamp

NOW = datetime(2027, 1, 2, 12, tzinfo=UTC)
GIT = {
    "work_tree": "/src/shop",
    "repository": None,
    "branch": "main",
    "commit": "c" * 40,
    "pushed": True,
    "dirty_paths": [],
    "dirty_total": 0,
}


def ago(**span):
    return NOW - timedelta(**span)


def task(text="The task's step.", **more):
    fields = dict.fromkeys(("title", "next_step", "blockers", "completed_work", "branch"), text)
    fields |= {"number": 1, "status": "todo", "version": 3, "updated_by": "owner"}
    return Task(**fields | {"created_at": ago(days=9), "updated_at": ago(hours=2)} | more)


def entry(text, number=1, **more):
    fields = {"type": "decision", "title": text, "body": text, "author": "owner", "source": "a"}
    return Entry(number=number, created_at=ago(days=1), **fields | more)


def checkpoint(text="The thread's step.", many=1, **more):
    quotes = [
        {"text": text + " " * n, "by": "user", "at": timestamp(NOW), "sources": []}
        for n in range(many)
    ]
    summary = empty_summary() | {"next_steps": quotes[:2], "goals": quotes, "progress": quotes}
    fields = {"kind": "checkpoint", "id": "c1", "session": "a", "agent": "codex"}
    fields |= {"machine": "laptop", "at": timestamp(NOW), "summary": summary, "git": GIT}
    return fields | more


def thread(record=None, **more):
    fields = {"at": ago(minutes=5), "author": "owner"}
    return Thread(checkpoint=record or checkpoint(), **fields | more)


def situation(tasks=(), threads=(), local=(), git=GIT, **more):
    project = Project(
        name="shop",
        subject="owner",
        now=NOW,
        tasks=[OpenTask(task=one, rule="latest_open") for one in tasks],
        threads=list(threads),
        general_rules=sum(one.type == "constraint" for one in more.get("entries", ())),
        **more,
    )
    here = {"git": git, "work_tree": GIT["work_tree"], "machine": "desk", "branch": git["branch"]}
    return Situation(now=NOW, session="fresh", project=project, threads=list(local), **here)


def text_of(*arguments, **options):
    return as_text(arrange(situation(*arguments, **options))).text


def result_of(*arguments, budget=2000, **options):
    briefing = arrange(situation(*arguments, **options))
    cards, shares = as_cards(briefing, budget)
    totals = checkpoint_totals(briefing.choice.thread.checkpoint) if briefing.choice.thread else {}
    frame = {name: [] for name in sections(briefing)}
    return fill(frame, cards, totals, budget, lambda shown: None, shares)
