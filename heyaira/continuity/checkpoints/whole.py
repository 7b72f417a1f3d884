"""A checkpoint as one text, for a reader who asks for it by its id."""

from heyaira.continuity.budget.cards import CATEGORIES
from heyaira.continuity.records import Checkpoint, GitState, Quote, by_category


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
    for category in ("next_steps", "blockers", "goals", "progress", "constraints", "decisions"):
        if quotes := by_category(checkpoint["summary"])[category]:
            lines += ["", category.replace("_", " ").capitalize() + ":"]
        for quote in quotes:
            sources = f" [{', '.join(quote['sources'])}]" if quote["sources"] else ""
            # Indented, so that no quoted line can pass for a heading or for another quote.
            lines.append("- " + "\n  ".join(attributed(quote, quote["at"] + sources).splitlines()))
    return "\n".join(lines)


def attributed(quote: Quote, when: str) -> str:
    label = f" ({quote['label']})" if "label" in quote else ""
    return f"{quote['by']} {when}{label}: {quote['text']}"


def _git_lines(git: GitState) -> list[str]:
    repository = f" ({git['repository']})" if git["repository"] else ""
    pushed = "pushed" if git["pushed"] else "not pushed"
    more = git["dirty_total"] - len(git["dirty_paths"])
    paths = git["dirty_paths"] + ([f"and {more} more"] if more else [])
    return [
        f"Work tree: {git['work_tree']}{repository}",
        f"Branch: {git['branch'] or 'none (detached)'}",
        f"Commit: {git['commit']}, {pushed}" if git["commit"] else "Commit: none yet",
        f"Uncommitted: {', '.join(paths) or 'nothing'}",
    ]
