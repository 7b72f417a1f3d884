"""A briefing as the cards of a probe's JSON result."""

from collections.abc import Sequence
from datetime import datetime

from heyaira.continuity.briefing.order import Briefing, Topic
from heyaira.continuity.briefing.situation import Project
from heyaira.continuity.briefing.thread_cards import thread_cards
from heyaira.continuity.budget.cards import Card, cut
from heyaira.continuity.budget.sizes import present
from heyaira.continuity.project import Entry, Receipt, Task
from heyaira.continuity.text import age

_TASK_COVERS = {"title": "goals", "next_step": "next_steps", "blockers": "blockers"}


def as_cards(
    briefing: Briefing, budget: int, **header: object
) -> tuple[list[Card], dict[str, float]]:
    """The cards, most needed first, and the part of the budget that each group may take."""
    project, now = briefing.situation.project, briefing.now
    pieces = _project(briefing, project, budget) if project else {}
    if briefing.warnings:
        pieces[Topic.WARNINGS] = [Card(fields={"warnings": [w.text for w in briefing.warnings]})]
    if briefing.thread:
        pieces |= thread_cards(briefing.thread, now, **header)
        leading = pieces[Topic.THREAD] + pieces.get(Topic.REQUEST, [])[:1]
        for card in leading if briefing.thread_leads else ():
            # The header and the request are in no group, and so must not push the task out.
            card.group, card.allowance = "", min(card.allowance, budget // 8)
    pieces[Topic.OTHER_THREADS] = []
    for thread in briefing.other_threads:
        cards = thread_cards(thread, now)
        for card in [*cards[Topic.THREAD], *cards[Topic.REQUEST], *cards[Topic.EARLIER_REQUESTS]][
            :2
        ]:
            card.group, card.allowance = "other thread", 50
            pieces[Topic.OTHER_THREADS].append(card)
    shares = _shares(project, budget) if project else {}
    ordered = []
    for part, card in briefing.in_order(pieces):
        if part.is_spare:
            card.group = f"spare {part.topic.name}"
            shares[card.group] = 0
        ordered.append(card)
    return ordered, shares


def sections(briefing: Briefing) -> list[str]:
    """The result's lists, in the order in which they should be read."""
    work = ["checkpoints", "tasks"] if briefing.thread_leads else ["tasks"]
    return list(dict.fromkeys(["warnings", *work, "memory", "checkpoints", "repositories"]))


def task_covers(task: Task, *fields: str) -> list[str]:
    """The coverage categories that showing these fields of a task counts towards."""
    shown = [name for name in fields if name in _TASK_COVERS and getattr(task, name)]
    return [] if task.status == "done" else [_TASK_COVERS[name] for name in shown]


def entry_covers(entry: Entry) -> list[str]:
    return [] if entry.type == "note" or entry.superseded_by else [f"{entry.type}s"]


def _shares(project: Project, budget: int) -> dict[str, float]:
    """So that long decisions leave room for the other open tasks."""
    # To know all the constraints is worth more room than to know some more of too many.
    all_may_fit = project.totals.get("constraints", 0) <= budget // 130
    return {
        "repository": 0.06,
        "constraint": 0.55 if all_may_fit else 0.25,
        "decision": 0.3,
        "note": 0.1,
        "task": 0.12 if project.chosen_by == "task_id" else 0.35,
        "thread": 0.3 if project.tasks else 0.6,
        "other thread": 0.18,
    }


def _project(briefing: Briefing, project: Project, budget: int) -> dict[Topic, list[Card]]:
    task, now = briefing.task, briefing.now
    pieces = _task_in_hand(task, project.receipt, now, budget) if task else {}
    for topic, entries in briefing.memory.items():
        pieces[topic] = [
            _entry(entry, now, 40 + budget // 80 * (entry.number in project.bearing_on_task))
            for entry in entries
        ]
    manifest = present(chosen_by=project.chosen_by) | project.counts
    pieces[Topic.SURROUNDINGS] = [Card(fields={"manifest": manifest})]
    own = task and task.repository
    for bound in sorted(project.repositories, key=lambda bound: bound["repository"] != own):
        fields = present(url=bound["url"], default_branch=bound.get("default_branch"))
        pieces[Topic.SURROUNDINGS].append(
            Card(section="repositories", fields=fields, group="repository")
        )
    pieces[Topic.OTHER_TASKS] = [_other_task(other, now) for other in briefing.other_tasks]
    pieces[Topic.OTHER_TASKS_DETAILS] = [
        detail
        for card, other in zip(pieces[Topic.OTHER_TASKS], briefing.other_tasks, strict=True)
        for detail in _texts(card, other, ("completed_work", "description"), 40)
    ]
    return pieces


def _task_in_hand(
    task: Task, receipt: Receipt | None, now: datetime, budget: int
) -> dict[Topic, list[Card]]:
    # A finished task has no next step, and one that was just created may have none yet.
    lead = "next_step" if task.next_step else "title"
    root = Card(
        section="tasks",
        fields={"id": task.id, lead: getattr(task, lead)}
        | {"version": task.version, "status": task.status},
        covers=task_covers(task, lead),
        cuttable=[lead],
        allowance=max(40, budget // 7),
        whole_in=task.id,
        record=task.id,
    )
    handoff = _texts(root, task, ["title"] if lead != "title" else [], 30 + budget // 50)
    if place := present(branch=task.branch, commit=task.commit):
        handoff.append(Card(fields=place, parent=root, cuttable=["branch"], whole_in=task.id))
    handoff += _texts(root, task, ["blockers"], 25 + budget // 25)
    about = {"updated_by": task.updated_by, "age": age(task.updated_at, now)}
    handoff.append(Card(fields=present(**about, repository=task.repository), parent=root))
    background = _texts(root, task, ("completed_work", "description"), 25 + budget // 40)
    if receipt:
        handoff.append(Card(fields={"last_receipt": _receipt(receipt, now)}, parent=root))
    if receipt and receipt.test_summary:
        tests = {"test_summary": receipt.test_summary}
        background.append(
            Card(fields=tests, parent=root, cuttable=[*tests], allowance=40, whole_in=receipt.id)
        )
    return {Topic.NEXT_STEP: [root], Topic.HANDOFF: handoff, Topic.TASK_BACKGROUND: background}


def _receipt(receipt: Receipt, now: datetime) -> dict[str, str]:
    return present(
        id=receipt.id,
        state=receipt.state,
        author=receipt.author,
        harness=cut(receipt.harness, 50, receipt.id),
        session_ref=cut(receipt.session_ref, 50, receipt.id),
        branch=cut(receipt.branch or "", 50, receipt.id),
        start_commit=receipt.start_commit,
        result_commit=receipt.result_commit,
        age=age(receipt.finished_at or receipt.started_at, now),
    )


def _texts(parent: Card, task: Task, names: Sequence[str], allowance: int) -> list[Card]:
    return [
        Card(
            fields={name: text},
            parent=parent,
            covers=task_covers(task, name),
            cuttable=[name],
            allowance=allowance,
            whole_in=task.id,
        )
        for name in names
        if (text := getattr(task, name))
    ]


def _other_task(task: Task, now: datetime) -> Card:
    names = ("id", "title", "status", "version", "next_step", "blockers", "branch", "updated_by")
    return Card(
        section="tasks",
        fields=present(**{n: getattr(task, n) for n in names}, age=age(task.updated_at, now)),
        covers=task_covers(task, *names),
        cuttable=("title", "next_step", "blockers", "branch"),
        allowance=36,
        whole_in=task.id,
        group="task",
        record=task.id,
    )


def _entry(entry: Entry, now: datetime, allowance: int) -> Card:
    names = ("id", "type", "title", "body", "rationale", "author")
    return Card(
        section="memory",
        fields=present(**{n: getattr(entry, n) for n in names}, age=age(entry.created_at, now)),
        covers=entry_covers(entry),
        cuttable=("title", "body", "rationale"),
        allowance=allowance,
        whole_in=entry.id,
        group=entry.type,
        record=entry.id,
    )
