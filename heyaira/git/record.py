"""The record, against what Git knows: the checks of a briefing."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from heyaira.continuity.briefing.cited import Cited, GitFindings
from heyaira.continuity.errors import HeyAiraError
from heyaira.git.commits import Clone
from heyaira.git.gone_paths import gone_paths
from heyaira.git.work import Work


def check_record(
    folder: Path,
    cited: Sequence[Cited],
    paths: Sequence[str],
    default_branch: str | None,
    deadline: float,
) -> GitFindings:
    """What can be found out by the deadline, a time on `time.monotonic()`."""
    findings = GitFindings({}, {})
    clone = Clone(folder, default_branch, deadline)
    works = [Work(clone, each) for each in dict.fromkeys(cited)]
    for quick in (True, False):
        for work in works:
            with suppress(HeyAiraError):
                if work.is_quick_to_judge() == quick and (standing := work.standing()):
                    findings.standings[work.cited] = standing
    with suppress(HeyAiraError):
        for path, new_name in gone_paths(clone, paths):
            findings.gone[path] = new_name
    return findings
