"""`heyaira db`."""

import click

from heyaira.cli.operator import on_database
from heyaira.cli.output import print_text
from heyaira.store import projects
from heyaira.store.database import Connection
from heyaira.store.reindex import reindex as reindex_project


@click.group()
def db() -> None:
    """Maintain the database."""


@db.command()
def reindex() -> None:
    """Rebuild the search index. Writes to a project wait while its turn lasts."""

    async def all_projects(db: Connection) -> None:
        for project in await projects.list_all(db):
            total = await reindex_project(db, await projects.find(db, project["id"]))
            print_text(f"{project['name']}: indexed {total} records.")
        await db.execute("VACUUM ANALYZE documents, postings")

    on_database(all_projects)
