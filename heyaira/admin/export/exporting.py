"""Write a project as JSON Lines, from one snapshot and a row at a time."""

from collections import Counter
from typing import IO

from psycopg import sql

from heyaira.admin.export.lines import FORMAT, KINDS, VERSION
from heyaira.continuity.text import compact_json, timestamp
from heyaira.store.database import Connection, Row

# JSON holds neither of these characters, so COPY passes each line on as it is.
_ROWS = sql.SQL(r"""
    COPY (
        SELECT row_to_json(line) FROM (
            SELECT {kind} AS kind, {columns} FROM {table}
            WHERE {project_column} = {project} AND {wanted} ORDER BY {order}
        ) line
    ) TO STDOUT (FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02')
""")
# Valid inside a JSON string, but some readers would end the line there.
_LINE_BREAKS = [(c.encode(), b"\\u%04x" % ord(c)) for c in "\x85\u2028\u2029"]


async def export_project(
    db: Connection, project_id: int, file: IO[bytes], *, private: bool
) -> Counter[str]:
    """Counts the lines of each kind."""
    counts: Counter[str] = Counter()
    _write(file, {"format": FORMAT, "version": VERSION, "at": timestamp(), "private": private})
    async with db.transaction(), db.cursor() as cursor:
        await db.execute(
            """
            SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
            SET LOCAL TimeZone = 'UTC'; SET LOCAL bytea_output = 'hex'
            """
        )
        for kind in KINDS:
            async with cursor.copy(_rows(kind, project_id, private)) as copy:
                async for data in copy:
                    line = bytes(data)
                    if not line.isascii():
                        for character, escape in _LINE_BREAKS:
                            line = line.replace(character, escape)
                    file.write(line)
                    counts[kind] += 1
    _write(file, {"kind": "end", "records": counts.total()})
    return counts


def _rows(kind: str, project_id: int, private: bool) -> sql.Composed:
    line = KINDS[kind]
    return _ROWS.format(
        kind=kind,
        columns=sql.SQL(", ").join(map(sql.Identifier, line.model_fields)),
        table=sql.Identifier(line.table),
        project_column=sql.Identifier("id" if kind == "project" else "project_id"),
        project=project_id,
        wanted=sql.SQL("true" if private else line.shared_rows),
        order=sql.SQL(line.order),
    )


def _write(file: IO[bytes], line: Row) -> None:
    file.write(f"{compact_json(line)}\n".encode())
