"""The other names that a file or folder has had, before its own and since."""

import os
from contextlib import suppress
from pathlib import Path

from heyaira.continuity.errors import HeyAiraError
from heyaira.git.commits import Clone, literal

_COMMITS = 100  # of those that added or deleted something there


def other_names(top: Path, path: str, deadline: float, most: int) -> list[str]:
    """From the root, a folder's with a slash at its end. Time may cut it short."""
    clone, names, latest = Clone(top, deadline=deadline), [path], [path]
    # One that is gone has a new name. One that is here may have taken another's place.
    backward = os.path.lexists(top / path)
    with suppress(HeyAiraError):
        staged = clone.renames("diff-index", "--cached", "HEAD")
        while latest and len(names) < most:
            moves = [*staged.items(), *_committed(clone, latest, "A" if backward else "D").items()]
            if backward:
                moves = [(new, old) for old, new in moves]
            found = (_moved(top, name, *move, backward) for name in latest for move in moves)
            latest = [one for one in dict.fromkeys(found) if one and one not in names][:most]
            names += latest
    return names[1:most]


def _committed(clone: Clone, names: list[str], change: str) -> dict[str, str]:
    """The renames of the commits that added, or deleted, something under the names."""
    options = (f"--diff-filter={change}", "--no-renames", f"--max-count={_COMMITS}", "--format=%H")
    # The setting `log.follow` would turn a rename from an addition into something else.
    commits = clone.read(
        "log", *options, "--no-show-signature", "--no-follow", "--", *literal(names)
    )
    return clone.renames("diff-tree", "--stdin", feed=commits + "\n") if commits else {}


def _moved(top: Path, name: str, here: str, there: str, backward: bool) -> str | None:
    """Its other name, if the move of a file from `here` to `there` gave it one."""
    if here == name:
        return there
    if not (name.endswith("/") and here.startswith(name)) or there.startswith(name):
        return None
    folder = there.removesuffix(here.removeprefix(name))
    # The whole folder moved if nothing is left in its old place. Otherwise only this file did.
    is_whole = folder.endswith("/") and not (top / (folder if backward else name)).exists()
    return folder if is_whole else there
