"""Each record's place in a thread: by its position in the transcript, then by its arrival."""

from typing import Literal, NamedTuple

from heyaira.continuity.records import Message
from heyaira.continuity.steps import Step, is_routine
from heyaira.journal.database import Database
from heyaira.journal.rows import column, first

Kind = Literal["prompt", "message", "step", "forgotten", "unseen"]

# Conditions on `history`. The second is spelled as its index is.
IS_MESSAGE = "kind IN ('prompt', 'message')"
_BEGINS_TURN = "kind IN ('prompt', 'forgotten')"
END = 2**62


class Place(NamedTuple):
    """A row of `history`, which sql/journal/2.sql explains."""

    change: int
    branch: str
    record: str
    kind: Kind
    position: int
    arrival: int
    is_given: bool = False
    is_routine: bool = False
    is_rewound: bool = False
    moved_from: int | None = None
    moved_by: int | None = None


def last_change(db: Database) -> int:
    return max(column(db, "SELECT seq FROM sqlite_sequence WHERE name = 'history'"), default=0)


def place_of(db: Database, branch: str, record_id: str) -> Place:
    """Where it is; else, with a `change` of 0, after all that the branch has."""
    query = "SELECT * FROM history WHERE record = ? AND branch = ?"
    if place := first(db, Place, query, (record_id, branch)):
        return place
    (end,) = column(db, "SELECT max(position) FROM history WHERE branch = ?", (branch,))
    return Place(0, branch, record_id, "unseen", end or 0, last_change(db) + 1)


def put(db: Database, branch: str, record: Message | Step, kind: Kind, *, is_stale: bool) -> Place:
    """A copy that `is_stale`, of a lower revision, moves only a record that had no position."""
    place = before = place_of(db, branch, record["id"])
    if "position" in record and not (is_stale and place.is_given):
        place = place._replace(position=record["position"], is_given=True)
    if before.change and place.position != before.position:
        place = place._replace(moved_from=before.position, moved_by=last_change(db) + 1)
    if not is_stale or place.kind == "unseen":
        place = place._replace(kind=kind, is_routine=_is_routine(record))
    return place if place == before else save(db, place)


def kind_of(record: Message | Step) -> Kind:
    if record["kind"] == "step":
        return "step"
    return "prompt" if record["role"] == "user" and "replies_to" not in record else "message"


def note_revision(db: Database, record: Message | Step) -> None:
    """Every branch that has the record has changed with it."""
    for row in db.execute("SELECT * FROM history WHERE record = ?", (record["id"],)).fetchall():
        save(db, Place(*row)._replace(is_routine=_is_routine(record)))


def rewind(db: Database, branch: str, undone: list[str]) -> bool:
    """Whether that was news."""
    places = (place_of(db, branch, record_id) for record_id in undone)
    return bool([save(db, p._replace(is_rewound=True)) for p in places if not p.is_rewound])


def save(db: Database, place: Place) -> Place:
    saved = db.execute(f"REPLACE INTO history VALUES (NULL{', ?' * (len(place) - 1)})", place[1:])
    return place._replace(change=saved.lastrowid or 0)


def is_in_forgotten_turn(db: Database, place: Place) -> bool:
    query = f"""SELECT kind FROM history WHERE branch = :branch AND {_BEGINS_TURN}
                    AND (position, arrival) < (:position, :arrival)
                ORDER BY position DESC, arrival DESC LIMIT 1"""
    return column(db, query, place._asdict()) == ["forgotten"]


def next_prompt(db: Database, place: Place) -> Place | None:
    query = f"""SELECT * FROM history WHERE branch = :branch AND {_BEGINS_TURN}
                    AND kind = 'prompt' AND (position, arrival) > (:position, :arrival)
                ORDER BY position, arrival LIMIT 1"""
    return first(db, Place, query, place._asdict())


def steps_of_turn(db: Database, place: Place) -> list[str]:
    """The ids of those from there to the next prompt."""
    end = next_prompt(db, place) or place._replace(position=END)
    query = """SELECT record FROM history WHERE branch = ? AND kind = 'step'
                   AND (position, arrival) BETWEEN (?, ?) AND (?, ?)"""
    return column(
        db, query, (place.branch, place.position, place.arrival, end.position, end.arrival)
    )


def _is_routine(record: Message | Step) -> bool:
    return record["kind"] == "step" and is_routine(record)
