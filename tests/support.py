"""What tests share besides fixtures."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import psycopg
import pytest
from psycopg import sql
from psycopg.rows import dict_row

from heyaira.cli.host.operator import run_on
from heyaira.continuity.errors import HeyAiraError
from heyaira.remote.client import Client
from heyaira.store import repositories, writes
from heyaira.store.access import members, projects, tokens

SECRET = "a signing secret for tests, and for nothing else"


class Project:
    """A new project whose owner is `owner`, set up as an operator would."""

    def __init__(self, url, database_url):
        self.url, self.database_url = url, database_url
        self.name = f"project-{secrets.token_hex(4)}"
        self.run(lambda db: projects.create(db, self.name, "owner"))
        self.id = self.run(lambda db: projects.find(db, self.name))

    def run(self, action):
        with ThreadPoolExecutor(1) as thread:  # an async test already has an event loop
            return thread.submit(run_on, self.database_url, action).result()

    def change(self, change, actor=None):
        return self.run(lambda db: writes.perform(db, self.id, actor, change))

    def token(self, subject="owner", role="contributor", scopes=("read", "write"), days=None):
        """A token for the subject, who is given `role` if they are no member yet."""
        secret = tokens.new_secret(tokens.PREFIX)

        async def create(write):
            if await members.role_of(write.db, self.id, subject) == members.NO_ROLE:
                await members.set_role(write, subject, role)
            await tokens.create(write, subject, secret, scopes, days)

        self.change(create)
        return secret

    def client(self, *arguments, **keywords):
        return Client(self.url, self.token(*arguments, **keywords), timeout=60)

    def bind(self, url, default_branch=None):
        self.change(lambda write: repositories.bind(write, url, default_branch))

    def sql(self, query, *parameters):
        with psycopg.connect(self.database_url, autocommit=True, row_factory=dict_row) as db:
            cursor = db.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def stored(self):
        """Every row of this project in every table, as text."""
        with psycopg.connect(self.database_url) as db:
            tables = db.execute(
                """
                SELECT table_name, column_name FROM information_schema.columns
                WHERE table_schema = current_schema
                  AND (column_name = 'project_id' OR (table_name, column_name) = ('projects', 'id'))
                ORDER BY 1
                """
            ).fetchall()
            query = sql.SQL("SELECT t::text FROM {} t WHERE {} = %s ORDER BY 1")
            return {
                table: [
                    row
                    for (row,) in db.execute(
                        query.format(sql.Identifier(table), sql.Identifier(column)), [self.id]
                    )
                ]
                for table, column in tables
            }


def refused(client, tool, **arguments):
    """The error that a call must end in."""
    with pytest.raises(HeyAiraError) as caught:
        client.call(tool, **arguments)
    return caught.value


def at_once(calls):
    """Run the calls in threads that start together. Gives each one's result or error."""
    barrier = Barrier(len(calls))

    def run(call):
        barrier.wait()
        try:
            return call()
        except HeyAiraError as error:
            return error

    with ThreadPoolExecutor(len(calls)) as threads:
        return list(threads.map(run, calls))


def remember(client, title="A note", body="Its body.", type="note", **more):
    """Add a memory entry and give its id."""
    more = (
        {"source": "test"} | ({"rationale": "It is simplest."} if type == "decision" else {}) | more
    )
    return client.call("memory_add", type=type, title=title, body=body, **more)["id"]


def new_task(client, title="A task", **more):
    return client.call("task_create", title=title, **more)["task"]


def start_work(client, task, session="thread-a", **more):
    return client.call(
        "work_start",
        task_id=task["id"],
        expected_version=task["version"],
        **{"harness": "test", "session_ref": session} | more,
    )


def finish_work(client, started, **more):
    return client.call("work_finish", **finishing(started) | more)


def finishing(started):
    """Arguments for `work_finish` that follow a result of `work_start`."""
    return {
        "receipt_id": started["receipt"]["id"],
        "expected_version": started["task"]["version"],
        "completed_work": "Did a part.",
        "next_step": "Do the rest.",
    }
