"""The records that stay on this machine: leases, artifacts, native states and tool events."""

import hashlib
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from heyaira.continuity import limits
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.text import compact_json, timestamp
from heyaira.continuity.validation import clean_json, clean_name, clean_text
from heyaira.journal.access import rows, use, with_database
from heyaira.journal.database import Database, transaction
from heyaira.journal.history import required_run
from heyaira.journal.place import Journal
from heyaira.journal.storage import add_event


@with_database
def acquire_lease(
    db: Database, _: Journal, name: str, holder: str, seconds: float
) -> dict[str, Any]:
    """Take a lease that is free or expired, or renew one's own. Says who holds it afterwards."""
    name, holder = clean_name(name, "The lease's name"), clean_name(holder, "holder")
    with transaction(db):
        now = datetime.now(UTC)
        db.execute("DELETE FROM leases WHERE expires_at <= ?", (timestamp(now),))
        db.execute(
            """INSERT INTO leases VALUES (?, ?, ?) ON CONFLICT (name)
               DO UPDATE SET expires_at = excluded.expires_at WHERE holder = excluded.holder""",
            (name, holder, timestamp(now + timedelta(seconds=seconds))),
        )
        lease = rows(db, "SELECT * FROM leases WHERE name = ?", name)[0]
    return {**lease, "acquired": lease["holder"] == holder}


@with_database
def release_lease(db: Database, _: Journal, name: str, holder: str) -> bool:
    """Whether `holder` still had it."""
    released = db.execute(
        "DELETE FROM leases WHERE name = ? AND holder = ? AND expires_at > ?",
        (clean_name(name, "The lease's name"), clean_name(holder, "holder"), timestamp()),
    )
    return released.rowcount > 0


@with_database
def list_leases(db: Database, _: Journal) -> list[dict[str, Any]]:
    return rows(db, "SELECT * FROM leases WHERE expires_at > ? ORDER BY name", timestamp())


def add_artifact(
    journal: Journal, session: str, path: Path, metadata: Any = None
) -> dict[str, Any]:
    """Record a file's path, hash and size. The same file, unchanged, keeps its id."""
    if not path.is_file():
        raise HeyAiraError("invalid_input", f"{path} is not a file.")
    with path.open("rb") as file:
        digest, size = hashlib.file_digest(file, "sha256").hexdigest(), file.tell()
    path = path.parent.resolve() / path.name
    if path.is_relative_to(journal.work_tree):
        path = path.relative_to(journal.work_tree)
    facts = [clean_name(session, "session"), clean_text(str(path), "path"), digest, size]
    identity = "a" + hashlib.sha256(compact_json(facts).encode()).hexdigest()[:16]
    details = _stored_json(metadata or {}, "metadata", limits.TEXT_CHARACTERS)

    def add(db: Database) -> dict[str, Any]:
        with transaction(db):
            run = required_run(db, session)
            known = rows(db, "SELECT 1 FROM artifacts WHERE id = ?", identity)
            if not known:
                add_event(db, "artifact.added", run["session"], identity)
            if not known or metadata:
                db.execute(
                    "INSERT OR REPLACE INTO artifacts VALUES (?, ?, ?, ?, ?, ?, ?)",
                    (identity, *facts, details, timestamp()),
                )
        return _artifacts(db, "id = ?", identity)[0]

    return use(journal, add)


@with_database
def list_artifacts(db: Database, _: Journal, session: str | None = None) -> list[dict[str, Any]]:
    wanted = None if session is None else clean_name(session, "session")
    return _artifacts(db, "session = coalesce(?, session)", wanted)


@with_database
def save_native_state(db: Database, _: Journal, session: str, provider: str, state: Any) -> None:
    """Keep any JSON value that a provider needs to continue, in place of the one before."""
    db.execute(
        "INSERT OR REPLACE INTO native_states VALUES (?, ?, ?, ?)",
        (
            required_run(db, session)["session"],
            clean_name(provider, "provider"),
            timestamp(),
            _stored_json(state, "The native state", limits.MESSAGE_BYTES),
        ),
    )


@with_database
def load_native_state(db: Database, _: Journal, session: str, provider: str) -> Any:
    """None if there is none."""
    row = db.execute(
        "SELECT state FROM native_states WHERE session = ? AND provider = ?",
        (clean_name(session, "session"), clean_name(provider, "provider")),
    ).fetchone()
    return json.loads(row["state"]) if row else None


def _artifacts(db: Database, condition: str, value: str | None) -> list[dict[str, Any]]:
    found = rows(db, f"SELECT * FROM artifacts WHERE {condition} ORDER BY at DESC", value)
    return [{**artifact, "metadata": json.loads(artifact["metadata"])} for artifact in found]


def _stored_json(value: Any, field: str, limit: int) -> str:
    try:
        text = compact_json(clean_json(value, field))
    except RecursionError:
        raise HeyAiraError("too_large", f"{field} is nested too deeply.") from None
    if len(text) > limit:
        raise HeyAiraError("too_large", f"{field} is over the limit of {limit:,} characters.")
    return text
