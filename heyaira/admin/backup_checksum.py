"""The line that ends a backup: a SHA-256 of all before it. pg_restore ignores it.

A dump checks only its compressed rows. Damage to a table's or a function's definition would be
restored unnoticed.
"""

import hashlib
from pathlib import Path

_LINE = b"\nheyaira sha256 %s\n"
_LINE_BYTES = len(_LINE % (b"0" * 64))
_CHUNK_BYTES = 1024 * 1024


def append_checksum(path: Path) -> None:
    line = _line_for(path, path.stat().st_size)
    with path.open("ab") as file:
        file.write(line)


def is_intact(path: Path) -> bool:
    length = max(0, path.stat().st_size - _LINE_BYTES)
    with path.open("rb") as file:
        file.seek(length)
        return file.read() == _line_for(path, length)


def _line_for(path: Path, length: int) -> bytes:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(min(_CHUNK_BYTES, length - file.tell())):
            digest.update(chunk)
    return _LINE % digest.hexdigest().encode()
