"""The checkpoints that a caller may see: their own, and those that other members share."""

from heyaira.continuity.briefing.situation import Thread
from heyaira.continuity.project import Receipt
from heyaira.store.callers import Caller
from heyaira.store.database import FENCE, Connection
from heyaira.store.search.scope import IN_REPOSITORY

_LISTED = 4


async def for_probe(
    db: Connection,
    caller: Caller,
    session: str | None,
    receipt: Receipt | None,
    branch: str | None,
    repository: str | None,
) -> list[Thread]:
    """The best match, then the latest others. `receipt` is the last one of the task in hand."""
    columns = "subject, session, at, task, branch"
    here = f"project_id = %(project)s AND {IN_REPOSITORY}"
    return await db.records(
        Thread,
        f"""
        WITH visible AS (
            (SELECT {columns} FROM checkpoints WHERE {here} AND subject = %(subject)s
             ORDER BY at DESC LIMIT {_LISTED})
            UNION
            (SELECT {columns} FROM checkpoints WHERE {here} AND shared
             ORDER BY at DESC LIMIT {_LISTED})
            UNION
            (SELECT {columns} FROM checkpoints
             WHERE {here} AND task = %(task)s AND (shared OR subject = %(subject)s)
             ORDER BY at DESC LIMIT 1)
            UNION
            (SELECT {columns} FROM checkpoints
             WHERE {here} AND branch = %(branch)s AND (shared OR subject = %(subject)s)
             ORDER BY at DESC LIMIT 2)
            UNION
            (SELECT {columns} FROM checkpoints
             WHERE {here} AND subject = %(worker)s AND session IN (%(session_ref)s, %(thread_id)s)
               AND (shared OR subject = %(subject)s))
            UNION
            (SELECT {columns} FROM checkpoints
             WHERE project_id = %(project)s AND subject = %(subject)s AND session = %(session)s)
        ), best AS (
            SELECT subject, session, at, CASE
                WHEN subject = %(subject)s AND session = %(session)s THEN 0
                WHEN task = %(task)s
                  OR (subject = %(worker)s AND session IN (%(session_ref)s, %(thread_id)s)) THEN 1
                WHEN branch = %(branch)s THEN 2
                ELSE 3 END AS rule
            FROM visible ORDER BY rule, at DESC LIMIT {_LISTED}
        )
        SELECT (ARRAY['session', 'task', 'branch', 'candidate'])[rule + 1] AS match, found.*
        FROM best b, LATERAL (
            SELECT subject AS author, at, task, record AS checkpoint FROM checkpoints
            WHERE project_id = %(project)s AND subject = b.subject AND session = b.session {FENCE}
        ) found
        ORDER BY rule, found.at DESC
        """,
        project=caller.project_id,
        subject=caller.subject,
        session=session,
        task=receipt and receipt.task,
        worker=receipt and receipt.author,
        session_ref=receipt and receipt.session_ref,
        thread_id=receipt and receipt.thread_id,
        branch=branch,
        repository=repository,
    )
