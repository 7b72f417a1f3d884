"""Reading rows as typed records. A stored time or JSON text that does not parse is damage."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

from heyaira.journal.database import Database, corruption

R = TypeVar("R")
Values = Sequence[object] | Mapping[str, object]


def select(db: Database, record: Callable[..., R], query: str, values: Values = ()) -> Iterator[R]:
    """`record` is given each row's columns by name."""
    return (record(**with_sound_times(dict(row))) for row in db.execute(query, values))


def first(db: Database, record: Callable[..., R], query: str, values: Values = ()) -> R | None:
    return next(select(db, record, query, values), None)


def column(db: Database, query: str, values: Values = ()) -> list[Any]:
    return [row[0] for row in db.execute(query, values)]


def stored_json(text: str, *, has_times: bool = False) -> Any:
    try:
        return json.loads(text, object_hook=with_sound_times if has_times else None)
    except (json.JSONDecodeError, TypeError):
        raise corruption("a stored record is not JSON") from None


def with_sound_times(fields: dict[str, Any]) -> dict[str, Any]:
    for name, value in fields.items():
        if value is not None and (name == "at" or name.endswith("_at")):
            try:
                datetime.fromisoformat(value)
            except (ValueError, TypeError):
                raise corruption("a stored time is not one") from None
    return fields
