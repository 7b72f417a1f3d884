"""Fill a project in bulk, with the rows that the tools would have written one by one."""

from collections.abc import Iterable

from heyaira.admin import reindex
from heyaira.store import tasks
from heyaira.store.database import Row
from heyaira.store.writes import Write


async def add_entries(write: Write, entries: Iterable[Row]) -> None:
    """Each entry has `type`, `title`, `body` and `rationale`. The index is rebuilt afterwards."""
    first_entry, first_event = write.counters["last_entry"], write.counters["last_event"]
    statement = """
        COPY entries (project_id, number, type, title, body, rationale, source, author, created_at)
        FROM STDIN
    """
    async with write.db.cursor() as cursor, cursor.copy(statement) as copy:
        for entry in entries:
            write.next_number("event")
            text = [entry[name] for name in ("type", "title", "body", "rationale")]
            number = write.next_number("entry")
            await copy.write_row([write.project_id, number, *text, "seed", write.actor, write.now])
    await write.db.run(
        """
        INSERT INTO events (project_id, number, at, actor, action, target, changes)
        SELECT project_id, number - %(entry)s + %(event)s, created_at, author, 'entry.added',
               'M-' || number, jsonb_build_object('type', type)
        FROM entries WHERE project_id = %(project)s AND number > %(entry)s
        """,
        project=write.project_id,
        entry=first_entry,
        event=first_event,
    )
    await reindex.rebuild(write)


async def add_finished_tasks(write: Write, texts: Iterable[tuple[str, str]]) -> None:
    for title, description in texts:
        await tasks.create(write, title, description, None, None)
        await tasks.update(write, write.counters["last_task"], 1, status="done")
