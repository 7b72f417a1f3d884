"""Where a task or a thread left its work, and what Git says of that place."""

from datetime import datetime

from heyaira.continuity.briefing.cited import MERGED, Cited, Standing
from heyaira.continuity.briefing.situation import OpenTask, Situation, Thread
from heyaira.continuity.checkpoints.quotes import open_requests


def cited(work: Thread | OpenTask) -> Cited | None:
    """Where the record says that it was left."""
    if isinstance(work, OpenTask):
        task, receipt = work.task, work.receipt
        start, result = (receipt.start_commit, receipt.result_commit) if receipt else (None, None)
        has_commits = None  # the task may keep the commit of an earlier receipt
        if result:
            has_commits = not (start and result.startswith(start[:7]))
        elif start and task.commit == start:
            has_commits = False
        return Cited(task.commit, task.branch, has_commits) if task.commit else None
    git, activity = work.checkpoint.get("git"), work.checkpoint.get("activity")
    if not (git and git["commit"]):
        return None
    requests = open_requests(work.checkpoint)
    asked_at = datetime.fromisoformat(requests[-1]["at"]) if requests else None
    unsaved = tuple(path for path in git["dirty_paths"] if path in work.edited)
    if activity and activity["changes"]["commits"]:
        return Cited(git["commit"], git["branch"], True, unsaved, asked_at)
    # Any uncommitted change may be its own, since not every edit is recorded.
    return Cited(git["commit"], git["branch"], None, unsaved or tuple(git["dirty_paths"]), asked_at)


def standing(work: Thread | OpenTask, situation: Situation) -> Standing | None:
    place = cited(work)
    return situation.findings.standings.get(place) if place else None


def is_merged(work: Thread | OpenTask, situation: Situation) -> bool:
    found = standing(work, situation)
    return found is not None and found.label in MERGED
