"""Times and durations as text."""

import math
from datetime import datetime, timedelta

_EPOCH = datetime(1970, 1, 1)
# RFC 3339 has years of four digits, and those who read it refuse any other.
EARLIEST = (datetime.min - _EPOCH).total_seconds()
LATEST = (datetime.max.replace(microsecond=0) - _EPOCH).total_seconds()


def moment(seconds: float) -> datetime:
    """In UTC. A time before the year 1 or after 9999 is moved to that limit."""
    return _EPOCH + timedelta(seconds=min(max(seconds, EARLIEST), LATEST))


def iso_time(seconds: float | None) -> str | None:
    if seconds is None or not math.isfinite(seconds):
        return None
    return f"{moment(seconds).isoformat()}Z"
