"""Made-up threads, from what they said and did to what a briefing makes of them."""

from itertools import count

from heyaira.continuity.briefing.situation import LocalThread
from heyaira.continuity.briefing.trail import trail_of
from heyaira.continuity.checkpoints.turns import split_turns
from heyaira.continuity.text import timestamp
from heyaira.continuity.validation import validate
from heyaira.journal.checkpoints import summed_up
from tests.continuity import situations

_numbers = count()


def _record(kind, **fields):
    common = {"session": "a", "agent": "codex", "at": timestamp(situations.NOW), "revision": 3}
    return {"kind": kind, "id": f"{kind[0]}{next(_numbers)}", **common, **fields}


def user(text, **more):
    return _record("message", role="user", status="complete", text=text, **more)


def answer(text, **more):
    return _record("message", role="assistant", status="complete", text=text, **more)


def said(text, **more):
    return answer(text, progress=True, **more)


def step(action, subject="", result="done", **more):
    return _record("step", action=action, subject=subject, result=result, **more)


def edit(path, result="done", **more):
    return step("edit", f"Edit {path}", result, paths=[path], **more)


def check(command, *failing, lines=()):
    found = {"program": command.split()[0], "passed": not failing, "failing": list(failing)}
    return step("run", command, "failed" if failing else "done", check=found, lines=list(lines))


def plan(replaces=True, **statuses):
    items = [{"key": text, "text": text, "status": status} for text, status in statuses.items()]
    return step("plan", "update_plan", plan=items, replaces_plan=replaces)


def record_of(*happenings, **more):
    return validate(summed_up(situations.checkpoint(**more), happenings))


def local(*happenings, at=None, **more):
    return LocalThread(
        checkpoint=record_of(*happenings, **more),
        at=at or situations.ago(minutes=5),
        work_tree=situations.GIT["work_tree"],
        trail=trail_of(split_turns(happenings), situations.GIT["work_tree"]),
    )
