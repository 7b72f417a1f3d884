"""Back up the whole database with pg_dump, while it is in use."""

import os
import subprocess
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from heyaira.admin import migrations
from heyaira.admin.backup_checksum import append_checksum
from heyaira.admin.new_files import new_file
from heyaira.admin.pg_programs import find_programs
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.redaction import redact
from heyaira.store.database import connect_blocking


def back_up(url: str, path: Path, *, replace: bool = False, allow_proxy: bool = False) -> None:
    """The schema is saved as it is, so that a backup can precede a migration."""
    with connect_blocking(url) as db:
        if not migrations.is_installed(db):
            raise HeyAiraError(
                "not_found",
                "This database holds nothing of HeyAira's, so there is nothing to back up. "
                "Check HEYAIRA_HOME and HEYAIRA_DATABASE_URL.",
            )
        if is_behind_proxy(db) and not allow_proxy:
            raise HeyAiraError(
                "invalid_input",
                "HEYAIRA_DATABASE_URL leads to a proxy such as PgBouncer, whose other clients "
                "would inherit pg_dump's settings and fail. Give PostgreSQL's own address, or "
                "add --allow-proxy if the proxy gives each client a session of its own.",
            )
        command = [str(_pg_dump(db)), "--format=custom", "--encoding=UTF8", "--no-password"]
        command += _selection(db)
    # Other users can read a command line, and cannot read an environment.
    options: dict[str, Any] = {"connect_timeout": 5} | conninfo_to_dict(url)
    password = {"PGPASSWORD": options.pop("password")} if "password" in options else {}
    options.pop("sslpassword", None)  # pg_dump asks for it
    with new_file(path, replace=replace) as file:
        done = subprocess.run(
            # By name: on standard output, pg_dump leaves a file whose end can be lost unnoticed.
            [*command, f"--file={file.name}", f"--dbname={make_conninfo(**options)}"],
            env=os.environ | password,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode:
            raise HeyAiraError("unavailable", f"No backup was written. {complaint(done.stderr)}")
        append_checksum(Path(file.name))


def is_behind_proxy(db: psycopg.Connection) -> bool:
    return db.execute("SELECT pg_backend_pid()").fetchone() != (db.info.backend_pid,)


def complaint(printed: bytes) -> str:
    """What a PostgreSQL program said when it failed."""
    return redact(printed.decode(errors="replace").strip().split("\n")[0])[0]


def _pg_dump(db: psycopg.Connection) -> Path:
    """The closest to the server's version. An older one refuses to read it."""
    version, is_encrypted = db.info.server_version // 10_000, db.pgconn.ssl_in_use
    for program in find_programs("pg_dump"):
        if program.version >= version and not (program.is_bundled and is_encrypted):
            return program.path
    raise HeyAiraError(
        "unavailable",
        f"This database needs a pg_dump of version {version} or later"
        f"{' that speaks TLS' if is_encrypted else ''}. "
        f"Install PostgreSQL's client programs, such as Debian's postgresql-client-{version}.",
    )


def _selection(db: psycopg.Connection) -> list[str]:
    """HeyAira's schema, less the tables that other programs keep in it."""
    rows = db.execute(
        """
        SELECT '--schema=' || quote_ident(current_schema)
        UNION ALL
        SELECT format('--exclude-table=%%I.%%I', current_schema, relname) FROM pg_class
        WHERE relnamespace = to_regnamespace(quote_ident(current_schema))
          AND relkind IN ('r', 'p', 'v', 'm', 'f') AND relname <> ALL (%s)
        """,
        [[*migrations.created("TABLE"), *migrations.BOOKKEEPING]],
    )
    return [option for (option,) in rows]
