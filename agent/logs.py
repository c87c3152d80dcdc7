"""Structured logs on standard error. They name no subject, and hold no reading and no secret."""

import json
import logging
import sys
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field, field_validator

from vitalmend.agent.settings.flags import Settings

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
# At lower levels these libraries log whole records, keys and values included.
_LIBRARIES = ("aiokafka", "faust", "mode", "asyncio")
_REPEAT_AFTER_S = 30

LogLevel = Literal["debug", "info", "warning", "error"]


class LogSettings(Settings):
    log_level: LogLevel = Field("info", description="debug, info, warning or error.")
    log_format: Literal["auto", "text", "json"] = Field(
        "auto", description="text, json, or auto: text on a terminal."
    )

    @field_validator("log_level", "log_format", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), record.getMessage()
        fields = {key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS}
        trace = self.formatException(record.exc_info) if record.exc_info else None
        if self._as_json:
            entry = {"time": time, "level": level, "logger": record.name, "message": message}
            return json.dumps(entry | fields | ({"exception": trace} if trace else {}), default=str)
        pairs = (f"{key}={json.dumps(value, default=str)}" for key, value in fields.items())
        return " ".join([time, f"{level:7}", message, *pairs]) + (f"\n{trace}" if trace else "")


class _ChatterFilter(logging.Filter):
    """In an outage, each complaint is repeated several times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._last_shown: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING and str(record.msg).startswith("[^"):
            return False  # a Faust service announcing its start or stop
        if not record.name.startswith("aiokafka") and "trying again" not in str(record.msg):
            return True
        if record.funcName == "bootstrap":  # its cause goes into the error that follows
            return False
        place = record.pathname, record.lineno
        if record.created - self._last_shown.get(place, 0) < _REPEAT_AFTER_S:
            return False
        self._last_shown[place] = record.created
        return True


def start_logging(level: str = "warning", log_format: str = "text") -> None:
    handler = logging.StreamHandler()
    as_json = log_format == "json" or (log_format == "auto" and not sys.stderr.isatty())
    handler.setFormatter(_Formatter(as_json))
    handler.addFilter(_ChatterFilter())
    logging.basicConfig(level=level.upper(), handlers=[handler], force=True)
    for name in _LIBRARIES:
        logging.getLogger(name).setLevel(max(logging.WARNING, logging.root.level))
