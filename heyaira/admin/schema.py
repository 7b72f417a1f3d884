"""Which of a database's objects are HeyAira's, and which version they have."""

import re
from typing import Literal

import psycopg

from heyaira.admin.migrations import FOLDER, KNOWN, LOCK, missing
from heyaira.continuity.errors import HeyAiraError

# yoyo's own tables.
BOOKKEEPING = ["_yoyo_log", "_yoyo_migration", "_yoyo_version", "yoyo_lock"]


def created(what: Literal["TABLE", "FUNCTION"]) -> list[str]:
    """The names of all that any migration creates."""
    scripts = ((FOLDER / f"{name}.sql").read_text(encoding="utf-8") for name in sorted(KNOWN))
    return re.findall(rf"^CREATE {what} (\w+)", "\n".join(scripts), re.MULTILINE)


def is_installed(db: psycopg.Connection) -> bool:
    """Raises if the schema is newer than this HeyAira. Safe inside a transaction."""
    has_bookkeeping = db.execute("SELECT to_regclass('_yoyo_migration')").fetchone() != (None,)
    return has_bookkeeping and missing(db) != KNOWN


def hold_off_migrations(db: psycopg.Connection) -> None:
    """Until the transaction ends."""
    db.execute(LOCK)


def check_backup(applied: set[str]) -> None:
    """Refuse a backup with these migrations, unless it is this HeyAira's or an older one's."""
    if min(KNOWN) not in applied:
        raise HeyAiraError("invalid_input", "The file is a dump of another program's database.")
    if unknown := applied - KNOWN:
        raise HeyAiraError(
            "invalid_input",
            f"The backup is newer than this HeyAira knows ({max(unknown)}). Upgrade HeyAira.",
        )
