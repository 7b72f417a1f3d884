"""A checkpoint as one text, for a reader who asks for it by its id."""

from heyaira.continuity.budget.cards import CATEGORIES
from heyaira.continuity.records import Activity, Checkpoint, GitState, Quote, by_category


def checkpoint_totals(checkpoint: Checkpoint) -> dict[str, int]:
    return {category: len(by_category(checkpoint["summary"])[category]) for category in CATEGORIES}


def checkpoint_text(checkpoint: Checkpoint) -> str:
    lines = [
        f"Checkpoint of {checkpoint['agent']} thread {checkpoint['session']}"
        f" on {checkpoint['machine']} at {checkpoint['at']}"
    ]
    if "receipt" in checkpoint:
        lines.append(f"Receipt: {checkpoint['receipt']}")
    if "git" in checkpoint:
        lines += _git_lines(checkpoint["git"])
    if "activity" in checkpoint:
        lines += _activity_lines(checkpoint["activity"])
    for category in ("next_steps", "blockers", "goals", "progress", "constraints", "decisions"):
        if quotes := by_category(checkpoint["summary"])[category]:
            lines += ["", category.replace("_", " ").capitalize() + ":"]
        for quote in quotes:
            sources = f" [{', '.join(quote['sources'])}]" if quote["sources"] else ""
            lines.append(_item(attributed(quote, quote["at"] + sources)))
    return "\n".join(lines)


def attributed(quote: Quote, when: str) -> str:
    label = f" ({quote['label']})" if "label" in quote else ""
    return f"{quote['by']} {when}{label}: {quote['text']}"


def _activity_lines(activity: Activity) -> list[str]:
    check = activity.get("check")
    turns = [activity["changes"], *activity["earlier"]]
    outcomes = {True: "passed", False: "failed", None: "outcome not known"}
    lists = {
        "Stopped": [activity["stopped"]] if "stopped" in activity else [],
        "Plan": [f"{item['status']}: {item['text']}" for item in activity["plan"]],
        "Edited for the last request": activity["changes"]["edited"],
        "Last edit not known to be applied": activity["unapplied"],
        "Edited earlier": list(dict.fromkeys(path for one in turns[1:] for path in one["edited"])),
        "Commits": [f"{c['id']} {c['subject']}" for one in turns for c in reversed(one["commits"])],
        "Last check": [f"{check['program']}: {outcomes[check['passed']]}"] if check else [],
        "Failing": check["failing"] if check else [],
        "Edited since the check": check["edited_since"] if check else [],
    }
    return [
        line
        for title, items in lists.items()
        for line in (["", f"{title}:", *map(_item, items)] if items else ())
    ]


def _item(text: str) -> str:
    """Indented, so that no quoted line can pass for a heading or for another item."""
    return "- " + "\n  ".join(text.splitlines())


def _git_lines(git: GitState) -> list[str]:
    repository = f" ({git['repository']})" if git["repository"] else ""
    pushed = {True: "pushed", False: "not pushed", None: "perhaps not pushed"}[git["pushed"]]
    more = git["dirty_total"] - len(git["dirty_paths"])
    paths = git["dirty_paths"] + ([f"and {more} more"] if more else [])
    return [
        f"Work tree: {git['work_tree']}{repository}",
        f"Branch: {git['branch'] or 'none (detached)'}",
        f"Commit: {git['commit']}, {pushed}" if git["commit"] else "Commit: none yet",
        f"Uncommitted: {', '.join(paths) or 'nothing'}",
    ]
