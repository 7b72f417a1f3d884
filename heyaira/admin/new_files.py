"""The files that backups and exports are written to."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from heyaira.continuity.errors import HeyAiraError
from heyaira.home import sync_folder


@contextmanager
def new_file(path: Path, *, replace: bool) -> Iterator[IO[bytes]]:
    """A file that only this user can read. It takes its name once it is whole and on disk."""
    _check_free(path, replace)
    draft = path.absolute().with_name(f".heyaira-{os.urandom(6).hex()}.part")
    try:
        draft.touch(0o600, exist_ok=False)
    except OSError as error:
        raise HeyAiraError("invalid_input", f"Cannot write {path}: {error.strerror}.") from None
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _check_free(path, replace)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def _check_free(path: Path, replace: bool) -> None:
    if not os.path.lexists(path):
        return
    if path.is_symlink() or not path.is_file():
        raise HeyAiraError("invalid_input", f"{path} is not a regular file. Give a new name.")
    if not replace:
        raise HeyAiraError(
            "invalid_input", f"{path} exists already. Give a new name, or add --replace."
        )
