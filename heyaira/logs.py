"""The server's log: one JSON object a line, with no token and no stored text."""

import json
import logging
import sys
import traceback
from pathlib import Path

from heyaira.continuity.redaction import redact
from heyaira.continuity.text import timestamp

_STANDARD = vars(logging.makeLogRecord({})).keys() | {"message", "color_message"}
# These speak of start-up and connections. Other libraries may quote a request or a row.
_QUOTE_NO_DATA = ("uvicorn.error", "psycopg.pool")
_encode = json.JSONEncoder(default=str).encode


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"at": timestamp(), "level": record.levelname.lower(), "logger": record.name}
        if record.name.startswith("heyaira"):
            line["event"] = record.getMessage()
            line |= {name: value for name, value in vars(record).items() if name not in _STANDARD}
        elif record.name in _QUOTE_NO_DATA:
            line["event"] = redact(record.getMessage().strip())[0]
        else:
            line["event"] = "message withheld"
            line["source"] = f"{_place(record.pathname, record.lineno)} {record.funcName}"
        if record.exc_info and (error := record.exc_info[1]):
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            frames = traceback.extract_tb(error.__traceback__)[-8:]
            line["error"] = type(error).__name__
            line["trace"] = " > ".join(_place(frame.filename, frame.lineno) for frame in frames)
        return _encode(line)


def _place(path: str, line: int | None) -> str:
    return f"{Path(*Path(path).parts[-2:])}:{line}"


def configure_logging() -> None:
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False  # never shown
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("heyaira").setLevel(logging.INFO)
