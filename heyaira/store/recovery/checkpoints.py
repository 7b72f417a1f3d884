"""The checkpoints that a caller may see: their own, and those that other members share."""

from heyaira.continuity.briefing.situation import Thread
from heyaira.continuity.limits import LIVE_SECONDS
from heyaira.store.callers import Caller
from heyaira.store.database import FENCE, Connection
from heyaira.store.search.scope import IN_REPOSITORY

# Of a row of `checkpoints`. A worker renews a running thread's, unless its machine is lost.
IS_LIVE = f"at > now() - interval '{LIVE_SECONDS} seconds' AND record -> 'running' IS NOT NULL"

_LATEST, _UNFINISHED = 3, 10
# These two are spelled as their indexes are.
_IS_UNFINISHED = """json_array_length(record -> 'summary' -> 'next_steps') > 0
                    AND record -> 'dismissed' IS NULL"""
_PREDECESSOR = "(record -> 'continues' ->> 'session')"
_OWN, _VISIBLE = "subject = %(subject)s", "(shared OR subject = %(subject)s)"


async def for_probe(
    db: Connection,
    caller: Caller,
    session: str | None,
    task: int | None,
    branch: str | None,
    repository: str | None,
) -> list[Thread]:
    """The unfinished threads and the latest ones, each with its whole line of succession."""
    select = "SELECT subject, session FROM checkpoints WHERE project_id = %(project)s"
    here = f"{select} AND {IN_REPOSITORY}"
    return await db.records(
        Thread,
        f"""
        WITH RECURSIVE wanted AS (
            ({here} AND {_OWN} ORDER BY at DESC LIMIT {_LATEST})
            UNION ({here} AND shared ORDER BY at DESC LIMIT {_LATEST})
            UNION ({here} AND task = %(task)s AND {_VISIBLE} ORDER BY at DESC LIMIT 1)
            UNION ({here} AND branch = %(branch)s AND {_VISIBLE} ORDER BY at DESC LIMIT 2)
            UNION ({select} AND {_OWN} AND session = %(session)s)
            UNION ({select} AND shared AND session = %(session)s)
            UNION (
                SELECT subject, session FROM checkpoints c
                WHERE project_id = %(project)s AND {IN_REPOSITORY} AND {_VISIBLE}
                  AND {_IS_UNFINISHED} AND NOT EXISTS (
                      {select} AND {_PREDECESSOR} = c.session AND at >= c.at AND {_VISIBLE} {FENCE})
                ORDER BY at DESC LIMIT {_UNFINISHED})
            UNION
            SELECT linked.* FROM wanted w, LATERAL (
                SELECT {_PREDECESSOR} AS earlier FROM checkpoints
                WHERE project_id = %(project)s AND subject = w.subject AND session = w.session
                {FENCE}
            ) link, LATERAL (
                {select} AND {_PREDECESSOR} = w.session AND {_VISIBLE}
                UNION ALL {select} AND {_OWN} AND session = earlier
                UNION ALL {select} AND shared AND session = earlier
            ) linked
        )
        SELECT record AS checkpoint, at, {IS_LIVE} AS is_live, c.subject AS author, r.task,
            r.finished_at AS left_task_at,
            (SELECT updated_at FROM tasks
             WHERE project_id = %(project)s AND number = r.task AND status = 'done'
            ) AS task_ended_at
        FROM wanted w, LATERAL (
            SELECT * FROM checkpoints
            WHERE project_id = %(project)s AND subject = w.subject AND session = w.session {FENCE}
        ) c LEFT JOIN LATERAL (
            {_last_receipt("task = c.task AND 'R-' || number = c.record ->> 'receipt'")}
            UNION ALL {_last_receipt("session_ref = c.session")}
            UNION ALL {_last_receipt("thread_id = c.session")}
            ORDER BY number DESC LIMIT 1
        ) r ON true
        """,
        project=caller.project_id,
        subject=caller.subject,
        session=session,
        task=task,
        branch=branch,
        repository=repository,
    )


def _last_receipt(condition: str) -> str:
    return f"""(SELECT number, task, finished_at FROM receipts
                WHERE project_id = %(project)s AND author = c.subject AND {condition}
                ORDER BY number DESC LIMIT 1)"""
