"""The server's log: one JSON object a line, with no token and no stored text."""

import json
import logging
import sys
import traceback
from pathlib import Path

from heyaira.continuity.text import timestamp

_STANDARD = vars(logging.makeLogRecord({})).keys() | {"message", "color_message"}


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"at": timestamp(), "level": record.levelname.lower(), "logger": record.name}
        if record.name.startswith("heyaira"):
            line["event"] = record.getMessage()
            line |= {name: value for name, value in vars(record).items() if name not in _STANDARD}
        else:
            # A library's message may quote the request or row that it failed on.
            line["event"] = f"{Path(record.pathname).name}:{record.lineno} {record.funcName}"
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)[-8:]
            line["error"] = type(error).__name__
            line["trace"] = " > ".join(f"{Path(f.filename).name}:{f.lineno}" for f in frames)
        return json.dumps(line, default=str)


def configure_logging() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("heyaira").setLevel(logging.INFO)
