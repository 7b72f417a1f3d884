"""The record, against what Git knows: the checks of a briefing.

Each gives what can be found out by the clone's deadline.
"""

from collections.abc import Sequence
from contextlib import suppress

from heyaira.continuity.briefing.cited import Cited, Standing
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.records import GitState
from heyaira.git.commits import Clone
from heyaira.git.gone_paths import gone_paths
from heyaira.git.work import Work


def check_commits(clone: Clone, cited: Sequence[Cited]) -> dict[Cited, Standing]:
    standings = {}
    works = [Work(clone, each) for each in dict.fromkeys(cited)]
    for quick in (True, False):
        for work in works:
            with suppress(HeyAiraError):
                if work.is_quick_to_judge() == quick and (standing := work.standing()):
                    standings[work.cited] = standing
    return standings


def check_paths(
    clone: Clone, paths: Sequence[str], state: GitState | None = None
) -> dict[str, str | None]:
    """Those that are gone, with their new names. The `state` may spare a look at every file."""
    gone = {}
    with suppress(HeyAiraError):
        for path, new_name in gone_paths(clone, paths, state):
            gone[path] = new_name
    return gone
