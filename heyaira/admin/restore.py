"""Restore a backup in one transaction.

pg_restore only turns the file into SQL. That runs on our own connection, so the checks, the removal
of what was there and the new contents commit together, on any version of PostgreSQL.
"""

import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import psycopg
from psycopg import sql

from heyaira.admin import migrations, skipping
from heyaira.admin.backup import complaint, is_behind_proxy
from heyaira.admin.backup_checksum import is_intact
from heyaira.admin.pg_programs import find_programs
from heyaira.continuity.errors import HeyAiraError
from heyaira.store.database import connect_blocking

_COPY = re.compile(rb"COPY (?P<schema>.+?)\.\w+ \((?P<columns>.+)\) FROM stdin;\n")
_END_OF_ROWS = b"\\.\n"
# Commands for psql, and a setting that PostgreSQL has only from version 17.
_SKIPPED = (b"\\restrict ", b"\\unrestrict ", b"SET transaction_timeout ")
_CHUNK_BYTES = 128 * 1024


def restore(url: str, path: Path, *, replace: bool = False) -> list[str]:
    """Gives the migrations that an older backup needed."""
    program = find_programs("pg_restore")[-1].path  # the newest reads every version's files
    namespace = _inspect(program, path)
    with connect_blocking(url) as db:
        with db.transaction():
            db.execute(migrations.LOCK)
            _check_target(db, namespace)
            given_out = skipping.highest_numbers(db) if migrations.is_installed(db) else {}
            _clear(db, replace)
            # Naming the schema leaves out its own creation, which an ordinary role may not repeat.
            with _script(program, path, f"--schema={namespace}") as script:
                _run(db, script)
            db.execute("RESET ALL")
            skipping.skip_all(db, given_out)
        applied = migrations.migrate(url)
        db.execute(sql.SQL("VACUUM ANALYZE {}").format(_listed(_tables(db))))
    return applied


def _inspect(program: Path, path: Path) -> str:
    """Check that the file is a backup that this version can use, and give its schema's name."""
    with path.open("rb") as file:
        if file.read(5) != b"PGDMP":
            raise HeyAiraError(
                "invalid_input",
                f"{path} is not a backup from `heyaira db backup`. "
                "For an export, use `heyaira project import`.",
            )
    if not is_intact(path):
        raise HeyAiraError(
            "invalid_input",
            f"{path} is cut short or damaged, or `heyaira db backup` did not write it: "
            "it does not end in its checksum. Nothing was changed.",
        )
    with _script(program, path, "--data-only", "--table=_yoyo_migration") as script:
        lines = list(script)
    names = set()
    if header := next(filter(None, map(_COPY.fullmatch, lines)), None):
        column = header["columns"].split(b", ").index(b"migration_id")
        rows = lines[lines.index(header[0]) + 1 : lines.index(_END_OF_ROWS)]
        names = {row.rstrip(b"\n").split(b"\t")[column].decode() for row in rows}
    if not header or min(migrations.KNOWN) not in names:
        raise HeyAiraError("invalid_input", "The file is a dump of another program's database.")
    migrations.refuse_newer(names, "The backup")
    return _unquoted(header["schema"].decode())


@contextmanager
def _script(program: Path, path: Path, *options: str) -> Iterator[IO[bytes]]:
    """The backup as SQL. Raises on leaving, if that was not all of it."""
    plain = ("--no-owner", "--no-privileges", "--no-comments", "--no-tablespaces", "--file=-")
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(
            [program, *plain, *options, path.absolute()], stdout=subprocess.PIPE, stderr=errors
        ) as process:
            assert process.stdout
            try:
                yield process.stdout
            except psycopg.Error:
                # A pg_restore that fails midway shows first as a statement that is refused.
                while process.stdout.read(_CHUNK_BYTES):
                    pass
                if not process.wait():
                    raise
        if process.returncode:
            errors.seek(0)
            raise HeyAiraError(
                "invalid_input",
                f"{path} cannot be read, and may be from a newer PostgreSQL. Nothing was changed. "
                + complaint(errors.read()),
            )


