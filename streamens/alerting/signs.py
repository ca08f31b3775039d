"""What each scored record shows to be wrong with its key."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamens.alerting.budget import NOTABLE
from streamens.alerting.symptoms import Sign
from streamens.anomaly.series.detector import Overdue
from streamens.anomaly.series.judge import ACCEPTED, EMPTY, FILLING, FROZEN, OFF
from streamens.anomaly.series.pace import TICK
from streamens.anomaly.series.traits import setting_for
from streamens.anomaly.stage import Detections
from streamens.anomaly.wording import readable, series_cause, time_span
from streamens.config.incidents import IncidentSettings
from streamens.features.quoting import quoted
from streamens.outcome import Cause


class Observation(NamedTuple):
    """Of one series at one record, or of the record as a whole."""

    field: str | None
    step: float
    sign: Sign | None
    is_accepted: bool = False
    is_sudden: bool = False


class Signs:
    """Reads a batch one record at a time. Without a time field, a key's records count as a tick apart."""

    def __init__(
        self,
        found: Detections,
        settings: IncidentSettings,
        threshold: float,
        metric: Callable[[int, int], str],
        identity: Mapping[str, Sequence[Any]],
    ) -> None:
        self._found, self._settings, self._threshold = found, settings, threshold
        self._metric, self._identity = metric, identity
        records, readings = found.records, found.evidence.readings
        self.has_time = ~np.isnan(records.times)
        self.times = np.where(self.has_time, records.times, records.ages * TICK)
        self._fields = [records.features.layout[index].name for index in found.evidence.watched]
        self._begins = (found.series_scores > threshold) | (readings["condition"] >= FROZEN)
        self._is_near = (found.series_scores > NOTABLE) & ~self._begins
        self.is_near: list[bool] = np.asarray(self._is_near.any(axis=1)).tolist()
        self.has_sign: list[bool] = (self._begins.any(axis=1) | found.alert).tolist()

    def observations(self, row: int, tracked: Mapping[str | None, object]) -> Iterator[Observation]:
        """Of the series that show a sign, and of those that are `tracked` for one."""
        readings = self._found.evidence.readings[row]
        for number, (field, begins) in enumerate(zip(self._fields, self._begins[row].tolist(), strict=True)):
            if not (begins or field in tracked) or readings[number]["is_doubted"]:
                continue
            reading = readings[number]
            if (condition := reading["condition"]) or not math.isnan(reading["value"]):
                sign = self._sign(row, number) if begins or condition == OFF else None
                yield Observation(
                    field, float(reading["step"]), sign, condition == ACCEPTED, reading["is_sudden"]
                )
        sign = self._record_sign(row)
        if sign or None in tracked:
            yield Observation(None, float(readings["step"].max()) if self._fields else TICK, sign)

    def near(self, row: int) -> list[tuple[str, float]]:
        """The fields that are notable but show no sign, with their scores."""
        scores = self._found.series_scores[row]
        return [(self._fields[number], scores.item(number)) for number in np.flatnonzero(self._is_near[row])]

    def _sign(self, row: int, number: int) -> Sign | None:
        found, field, time = self._found, self._fields[number], self.times.item(row)
        reading = found.evidence.readings[row, number]
        metric, value = self._metric(found.records.slots.item(row), number), float(reading["value"])
        if reading["condition"] == EMPTY:
            return _empty(field, time, self._record(row))
        if reading["condition"] == FROZEN:
            state = (
                "has stopped rising" if reading["is_rate"] else f"has stayed at {readable(metric, value)[0]}"
            )
            cause = Cause(field, value, None, None, None, f"{quoted(field)} {state}")
            since = float(reading["since"]) if self.has_time[row] else time
            return Sign("frozen", since, math.nan, self._record(row), [cause], cause.text)
        cause, score = (
            series_cause(field, metric, reading, self.has_time[row]),
            found.series_scores.item(row, number),
        )
        if reading["condition"] == FILLING:
            left = float(reading["seconds_left"])
            state = f"will reach its limit in about {time_span(left)}" if left > TICK else "is at its limit"
            cause = cause._replace(text=f"{quoted(field)}={readable(metric, value)[0]} {state}")
            return Sign("limit", time, score, self._record(row), [cause], cause.text, ["series"], left)
        if not self._is_wanted(metric, cause):
            return None
        age = found.records.ages.item(row)
        return Sign("anomaly", time, score, self._record(row), [cause], cause.text, ["series"], age=age)

    def _record_sign(self, row: int) -> Sign | None:
        """A number is paged for as a series, so a record pages only for something else."""
        found = self._found
        if not found.alert[row]:
            return None
        reason = found.reasons[row]
        causes = [cause for cause in reason.causes if cause.field not in self._fields]
        if not (reason.rules or (reason.is_consensus and causes[:1] == reason.causes[:1])):
            return None
        if causes and not reason.rules and not any(self._is_wanted(each.field, each) for each in causes):
            return None
        text, score = reason._replace(detectors=[]).text, found.score.item(row)
        return Sign(
            "anomaly", self.times.item(row), score, self._record(row), reason.causes, text, reason.detectors
        )

    def _is_wanted(self, metric: str, cause: Cause) -> bool:
        if not (isinstance(cause.observed, float) and isinstance(cause.expected, float)):
            return True
        change, settings = cause.observed - cause.expected, self._settings
        direction = setting_for(metric, settings.direction) or "both"
        change = abs(change) if direction == "both" else change if direction == "up" else -change
        return not change < (setting_for(metric, settings.min_change) or 0)

    def _record(self, row: int) -> dict[str, Any]:
        return {
            name: each.item(row) if isinstance(each, np.ndarray) else each[row]
            for name, each in self._identity.items()
        }


def missing(overdue: Overdue, field: str, is_absent: bool) -> Observation:
    if is_absent:
        sign = Sign("absent", overdue.since, math.nan, {}, [], "it has stopped reporting")
    else:
        sign = _empty(field, overdue.since, {})
    return Observation(field, overdue.step, sign, overdue.is_accepted)


def _empty(field: str, since: float, record: dict[str, Any]) -> Sign:
    cause = Cause(field, None, None, None, None, f"{quoted(field)} has had no value")
    return Sign("empty", since, math.nan, record, [cause], cause.text)
