"""Which journal a folder belongs to. Found without starting Git, since every prompt asks."""

import hashlib
import os
from datetime import UTC, datetime
from pathlib import Path

from heyaira.home import data_folder, private_folder


class Journal:
    """The journal of the repository, or plain folder, that `folder` is in. Creates nothing."""

    def __init__(self, folder: Path | str = ".") -> None:
        self.work_tree, self.repository = _find_repository(Path(folder).resolve())
        self.name = file_name(self.repository.name, unique_to=str(self.repository))
        self.folder = data_folder() / "journals" / self.name
        self.database = self.folder / "journal.db"
        self.index = self.folder / "index.db"
        self.draft = self.folder / "draft.db"  # a database until it takes its real name
        # What the person should hear about, such as a record that had to be spooled.
        self.notes: list[str] = []

    def make_folder(self, *names: str) -> Path:
        return private_folder("journals", self.name, *names)

    def backups(self) -> list[Path]:
        """Newest first."""
        return sorted(self.folder.glob("backups/journal-*.db"), reverse=True)

    def remove_drafts(self) -> None:
        """What a killed command left half written, here and by `write_private`."""
        for pattern in ("draft.db*", "spool/.*", "spool/processed/.*"):
            for path in self.folder.glob(pattern):
                path.unlink(missing_ok=True)


def file_name(text: str, unique_to: str = "") -> str:
    """`text` itself if it is a plain name; else its plain part and a digest."""
    plain = "".join(c for c in text[:80] if c.isascii() and (c.isalnum() or c in "-_"))
    if plain == text and not unique_to:
        return text
    digest = hashlib.sha256((unique_to or text).encode(errors="surrogatepass")).hexdigest()
    return f"{plain[:40]}-{digest[:16]}".lstrip("-")


def unique_stamp() -> str:
    """For the names of files that must sort by age and never replace each other."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}-{os.urandom(3).hex()}"


def _find_repository(start: Path) -> tuple[Path, Path]:
    """The work tree, and the folder that stands for all work trees of its repository."""
    for folder in (start, *start.parents):
        git = folder / ".git"
        if git.is_file():
            git = folder / _first_line(git).removeprefix("gitdir: ")
        if (git / "HEAD").is_file():
            if (git / "commondir").is_file():
                git /= _first_line(git / "commondir")
            git = git.resolve()
            # Named by the main work tree, so that `git init` keeps a plain folder's journal.
            return folder, git.parent if git.name == ".git" else git
    return start, start


def _first_line(path: Path) -> str:
    return os.fsdecode(path.read_bytes()).partition("\n")[0].rstrip("\r")
