"""The records that stay on this machine: leases, artifacts and native states."""

import hashlib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypedDict

from heyaira.continuity import limits
from heyaira.continuity.errors import HeyAiraError
from heyaira.continuity.text import compact_json, timestamp
from heyaira.continuity.validation import clean_json, clean_name, clean_text
from heyaira.journal.access import use, with_database
from heyaira.journal.database import Database, transaction
from heyaira.journal.history import required_run
from heyaira.journal.place import Journal
from heyaira.journal.rows import column, select, stored_json
from heyaira.journal.storage import add_event


class Lease(TypedDict):
    name: str
    holder: str
    expires_at: str


class Artifact(TypedDict):
    id: str
    session: str
    path: str
    sha256: str
    size: int
    metadata: Any
    at: str


@with_database
def acquire_lease(db: Database, _: Journal, name: str, holder: str, seconds: float) -> Lease:
    """Take a lease that is free or expired, or renew one's own. Fails while another has it."""
    name, holder = clean_name(name, "The lease's name"), clean_name(holder, "holder")
    with transaction(db):
        now = datetime.now(UTC)
        db.execute("DELETE FROM leases WHERE expires_at <= ?", (timestamp(now),))
        db.execute(
            """INSERT INTO leases VALUES (?, ?, ?) ON CONFLICT (name)
               DO UPDATE SET expires_at = excluded.expires_at WHERE holder = excluded.holder""",
            (name, holder, timestamp(now + timedelta(seconds=seconds))),
        )
        (lease,) = select(db, Lease, "SELECT * FROM leases WHERE name = ?", (name,))
    if lease["holder"] != holder:
        taken = "{holder} holds {name} until {expires_at}.".format(**lease)
        raise HeyAiraError("unavailable", taken)
    return lease


@with_database
def release_lease(db: Database, _: Journal, name: str, holder: str) -> bool:
    """Whether `holder` still had it."""
    released = db.execute(
        "DELETE FROM leases WHERE name = ? AND holder = ? AND expires_at > ?",
        (clean_name(name, "The lease's name"), clean_name(holder, "holder"), timestamp()),
    )
    return released.rowcount > 0


@with_database
def list_leases(db: Database, _: Journal) -> list[Lease]:
    query = "SELECT * FROM leases WHERE expires_at > ? ORDER BY name"
    return list(select(db, Lease, query, (timestamp(),)))


def add_artifact(journal: Journal, session: str, path: Path, metadata: Any = None) -> Artifact:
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
    details = _storable_json(metadata or {}, "metadata", limits.TEXT_CHARACTERS)

    def add(db: Database) -> Artifact:
        with transaction(db):
            run = required_run(db, session)
            known = artifacts(db, "id = ?", identity)
            if not known:
                add_event(db, "artifact.added", run.session, identity)
            if not known or metadata:
                db.execute(
                    "INSERT OR REPLACE INTO artifacts VALUES (?, ?, ?, ?, ?, ?, ?)",
                    (identity, *facts, details, timestamp()),
                )
        return artifacts(db, "id = ?", identity)[0]

    return use(journal, add)


@with_database
def list_artifacts(db: Database, _: Journal, session: str | None = None) -> list[Artifact]:
    wanted = None if session is None else clean_name(session, "session")
    return artifacts(db, "session = coalesce(?, session)", wanted)


@with_database
def save_native_state(db: Database, _: Journal, session: str, provider: str, state: Any) -> None:
    """Keep any JSON value that a provider needs to continue, in place of the one before."""
    db.execute(
        "INSERT OR REPLACE INTO native_states VALUES (?, ?, ?, ?)",
        (
            required_run(db, session).session,
            clean_name(provider, "provider"),
            timestamp(),
            _storable_json(state, "The native state", limits.MESSAGE_BYTES),
        ),
    )


@with_database
def load_native_state(db: Database, _: Journal, session: str, provider: str) -> Any:
    """None if there is none."""
    key = (clean_name(session, "session"), clean_name(provider, "provider"))
    kept = column(db, "SELECT state FROM native_states WHERE session = ? AND provider = ?", key)
    return stored_json(kept[0]) if kept else None


def artifacts(db: Database, condition: str, value: str | None) -> list[Artifact]:
    query = f"SELECT * FROM artifacts WHERE {condition} ORDER BY at DESC"
    found = select(db, Artifact, query, (value,))
    return [{**artifact, "metadata": stored_json(artifact["metadata"])} for artifact in found]


def _storable_json(value: Any, field: str, limit: int) -> str:
    try:
        text = compact_json(clean_json(value, field))
    except RecursionError:
        raise HeyAiraError("too_large", f"{field} is nested too deeply.") from None
    if len(text) > limit:
        raise HeyAiraError("too_large", f"{field} is over the limit of {limit:,} characters.")
    return text
