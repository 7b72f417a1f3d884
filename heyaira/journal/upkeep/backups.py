"""Copies of the database, taken while it is in use."""

from contextlib import closing
from pathlib import Path
from typing import Any

from heyaira.home import sync_folder
from heyaira.journal.access import with_database
from heyaira.journal.database import (
    PATIENCE_SECONDS,
    Database,
    change_setting,
    connect_privately,
    locked,
    setting,
)
from heyaira.journal.place import Journal, unique_stamp
from heyaira.journal.upkeep import damage

DEFAULT_KEPT = 7


@with_database
def backup(db: Database, journal: Journal, keep: int | None = None) -> dict[str, Any]:
    """Older backups go only once this one has proved sound. `keep` is remembered."""
    if keep is not None:
        change_setting(db, "backups_kept", keep)
    keep = setting(db, "backups_kept", DEFAULT_KEPT)
    folder = journal.make_folder("backups")
    with locked(folder, PATIENCE_SECONDS):
        remove_drafts(journal)
        draft = draft_path(journal)
        with closing(connect_privately(draft)) as copy:
            db.backup(copy)
            copy.execute("PRAGMA journal_mode = DELETE")  # one file, complete in itself
            damage.check(copy)
        path = draft.rename(folder / f"journal-{unique_stamp()}.db")
        sync_folder(folder)
        expired = [other for other in backup_files(journal) if other != path][keep - 1 :]
        for old in expired:
            old.unlink()
    return {"path": str(path), "bytes": path.stat().st_size, "keep": keep, "removed": len(expired)}


def backup_files(journal: Journal) -> list[Path]:
    """Newest first."""
    return sorted(journal.folder.glob("backups/journal-*.db"), reverse=True)


def draft_path(journal: Journal) -> Path:
    """Where a database is built before it takes its real name."""
    return journal.folder / "draft.db"


def remove_drafts(journal: Journal) -> None:
    """What a killed command left half written, here and by `write_private`."""
    for pattern in ("draft.db*", "spool/.*", "spool/processed/.*"):
        for path in journal.folder.glob(pattern):
            path.unlink(missing_ok=True)
