"""A database's schema: what the migrations in sql/server create, and bringing it up to date."""

import re
from contextlib import closing
from importlib.resources import files
from typing import Literal
from urllib.parse import urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict

from heyaira.continuity.errors import HeyAiraError
from heyaira.store.database import Connection, connect_blocking

FOLDER = files("heyaira.sql") / "server"
KNOWN = {file.name.removesuffix(".sql") for file in FOLDER.iterdir() if file.name.endswith(".sql")}
# yoyo's own tables.
BOOKKEEPING = ["_yoyo_log", "_yoyo_migration", "_yoyo_version", "yoyo_lock"]
_APPLIED = "SELECT migration_id FROM _yoyo_migration"
LOCK = "SELECT pg_advisory_xact_lock(hashtext('heyaira migrations'))"


def migrate(url: str) -> list[str]:
    """Apply what is missing, all of it or none, and name it. Safe to run from many processes."""
    with connect_blocking(url) as db:
        require_utf8(db)
        if not missing(db):
            return []
        # A transaction's lock ends with its process, and also holds behind PgBouncer.
        with db.transaction():
            db.execute(LOCK)
            return _apply(url)


def require_utf8(db: psycopg.Connection) -> None:
    if db.info.parameter_status("server_encoding") != "UTF8":
        raise HeyAiraError("invalid_input", "The database must be created with ENCODING 'UTF8'.")


def created(what: Literal["TABLE", "FUNCTION"]) -> list[str]:
    """The names of all that any migration creates."""
    scripts = ((FOLDER / f"{name}.sql").read_text(encoding="utf-8") for name in sorted(KNOWN))
    return re.findall(rf"^CREATE {what} (\w+)", "\n".join(scripts), re.MULTILINE)


def is_installed(db: psycopg.Connection) -> bool:
    """Raises if the schema is newer than this HeyAira. Safe inside a transaction."""
    has_bookkeeping = db.execute("SELECT to_regclass('_yoyo_migration')").fetchone() != (None,)
    return has_bookkeeping and missing(db) != KNOWN


async def is_current(db: Connection) -> bool:
    return set(await db.values(_APPLIED)) == KNOWN


def missing(db: psycopg.Connection) -> set[str]:
    try:
        applied = {name for (name,) in db.execute(_APPLIED)}
    except (psycopg.errors.UndefinedTable, psycopg.errors.UndefinedColumn):
        applied = set()
    refuse_newer(applied, "The database's schema")
    return KNOWN - applied


def refuse_newer(applied: set[str], what: str) -> None:
    if unknown := applied - KNOWN:
        newer = f"{what} is newer than this HeyAira knows ({max(unknown)})."
        raise HeyAiraError("invalid_input", f"{newer} Upgrade HeyAira.")


def _apply(url: str) -> list[str]:
    import yoyo

    backend = yoyo.get_backend(f"postgresql+psycopg:///?{urlencode(conninfo_to_dict(url))}")
    with closing(backend.connection):
        backend.connection.prepare_threshold = None
        backend.break_lock()  # yoyo's lock is a row, which outlives a killed process
        due = backend.to_apply(yoyo.read_migrations(str(FOLDER)))
        # yoyo would mark a migration in a second transaction, and a kill could come in between.
        with backend.transaction():
            # A step must see what an older server wrote while the step waited for its lock.
            backend.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            for migration in due:
                migration.process_steps(backend, "apply")
                # yoyo's log wants a user name, which a container's user may lack, and asks DNS.
                backend.mark_one(migration, log=False)
    return [migration.id for migration in due]
