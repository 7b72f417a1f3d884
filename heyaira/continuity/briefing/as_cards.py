"""A briefing as the cards of a probe's JSON result."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from heyaira.continuity import ids
from heyaira.continuity.briefing.choice import Choice
from heyaira.continuity.briefing.order import Briefing, Topic
from heyaira.continuity.briefing.situation import Project, Thread
from heyaira.continuity.briefing.thread_cards import thread_cards
from heyaira.continuity.briefing.warnings import Caution, rules_cut
from heyaira.continuity.budget.cards import Card, cut
from heyaira.continuity.budget.sizes import present
from heyaira.continuity.checkpoints.quotes import open_requests
from heyaira.continuity.checkpoints.supplied import empty_summary
from heyaira.continuity.project import ENDED, Entry, Receipt, Task
from heyaira.continuity.text import age

_ENTRY_TEXTS = ("title", "body", "rationale")
_TASK_COVERS = {"title": "goals", "next_step": "next_steps", "blockers": "blockers"}


def as_cards(
    briefing: Briefing,
    budget: int,
    *,
    cut_warning: Card | None = None,
    header: dict[str, str] | None = None,
) -> tuple[list[Card], dict[str, float]]:
    """The cards, most needed first, and the part of the budget that each group may take."""
    project, choice = briefing.situation.project, briefing.choice
    pieces = _project(briefing, project, budget) if project else {}
    if briefing.warnings:
        pieces[Topic.WARNINGS] = [_warnings(briefing.warnings)]
    if cut_warning:
        pieces[Topic.RULES_CUT] = [cut_warning]
    if choice.thread:
        pieces |= thread_cards(choice.thread, choice.now, header)
        pieces[Topic.THREAD][0].goes_first = True  # though other threads' lines get room before it
        leading = pieces[Topic.THREAD] + pieces.get(Topic.REQUEST, [])[:1]
        for card in leading if choice.thread_leads else ():
            # The header and the request are in no group, and so must not push the task out.
            card.group, card.allowance = "", min(card.allowance, budget // 8)
    for thread in choice.other_threads:
        topic = Topic.OTHER_THREADS if thread.state == "finished" else Topic.OTHER_WORK
        for card in _in_a_line(thread, choice.now):
            card.group, card.allowance = "other thread", 50
            pieces.setdefault(topic, []).append(card)
    shares = _shares(choice) if project else {}
    ordered = []
    for part, card in briefing.in_order(pieces):
        if part.is_spare:
            card.group = f"spare {part.topic}"
            shares[card.group] = 0
        ordered.append(card)
    return ordered, shares


def rules_cut_card(briefing: Briefing) -> Card:
    return _warnings([*briefing.warnings, rules_cut(briefing.rules_in_force)])


def sections(briefing: Briefing) -> list[str]:
    """The result's lists, in the order in which they should be read."""
    work = ["checkpoints", "tasks"] if briefing.choice.thread_leads else ["tasks"]
    return list(dict.fromkeys(["warnings", *work, "memory", "checkpoints", "repositories"]))


def task_covers(task: Task, *fields: str) -> list[str]:
    """The coverage categories that showing these fields of a task counts towards."""
    shown = [name for name in fields if name in _TASK_COVERS and getattr(task, name)]
    return [] if task.status in ENDED else [_TASK_COVERS[name] for name in shown]


def entry_covers(entry: Entry) -> list[str]:
    return [] if entry.type == "note" or entry.superseded_by else [f"{entry.type}s"]


def _warnings(cautions: Sequence[Caution]) -> Card:
    return Card(fields={"warnings": [one.text for one in cautions]})


def _in_a_line(thread: Thread, now: datetime) -> list[Card]:
    """Its header, and its request unless it is live."""
    checkpoint, summary = thread.checkpoint.copy(), empty_summary()
    summary["next_steps"] = open_requests(checkpoint)[:1]
    summary["goals"] = checkpoint["summary"]["goals"][:1]
    checkpoint["summary"] = summary
    cards = thread_cards(replace(thread, checkpoint=checkpoint), now)
    said = [] if thread.is_live else [*cards[Topic.REQUEST], *cards[Topic.EARLIER_REQUESTS]]
    return [*cards[Topic.THREAD], *said[:1]]


