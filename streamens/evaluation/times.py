"""Times and durations as text."""

import math
from datetime import datetime, timedelta
from itertools import pairwise

_UNITS = (86_400, "d"), (3600, "h"), (60, "min"), (1, "s")
_EPOCH = datetime(1970, 1, 1)
# RFC 3339 has years of four digits, and those who read it refuse any other.
EARLIEST = (datetime.min - _EPOCH).total_seconds()
LATEST = (datetime.max.replace(microsecond=0) - _EPOCH).total_seconds()


def moment(seconds: float) -> datetime:
    """In UTC. A time before the year 1 or after 9999 is moved to that limit."""
    return _EPOCH + timedelta(seconds=min(max(seconds, EARLIEST), LATEST))


def clock_time(seconds: float) -> str:
    """For people: in UTC, to the second."""
    return moment(seconds).isoformat(" ", "seconds")


def duration(seconds: float) -> str:
    """In its largest unit and the next, such as `2 h 5 min`."""
    if seconds < 59.95:
        return f"{seconds:.3g} s"
    (size, unit), (part, lesser) = next(pair for pair in pairwise(_UNITS) if round(seconds) >= pair[0][0])
    whole, rest = divmod(round(seconds / part), size // part)
    return f"{whole:,} {unit}" + (f" {rest} {lesser}" if rest else "")


def iso_time(seconds: float | None) -> str | None:
    if seconds is None or not math.isfinite(seconds):
        return None
    return f"{moment(seconds).isoformat()}Z"
