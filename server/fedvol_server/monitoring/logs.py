"""The coordinator's log: one line an event, as text or as JSON."""

import json
import logging
import re
from datetime import UTC, datetime

from fedvol_core.errors import printable

_SUBJECT = re.compile(r"study (?P<study>[0-9a-f]{32})(?:: provider (?P<provider>\d+))?")
_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        lines = [f"{_time(record)} {record.levelname} {record.getMessage()}"]
        if record.exc_info:
            # Indented, so that no text inside an exception can pass for an event.
            lines += [f"    {line}" for line in self.formatException(record.exc_info).split("\n")]
        return "\n".join(map(printable, lines))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        event: dict[str, object] = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "message": message,
        }
        if subject := _SUBJECT.match(message):
            event["study"] = subject["study"]
            if subject["provider"]:
                event["provider"] = int(subject["provider"])
        event |= {key: value for key, value in vars(record).items() if key not in _STANDARD}
        if record.exc_info:
            event["exception"] = self.formatException(record.exc_info)
        return json.dumps(event, default=str)


def configure(as_json: bool, level: str) -> None:
    """Log to standard error. `level` is for fedvol's own events; libraries log from warnings up."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if as_json else TextFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("fedvol_server").setLevel(level.upper())
    logging.captureWarnings(True)


def _time(record: logging.LogRecord) -> str:
    return f"{datetime.fromtimestamp(record.created, UTC):%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"
