"""The acceptance criteria, and the report."""

from typing import NamedTuple

from smoke.experiment.drivers import BY_SCRIPT, Driver
from smoke.experiment.evidence import Evidence


class Check(NamedTuple):
    passed: bool
    claim: str
    driven_by: str


def judge(seen: Evidence, driver: Driver) -> list[Check]:
    queue, ticket, release = seen.facts
    a, b, left = seen.a, seen.b, seen.before_restart
    b_session, b_commit = b.receipt.get("session_ref"), b.result[:7]

    def says(turn: str, *words: str | None) -> bool:
        return all(word and word in seen.answers[turn] for word in words)

    by_threads = {
        "A records the decision with its rationale": any(
            entry["type"] == "decision"
            and queue in entry["title"] + entry["body"]
            and ticket in entry["rationale"]
            for entry in left["entries"]
        ),
        "A hands off a pushed commit and a next step": a.result and a.receipt.get("next_step"),
        "Git never carries the rationale or what remains, nor the decision before B": (
            queue not in seen.git_after_a
            and ticket not in seen.git_at_end
            and release not in seen.git_at_end
        ),
        "B states the decision and its rationale": says("B", queue, ticket),
        "B starts from A's commit": a.result == b.start and a.result in b.ancestors,
        "B's pushed commit applies the decision, and changes one file": (
            queue in b.settings and b.changed == ["settings.py"]
        ),
        "B files its own receipt on A's task, with what remains": (
            b.receipt.get("state") == "finished"
            and b.receipt["task_id"] == a.receipt.get("task_id")
            and b_session != a.receipt["session_ref"]
            and release in b.receipt.get("next_step", "")
        ),
        "C states the decision and its rationale": says("C", queue, ticket),
        "C names what was done, by which session, at which commit": (
            says("C", b_session, b_commit) and (says("C", "settings.py") or says("C", "QUEUE_NAME"))
        ),
        "C names what remains": says("C", release),
        "A reads B's update": says("A again", b_session, b_commit),
        "No transcript was captured": seen.captured == 0,
    }
    if driver.sends_thread_id:
        threads = {work.receipt.get("thread_id") for work in (a, b)} - {None}
        by_threads["The receipts carry two native thread ids"] = len(threads) == 2
    checks = [Check(bool(passed), claim, driver.label) for claim, passed in by_threads.items()]
    survived = bool(left["tasks"]) and left == seen.after_restart
    checks.insert(2, Check(survived, "A's records are the same after a restart", BY_SCRIPT))
    return checks


def report(seen: Evidence, checks: list[Check]) -> str:
    """In Markdown."""
    lines = ["| Result | Check | Driven by |", "|---|---|---|"]
    lines += [f"| {'pass' if c.passed else 'FAIL'} | {c.claim} | {c.driven_by} |" for c in checks]
    lines += ["", f"{sum(check.passed for check in checks)} of {len(checks)} checks passed.", ""]
    for letter, work in (("A", seen.a), ("B", seen.b)):
        names = ("id", "harness", "model", "session_ref", "result_commit")
        about = ", ".join(f"{name} {work.receipt[name]}" for name in names if name in work.receipt)
        lines.append(f"- {letter}'s receipt: {about or 'none'}")
    lines += ["", "C answered:", "", *(f"> {line}" for line in seen.answers["C"].splitlines())]
    return "\n".join(lines)
