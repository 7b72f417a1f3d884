"""Write a project as JSON Lines, from one snapshot and a row at a time."""

from collections import Counter
from typing import IO

from heyaira.admin.export.lines import FORMAT, KINDS, VERSION
from heyaira.continuity.text import compact_json, timestamp
from heyaira.store.database import Connection, Row

# JSON holds neither of these characters, so COPY passes each line on as it is.
_UNESCAPED = r"FORMAT csv, QUOTE E'\x01', DELIMITER E'\x02'"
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


def _rows(kind: str, project_id: int, private: bool) -> str:
    line, key = KINDS[kind], "id" if kind == "project" else "project_id"
    return f"""
        COPY (
            SELECT row_to_json(line) FROM (
                SELECT '{kind}' AS kind, {", ".join(line.model_fields)} FROM {line.table}
                WHERE {key} = {project_id:d} AND {"true" if private else line.shared_rows}
                ORDER BY {line.order}
            ) line
        ) TO STDOUT ({_UNESCAPED})
    """


def _write(file: IO[bytes], line: Row) -> None:
    file.write(f"{compact_json(line)}\n".encode())