def _run(db: psycopg.Connection, script: IO[bytes]) -> None:
    statements: list[bytes] = []
    for line in script:
        if _COPY.fullmatch(line):
            db.execute(b"".join(statements))
            statements.clear()
            with db.cursor() as cursor, cursor.copy(line) as copy:
                _copy_rows(script, copy)
        elif not line.startswith(_SKIPPED):
            statements.append(line)
    db.execute(b"".join(statements))


def _copy_rows(script: IO[bytes], copy: psycopg.Copy) -> None:
    chunk = bytearray()
    for line in script:
        if line == _END_OF_ROWS:
            break
        chunk += line
        if len(chunk) > _CHUNK_BYTES:
            copy.write(bytes(chunk))
            chunk.clear()
    copy.write(bytes(chunk))


def _check_target(db: psycopg.Connection, namespace: str) -> None:
    migrations.require_utf8(db)
    if db.execute("SELECT current_schema").fetchone() != (namespace,):
        raise HeyAiraError(
            "invalid_input",
            f"The backup is of the schema {namespace}. "
            "Create that schema, and put it first in this role's search_path.",
        )


def _clear(db: psycopg.Connection, replace: bool) -> None:
    """Drop what HeyAira has in the database. Another program's tables stay."""
    if migrations.is_installed(db):
        # Nobody creates a project between this check and the drop.
        db.execute("LOCK projects IN EXCLUSIVE MODE")
        _check_replaceable(db, replace)
        db.execute(sql.SQL("DROP TABLE {} CASCADE").format(_listed(_tables(db))))
        functions = migrations.created("FUNCTION")
        db.execute(sql.SQL("DROP FUNCTION IF EXISTS {} CASCADE").format(_listed(functions)))
    db.execute(sql.SQL("DROP TABLE IF EXISTS {}").format(_listed(migrations.BOOKKEEPING)))


def _check_replaceable(db: psycopg.Connection, replace: bool) -> None:
    projects = db.execute(
        """
        SELECT name, EXISTS (SELECT FROM entries WHERE project_id = id)
                     OR EXISTS (SELECT FROM tasks WHERE project_id = id)
                     OR EXISTS (SELECT FROM members WHERE project_id = id AND last_synced > 0)
        FROM projects ORDER BY name
        """
    ).fetchall()
    if projects and not replace:
        names = ", ".join(name for name, _ in projects[:5]) + ", ..." * (len(projects) > 5)
        if any(has_records for _, has_records in projects):
            advice = (
                f"The database holds records already (in {names}). To discard them, save them "
                "with `heyaira db backup`, stop the server, and repeat this command with --replace."
            )
        else:
            advice = (
                f"The database has a project already ({names}), with no task, memory or message "
                "in it. Stop the server, and repeat this command with --replace."
            )
        raise HeyAiraError("invalid_input", f"{advice} Nothing was changed.")
    # A call in flight would carry its project's number into a database where that is another's.
    if projects and not is_behind_proxy(db) and _is_in_use(db):
        raise HeyAiraError(
            "unavailable",
            "The database is in use. Stop every HeyAira server on it (the local one with "
            "`heyaira serve --stop`), close other connections to it, and repeat this command. "
            "Nothing was changed.",
        )


def _is_in_use(db: psycopg.Connection) -> bool:
    for _ in range(10):  # a connection that was just closed is listed for a moment longer
        db.execute("SELECT pg_stat_clear_snapshot()")
        if not db.execute(
            """
            SELECT FROM pg_stat_activity WHERE datname = current_database() AND usename = user
              AND backend_type = 'client backend' AND pid <> pg_backend_pid()
            """
        ).rowcount:
            return False
        time.sleep(0.05)
    return True


def _tables(db: psycopg.Connection) -> list[str]:
    rows = db.execute(
        """
        SELECT tablename FROM pg_tables WHERE schemaname = current_schema AND tablename = ANY (%s)
        """,
        [migrations.created("TABLE")],
    )
    return [name for (name,) in rows]


def _listed(names: list[str]) -> sql.Composed:
    return sql.SQL(", ").join(map(sql.Identifier, names))


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') else name
