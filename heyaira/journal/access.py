"""How everything but an append reaches the database: spool imported, corruption set aside."""

import functools
import sqlite3
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from heyaira.continuity.errors import HeyAiraError
from heyaira.journal import spool
from heyaira.journal.database import FAILURES, PATIENCE_SECONDS, Database, is_suspicious, opened
from heyaira.journal.place import Journal
from heyaira.journal.repair.salvage import replace_if_corrupt

P = ParamSpec("P")
T = TypeVar("T")

# Reading needs no write lock, so it does not wait long for one to import the spool.
_IMPORT_PATIENCE_MILLISECONDS = 500


def with_database(
    function: Callable[Concatenate[Database, Journal, P], T],
) -> Callable[Concatenate[Journal, P], T]:
    """Turn `function(db, journal, ...)` into `function(journal, ...)`."""

    @functools.wraps(function)
    def run(journal: Journal, /, *arguments: P.args, **options: P.kwargs) -> T:
        return use(journal, lambda db: function(db, journal, *arguments, **options))

    return run


def use(journal: Journal, action: Callable[[Database], T], *, alone: bool = False) -> T:
    """Run `action`; if the database proves corrupt, replace it and run `action` again."""

    def attempt() -> T:
        with opened(journal, alone=alone) as db:
            _import_spool(db, journal)
            return action(db)

    try:
        try:
            return attempt()
        except FAILURES as error:
            if not is_suspicious(error):
                raise
        replace_if_corrupt(journal)
        return attempt()
    except sqlite3.ProgrammingError:
        raise
    except sqlite3.Error as error:
        raise HeyAiraError(
            "unavailable",
            f"The journal's database {journal.database} failed: {error}. "
            "Check that it and its folder are writable, that the disk has room, "
            "and that no other program holds it.",
        ) from None


def _import_spool(db: Database, journal: Journal) -> None:
    db.execute(f"PRAGMA busy_timeout = {_IMPORT_PATIENCE_MILLISECONDS}")
    try:
        spool.import_waiting(db, journal)
    except sqlite3.OperationalError as error:
        journal.notes.append(f"Some records still wait in the spool: {error}.")
    db.execute(f"PRAGMA busy_timeout = {PATIENCE_SECONDS * 1000:.0f}")
