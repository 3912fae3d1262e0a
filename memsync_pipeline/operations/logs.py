"""Logs on stderr, as text or as one JSON object a line."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from memsync_pipeline.errors import MemsyncError
from memsync_pipeline.model import times
from memsync_pipeline.settings import Settings
from memsync_pipeline.text.masking import mask

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


def _entry(record: logging.LogRecord) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "time": times.to_stored(datetime.fromtimestamp(record.created, UTC)),
        "level": record.levelname.lower(),
        "logger": record.name,
        "message": mask(record.getMessage().strip()),
    }
    if record.exc_info and (error := record.exc_info[1]):
        # Only our own errors are known not to quote a memory.
        entry["error"] = type(error).__name__ + (f": {mask(str(error))}" if isinstance(error, MemsyncError) else "")
        frames = traceback.extract_tb(error.__traceback__)
        entry["stack"] = [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames]
    extra = {
        name: mask(value) if isinstance(value, str) else value
        for name, value in vars(record).items()
        if name not in _STANDARD_FIELDS and name not in entry and isinstance(value, str | int | float)
    }
    return entry | extra


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_entry(record))


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = _entry(record)
        line = f"{entry.pop('time')[:19]}Z {entry.pop('level').upper()} {entry.pop('logger')}: {entry.pop('message')}"
        line += "".join(f" {name}={value}" for name, value in entry.items())
        # An id is any text, and must not be able to start a log line of its own.
        return "".join(char if char.isprintable() else repr(char)[1:-1] for char in line)


class _StderrHandler(logging.Handler):
    """Looks stderr up for each record, since progress bars and test runners replace it."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(self.format(record) + "\n")
        except Exception:
            self.handleError(record)


def configure_logging(settings: Settings) -> None:
    """For a process of ours; a program that imports the package keeps its own logging. Safe to call again."""
    handler = _StderrHandler()
    handler.setFormatter(JsonFormatter() if settings.log_format == "json" else TextFormatter())
    root = logging.getLogger()
    root.handlers = [*(other for other in root.handlers if not isinstance(other, _StderrHandler)), handler]
    # Other libraries stay at warnings: below that, some log request bodies.
    logging.getLogger("memsync_pipeline").setLevel(settings.log_level.upper())
