"""One JSON object a line, on standard error."""

import json
import logging
from datetime import UTC, datetime

logger = logging.getLogger("streamens")


def info(event: str, **fields: object) -> None:
    logger.info(event, extra={"fields": fields})


def warn(event: str, **fields: object) -> None:
    logger.warning(event, extra={"fields": fields})


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
        }
        if (fields := getattr(record, "fields", None)) is not None:
            return json.dumps(line | {"event": record.msg} | fields)
        event = "client" if record.name.startswith("kafka") else "notice"
        return json.dumps(line | {"event": event, "message": record.getMessage()})


def start_logging(verbose: bool) -> None:
    """The clients report every retry, so they are heard only if `verbose`; and never below a warning,
    where kafka-python prints whole requests, sign-ins included."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    for name, level in (
        ("streamens", logging.INFO),
        ("kafka", logging.WARNING if verbose else logging.CRITICAL),
    ):
        named = logging.getLogger(name)
        named.handlers, named.propagate = [handler], False
        named.setLevel(level)
