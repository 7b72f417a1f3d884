"""What a probe shows of each record, and in which order of priority."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from heyaira.continuity import ids
from heyaira.continuity.budget.cards import Card, cut
from heyaira.continuity.budget.sizes import present
from heyaira.continuity.checkpoints.cards import HISTORY, checkpoint_cards
from heyaira.continuity.project import (
    Receipt,
)
from heyaira.continuity.text import age
from heyaira.store.database import Row
from heyaira.store.recovery.checkpoints import RULES
from heyaira.store.search.index import Category, key_of

_COUNTED = (
    *(Category.OPEN_TASKS, Category.DONE_TASKS, Category.RECEIPTS),
    *(Category.CONSTRAINTS, Category.DECISIONS, Category.NOTES),
    *(Category.CHECKPOINTS, Category.MESSAGES),
)


class Found(NamedTuple):
    warnings: list[str]
    repositories: list[Row]
    tasks: list[Row]  # the task in hand is the first
    receipt: Receipt | None
    entries: list[Row]
    checkpoints: list[Row]  # the best match is the first
    manifest: Row
    sizes: dict[Category, int]


def longest_text(budget: int) -> int:
    """A text of this many characters is cut in any case, so no more need be fetched."""
    return budget * 5


def sections(found: Found) -> list[str]:
    """The result's lists, in the order in which they should be read."""
    work = ["checkpoints", "tasks"] if _checkpoint_leads(found) else ["tasks"]
    return list(dict.fromkeys(["warnings", *work, "memory", "checkpoints", "repositories"]))


def shares(found: Found, budget: int) -> dict[str, float]:
    """So that 500 decisions leave room for the other open tasks."""
    # To know all the constraints is worth more room than to know some more of too many.
    all_may_fit = found.sizes[Category.CONSTRAINTS] <= budget // 130
    return {
        "repository": 0.06,
        "constraint": 0.55 if all_may_fit else 0.25,
        "decision": 0.3,
        "task": 0.12 if found.manifest.get("chosen_by") == "task_id" else 0.35,
        "checkpoint": 0.3 if found.tasks else 0.6,
        "candidate": 0.18,
        "task note": 0.1,
        HISTORY: 0,
        "note": 0,
        "detail": 0,
    }


