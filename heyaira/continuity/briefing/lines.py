"""The lines of a briefing's text, and how many of them fit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from heyaira.continuity.briefing.order import Briefing, Topic

# With one left out here and there, these would tell a wrong story. They may have one gap.
_SEQUENCES = {Topic.STEPS, Topic.EARLIER_REQUESTS}
_GAP = "- …"


@dataclass(frozen=True)
class Line:
    topic: Topic
    heading: str  # shown once, above the first of its lines that has room
    text: str
    need: int = 0  # within its topic, a lower number goes first
    fuller: Sequence[tuple[Topic, str]] = ()  # what may take its place, and under which topic


def fit(briefing: Briefing, lines: Sequence[Line], room: int) -> tuple[dict[int, str], bool]:
    """The text of each line that gets a place in `room` bytes, by the line's number.

    With them comes whether any line was left out for lack of room.
    """
    pieces = defaultdict(list)
    for number, line in sorted(enumerate(lines), key=lambda pair: pair[1].need):
        for topic, text in ((line.topic, line.text), *line.fuller):
            pieces[topic].append((number, text))
    kept: dict[int, str] = {}
    headings, closed, refused = {""}, set[Topic](), set[int]()
    room -= len(_SEQUENCES) * size(f"{_GAP}\n")
    for part, (number, text) in briefing.in_order(pieces):
        line = lines[number]
        if number in kept:
            needed = max(0, size(text) - size(kept[number]))
        elif part.topic is not line.topic or part.topic in closed:
            continue
        else:
            needed = size(text) + 1 + (0 if line.heading in headings else size(line.heading) + 2)
        if needed <= room:
            room -= needed
            kept[number] = max(kept.get(number, ""), text, key=size)
            headings.add(line.heading)
            continue
        refused.add(number)
        if part.topic in _SEQUENCES:
            closed.add(part.topic)
        elif part.topic is Topic.CONSTRAINTS:
            closed |= {Topic.DECISIONS, Topic.TASK_NOTES, Topic.NOTES}
    return kept, not refused.issubset(kept)


def under_headings(lines: Sequence[Line], kept: dict[int, str]) -> Iterator[str]:
    above, marked = None, set[Topic]()
    for number, text in sorted(kept.items()):
        line = lines[number]
        if line.heading != above:
            yield from ["", line.heading] if line.heading else [""]
        follows_a_gap = number and number - 1 not in kept and lines[number - 1].topic is line.topic
        if follows_a_gap and line.topic in _SEQUENCES - marked:
            marked.add(line.topic)
            yield _GAP
        if text:  # else the heading is all that it says
            yield text
        above = line.heading


def size(text: str) -> int:
    return len(text.encode())
