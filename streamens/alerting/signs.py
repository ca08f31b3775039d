"""What each scored record shows to be wrong with its key."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamens.alerting.incident import Sign
from streamens.alerting.liveness import ALIVE, EMPTY, Stalls
from streamens.anomaly.stage import Detections
from streamens.arrays import Floats
from streamens.features.quoting import quoted
from streamens.outcome import Cause


class Signs:
    """Reads a batch one record at a time."""

    def __init__(
        self, found: Detections, times: Floats, stalls: Stalls, identity: Mapping[str, Sequence[Any]]
    ) -> None:
        self._found, self._times, self._stalls, self._identity = found, times, stalls, identity
        self.ages: list[int] = found.records.ages.tolist()
        self._layout = found.records.features.layout

    def time(self, row: int) -> float:
        return float(self._times[row])

    def sign(self, row: int) -> Sign | None:
        found, stalls = self._found, self._stalls
        if stalls.kind[row] == ALIVE and not found.alert[row]:
            return None
        record = {
            name: each.item(row) if isinstance(each, np.ndarray) else each[row]
            for name, each in self._identity.items()
        }
        if stalls.kind[row] == ALIVE:
            return Sign(
                "anomaly",
                self.time(row),
                1,
                found.score.item(row),
                record,
                found.causes[row],
                found.reasons[row],
            )
        index, run = found.evidence.watched[stalls.number[row]], stalls.run.item(row)
        name, value = self._layout[index].name, found.records.features.values.item(row, index)
        kind = "empty" if stalls.kind[row] == EMPTY else "frozen"
        text = (
            f"{quoted(name)} has had no value"
            if kind == "empty"
            else f"{quoted(name)} has stayed at {value:.10g}"
        )
        cause = Cause(name, None if kind == "empty" else value, None, None, None, text)
        return Sign(kind, stalls.since.item(row), run, math.nan, record, [cause], text)

    def reading(self, row: int, field: str) -> tuple[float, float, bool]:
        """The field's value, what was expected of it if it is watched, and whether that moves."""
        found = self._found
        index = max(at for at, feature in enumerate(self._layout) if feature.name == field)
        value = found.records.features.values.item(row, index)
        if index not in found.evidence.watched:
            return value, math.nan, False
        number, readings = found.evidence.watched.index(index), found.evidence.readings
        return value, readings.expected.item(row, number), readings.is_moving.item(row, number)