def cards(found: Found, now: datetime, budget: int) -> list[Card]:
    def entries(type: str) -> list[Card]:
        return [_entry(entry, now, budget) for entry in found.entries if entry["type"] == type]

    hand, *others = found.tasks or [{}]
    essentials, background = _task_in_hand(hand, found.receipt, now, budget) if hand else ([], [])
    counts = {each.name.lower(): found.sizes[each] for each in _COUNTED}
    other_tasks = [_other_task(task, now) for task in others]
    constraints, decisions, notes = map(entries, ("constraint", "decision", "note"))
    matching, candidates = _checkpoints(found.checkpoints, now)
    # What leads is the header and the next step, so that the rest cannot push the task out.
    leading, pressing = (matching[:2], matching[2:]) if _checkpoint_leads(found) else ([], [])
    for card in leading:
        card.group, card.allowance = "", min(card.allowance, budget // 8)
    return [
        *([Card(None, {"warnings": found.warnings})] if found.warnings else []),
        *(leading if _own_thread_leads(found) else ()),
        *essentials[:1],
        *(() if _own_thread_leads(found) else leading),
        *essentials[1:],
        *constraints[:1],
        *decisions[:1],
        Card(None, {"manifest": found.manifest | counts}),
        *_repositories(found.repositories, hand.get("repository")),
        *pressing,
        *background,
        *constraints[1:],
        *decisions[1:],
        *([] if leading else matching),
        *(note for note in notes if note.group == "task note"),
        *other_tasks,
        *candidates,
        *(note for note in notes if note.group == "note"),
        *(
            detail
            for card, task in zip(other_tasks, others, strict=True)
            for detail in _texts(card, task, ("completed_work", "description"), 40, "detail")
        ),
    ]


def shown_in_full(cards: Sequence[Card], shown: Sequence[Card]) -> list[int]:
    """The keys of the records that a cursor need not bring again."""
    placed = set(shown)
    partial = {card.parent for card in cards if card not in placed}
    return [card.key for card in shown if card.key is not None and card not in partial]


def _checkpoint_leads(found: Found) -> bool:
    """A thread that went on after the handoff knows more than the handoff does."""
    if not found.checkpoints or RULES[found.checkpoints[0]["rule"]] == "candidate":
        return False
    if not found.tasks or _own_thread_leads(found):
        return True
    return bool(found.checkpoints[0]["at"] > found.tasks[0]["updated_at"])


def _own_thread_leads(found: Found) -> bool:
    """A thread with no task of its own must not take up another thread's by mistake."""
    is_own = bool(found.checkpoints) and RULES[found.checkpoints[0]["rule"]] == "session"
    return is_own and found.manifest.get("chosen_by") not in ("task_id", "session")


def _checkpoints(rows: list[Row], now: datetime) -> tuple[list[Card], list[Card]]:
    """The cards of the checkpoint that matches, and those of the others."""
    matching: list[Card] = []
    candidates: list[Card] = []
    for row in rows:
        match = RULES[row["rule"]]
        task_id = ids.format_id(ids.TASK, row["task"])
        header = present(author=row["subject"], task_id=task_id, match=match)
        own = checkpoint_cards(row["record"], now, **header)
        if row is rows[0] and match != "candidate":
            matching = [_in_group(card, card.group or "checkpoint") for card in own]
            continue
        for card in own[:3]:
            card.allowance = 50
            candidates.append(_in_group(card, "candidate"))
        # The likeliest predecessor gets whatever room is left.
        if row is rows[bool(matching)]:
            candidates += [_in_group(card, "detail") for card in own[3:]]
    return matching, candidates


def _in_group(card: Card, group: str) -> Card:
    card.group = group
    return card


def _task_in_hand(
    task: Row, receipt: Receipt | None, now: datetime, budget: int
) -> tuple[list[Card], list[Card]]:
    """What no probe should be without, and what may wait for the first decision."""
    name = f"{ids.TASK}-{task['number']}"
    # A finished task has no next step, and one that was just created may have none yet.
    lead = "next_step" if task["next_step"] else "title"
    root = Card(
        "tasks",
        {"id": name, lead: task[lead], "version": task["version"], "status": task["status"]},
        covers=task_covers(task, lead),
        cuttable=[lead],
        allowance=max(40, budget // 7),
        whole_in=name,
        key=key_of(ids.TASK, task["number"]),
    )
    essentials = [
        root,
        *_texts(root, task, ["title"] if lead != "title" else [], 30 + budget // 50),
    ]
    if place := present(branch=task["branch"], commit=task["commit"]):
        essentials.append(Card(None, place, root, cuttable=["branch"], whole_in=name))
    essentials += _texts(root, task, ["blockers"], 25 + budget // 25)
    about = {"updated_by": task["updated_by"], "age": age(task["updated_at"], now)}
    essentials.append(Card(None, present(**about, repository=task["repository"]), root))
    background = _texts(root, task, ("completed_work", "description"), 25 + budget // 40)
    if receipt:
        essentials.append(last := _last_receipt(root, receipt, now))
        if receipt.test_summary:
            tests = {"test_summary": receipt.test_summary}
            background.append(Card(None, tests, root, (), list(tests), 40, last.whole_in))
    return essentials, background


def _last_receipt(root: Card, receipt: Receipt, now: datetime) -> Card:
    name = f"{ids.RECEIPT}-{receipt.number}"
    shown = present(
        id=name,
        state=receipt.state,
        author=receipt.author,
        **{
            label: _label(getattr(receipt, label), name)
            for label in ("harness", "session_ref", "branch")
        },
        start_commit=receipt.start_commit,
        result_commit=receipt.result_commit,
        age=age(receipt.finished_at or receipt.started_at, now),
    )
    return Card(None, {"last_receipt": shown}, root, whole_in=name)


def _label(text: str | None, whole_in: str) -> str | None:
    return text and cut(text, 50, whole_in)


def _texts(
    parent: Card, task: Row, names: Sequence[str], allowance: int, group: str = ""
) -> list[Card]:
    return [
        Card(
            None,
            {name: task[name]},
            parent,
            task_covers(task, name) if name in ("title", "blockers") else (),
            [name],
            allowance,
            parent.whole_in,
            group,
        )
        for name in names
        if task[name]
    ]


def _other_task(task: Row, now: datetime) -> Card:
    name = f"{ids.TASK}-{task['number']}"
    fields = ("title", "status", "version", "next_step", "blockers", "branch", "updated_by")
    return Card(
        "tasks",
        present(id=name, **{f: task[f] for f in fields}, age=age(task["updated_at"], now)),
        covers=task_covers(task, "title", "next_step", "blockers"),
        cuttable=("title", "next_step", "blockers", "branch"),
        allowance=36,
        whole_in=name,
        group="task",
        key=key_of(ids.TASK, task["number"]),
    )


def _entry(entry: Row, now: datetime, budget: int) -> Card:
    name = f"{ids.ENTRY}-{entry['number']}"
    fields = ("type", "title", "body", "rationale", "author")
    return Card(
        "memory",
        present(id=name, **{f: entry[f] for f in fields}, age=age(entry["created_at"], now)),
        covers=[] if entry["type"] == "note" else [f"{entry['type']}s"],
        cuttable=("title", "body", "rationale"),
        allowance=40 + (budget // 80 if entry["bears_on_task"] else 0),
        whole_in=name,
        group="task note" if entry["type"] == "note" and entry["bears_on_task"] else entry["type"],
        key=key_of(ids.ENTRY, entry["number"]),
    )


def _repositories(bound: list[Row], of_task: str | None) -> Iterator[Card]:
    for row in sorted(bound, key=lambda row: row["repository"] != of_task):
        fields = present(url=row["url"], default_branch=row.get("default_branch"))
        yield Card("repositories", fields, group="repository")


def task_covers(task: Row, *fields: str) -> list[str]:
    categories = {"title": "goals", "next_step": "next_steps", "blockers": "blockers"}
    return [categories[name] for name in fields if task[name] and task["status"] != "done"]
