"""Reviews that share an entity and a day make one case."""

import math
import time

import numpy as np

from streamens.arrays import Flags, Floats
from streamens.stream.parsing.columns import Columns

LATEST = 253_402_300_799.0  # the end of the year 9999


def cases_of(records: Columns, field: str, times: Floats | None, reviewed: Flags) -> list[str | None]:
    """A case's name follows from the record alone, so every partition and service gives the same one."""
    cases: list[str | None] = [None] * records.rows
    if reviewed.any():
        for at, key in zip(
            np.flatnonzero(reviewed).tolist(), records.where(reviewed).keys(field), strict=True
        ):
            if key is not None:
                cases[at] = key if times is None or math.isnan(times[at]) else f"{key} {_day(times[at])}"
    return cases


def _day(seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(min(max(seconds, 0), LATEST)))