def _shares(choice: Choice) -> dict[str, float]:
    """So that long decisions leave room for the other open tasks."""
    return {
        "repository": 0.06,
        "constraint": 0.3,
        "decision": 0.3,
        "note": 0.1,
        "task": 0.12 if choice.task and choice.task.rule == "task_id" else 0.35,
        "thread": 0.3 if choice.task else 0.6,
        "other thread": 0.18,
    }


def _project(briefing: Briefing, project: Project, budget: int) -> dict[Topic, list[Card]]:
    choice, now = briefing.choice, briefing.choice.now
    task, others = choice.task and choice.task.task, [one.task for one in choice.other_tasks]
    pieces = (
        _task_in_hand(choice.task.task, choice.task.receipt, now, budget) if choice.task else {}
    )
    for topic, entries in briefing.memory.items():
        cards = pieces[topic] = []
        for entry in entries:
            allowance = 40 + budget // 80 * (entry.number in project.bearing_on_task)
            if topic is not Topic.CONSTRAINTS:
                cards.append(_entry(entry, allowance, _body(entry, now), entry.type))
                continue
            task_id = {"task_id": f"{ids.TASK}-{entry.task}"} if entry.task else {}
            cards.append(title := _entry(entry, allowance, task_id, ""))  # every rule gets a place
            if entry.number in project.by_title:
                title.record = ""  # so that the cursor leads to its body
            else:
                pieces.setdefault(Topic.RULES_IN_FULL, []).append(_rule(title, _body(entry, now)))
    manifest = present(chosen_by=choice.task and choice.task.rule) | project.counts
    pieces[Topic.SURROUNDINGS] = [Card(fields={"manifest": manifest})]
    pieces[Topic.SURROUNDINGS].append(Card(fields={"more": _more(briefing, project)}))
    own = task and task.repository
    for bound in sorted(project.repositories, key=lambda bound: bound["repository"] != own):
        fields = present(url=bound["url"], default_branch=bound.get("default_branch"))
        pieces[Topic.SURROUNDINGS].append(
            Card(section="repositories", fields=fields, group="repository")
        )
    pieces[Topic.OTHER_TASKS] = [_other_task(other, now) for other in others]
    pieces[Topic.OTHER_TASKS_DETAILS] = [
        detail
        for card, other in zip(pieces[Topic.OTHER_TASKS], others, strict=True)
        for detail in _texts(card, other, ("completed_work", "description"), 40)
    ]
    return pieces


def _more(briefing: Briefing, project: Project) -> str:
    """What the cursor leads to, even when `coverage` is complete."""
    kinds = ("notes", "receipts", "done_tasks", "cancelled_tasks", "checkpoints", "messages")
    rest = [kind.replace("_", " ") for kind in kinds if project.counts.get(kind)]
    if project.counts.get("constraints", 0) > briefing.rules_in_force:
        rest.append("other tasks' rules")
    if project.has_superseded:
        rest.append("superseded entries")
    if any(one.task.version > 1 for one in project.tasks):
        rest.append("earlier task versions")
    return f"next_cursor has: {', '.join(['what was left out', *rest])}"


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
    fields = {"id": task.id, "title": task.title, "status": task.status, "version": task.version}
    fields |= present(next_step=task.next_step, blockers=task.blockers, branch=task.branch)
    return Card(
        section="tasks",
        fields=fields | {"updated_by": task.updated_by, "age": age(task.updated_at, now)},
        covers=task_covers(task, *_TASK_COVERS),
        cuttable=("title", "next_step", "blockers", "branch"),
        allowance=36,
        whole_in=task.id,
        group="task",
        record=task.id,
    )


def _entry(entry: Entry, allowance: int, rest: dict[str, str], group: str) -> Card:
    entry_id = entry.id
    return Card(
        section="memory",
        fields={"id": entry_id, "type": entry.type, "title": entry.title, **rest},
        covers=entry_covers(entry),
        cuttable=_ENTRY_TEXTS,
        allowance=allowance,
        whole_in=entry_id,
        group=group,
        record=entry_id,
    )


def _rule(title: Card, body: dict[str, str]) -> Card:
    return Card(
        fields=body,
        parent=title,
        cuttable=_ENTRY_TEXTS,
        allowance=title.allowance,
        whole_in=title.whole_in,
        group="constraint",
    )


def _body(entry: Entry, now: datetime) -> dict[str, str]:
    since = age(entry.created_at, now)
    return present(body=entry.body, rationale=entry.rationale, author=entry.author, age=since)
