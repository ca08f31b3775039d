"""The pipeline's anomaly detector: records are scored, feedback is learnt, and alerts become incidents."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from streamens.alerting.grouping import Told
from streamens.alerting.tracker import Incidents
from streamens.anomaly.labels import keys_of, labelled
from streamens.anomaly.migration import from_version_1, from_version_2
from streamens.anomaly.stage import AnomalyStage, Detections, Times
from streamens.arrays import Floats
from streamens.config.schema import Config
from streamens.features.matrix import Feature, Features
from streamens.features.stage import Part
from streamens.outcome import Band, IncidentEvent, Status
from streamens.output import Fields
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.clock import ClockTimes
from streamens.stream.intake import Admitted
from streamens.stream.operations import Operations, of_events
from streamens.stream.parsing.columns import Columns

REFUSED_KEYS = (
    "Some values of anomaly.per came when there was no room, so their records have no anomaly score. "
    "Raise anomaly.max_keys, or use more partitions."
)
RESOLUTIONS = {"not-a-problem": "dismissed", "accept-as-normal": "accepted"}  # by a person's verdict


class Alerting(NamedTuple):
    """What a batch gave, beside its output fields."""

    incidents: list[IncidentEvent]
    bands: dict[str, Band]
    notices: list[IncidentEvent]


class Detector:
    """Everything that exists only when anomaly detection is on."""

    migrations = (from_version_1, from_version_2)
    layout: tuple[Feature, ...] = ()  # of the stream, for a restore

    def __init__(self, config: Config, waiting: int) -> None:
        """Feedback may come for any of the latest `waiting` records."""
        self.records, self._config = 0, config
        self._stage = AnomalyStage(config, waiting)
        self.incidents = Incidents(config, self._stage.detectors) if config.incidents.enabled else None
        self._has_bands = config.anomaly.bands

    def score(self, features: Features, records: Columns, times: Floats | None, clock: ClockTimes) -> Fields:
        keys = keys_of(records, self._config)
        found = self._stage.score(features, _believed(times, clock), keys, records)
        fields = self._fields([found])
        if self.incidents:
            fields["incident"] = self.incidents.score(found, keys)
        return fields

    def advance(
        self,
        admitted: Admitted,
        records: Columns,
        parts: list[Part],
        verdicts: Operations,
        identity: Fields,
        out: Alerting,
    ) -> Fields:
        """`identity` holds the fields that say which record is which."""
        stage, keys, results = (
            self._stage,
            keys_of(records, self._config),
            self._stage.rules.evaluate(records),
        )
        clock, pieces, ids = admitted.clock.at(admitted.is_record), [], []
        own, now = _believed(None if admitted.times is None else admitted.times[admitted.is_record], clock)
        told = Told(out.incidents, out.notices)
        for rows, features, feedback in self._pieces(parts, verdicts):
            times = Times(own[rows], now[rows])
            found = stage.advance(features, times, keys and keys[rows], results[rows], feedback)
            pieces.append(found)
            _add_bands(out.bands, found, rows, records.rows)
            if self.incidents:
                names = {name: column[rows] for name, column in identity.items()}
                ids += self.incidents.advance(found, names, told)
            if len(found.score) and (gone := stage.evict()) and self.incidents:
                self.incidents.forget(gone, clock.now.item(rows.stop - 1), told)
            self.records += len(found.score)
        return self._fields(pieces) | ({"incident": ids} if self.incidents else {})

    def _pieces(
        self, parts: list[Part], verdicts: Operations
    ) -> Iterator[tuple[slice, Features, Operations]]:
        """Runs of records that the stage has room for, each with the feedback that came before its last."""
        first = 0
        for part in parts:
            (values, layout, *_), feedback = part.features, of_events(verdicts, part.events)
            while True:
                count = min(len(values), self._stage.room)
                due = np.searchsorted(feedback["scored"], self.records + count) if count else len(feedback)
                yield slice(first, first + count), Features(values[:count], layout), feedback[:due]
                values, feedback, first = values[count:], feedback[due:], first + count
                if not len(values) and not len(feedback):
                    break

    def _fields(self, pieces: list[Detections]) -> Fields:
        reasons: list[str | None] = []
        for piece in pieces:
            texts: list[str | None] = [None] * len(piece.score)
            for row, reason in piece.reasons.items():
                texts[row] = reason.text
            reasons += texts
        fields: Fields = {
            "anomaly_score": np.concatenate([piece.score for piece in pieces]),
            "alert": np.concatenate([piece.alert for piece in pieces]),
            "reasons": reasons,
        }
        if self._has_bands:
            fields["bands"] = [row for piece in pieces for row in _listed_bands(piece)]
        return fields

    def judge_incident(self, name: str, verdict: str) -> list[IncidentEvent]:
        """What was no problem does not alert again unless it is clearly worse. The rest is the new normal."""
        if verdict not in RESOLUTIONS:
            raise ValueError(f"the verdict {verdict!r} is not one of {', '.join(RESOLUTIONS)}")
        told = Told([], [])
        for symptom in self.incidents.end(name, RESOLUTIONS[verdict], told) if self.incidents else ():
            if verdict == "not-a-problem" and symptom.kind == "anomaly" and symptom.peak.causes:
                self._stage.dismissals.dismiss(symptom.key, symptom.peak.causes[0], symptom.score)
            elif symptom.field is not None and symptom.resolution == RESOLUTIONS[verdict]:
                self._stage.detectors.accept(symptom.slot, symptom.field)
        return told.events

    def erase(self, values: set[tuple[str, str]], now: float) -> list[IncidentEvent]:
        """Forget each key that has one of these values, each with its field. Gives its incidents' closing."""
        stage, told = self._stage, Told([], [])
        keys = {
            slot: key
            for slot, key in enumerate(stage.keys.names)
            if labelled(key, self._config).labels.items() & values
        }
        stage.dismissals.erase({*keys.values()}, values)
        if (gone := stage.forget(stage.keys.remove([*keys]))) and self.incidents:
            self.incidents.forget(gone, now, told)
        return told.events

    def describe(self, status: Status) -> Status:
        return status._replace(
            warnings=status.warnings + [REFUSED_KEYS] * bool(self._stage.keys.over_cap),
            voters=self._stage.voters(),
            over_cap=status.over_cap
            | ({} if self._config.anomaly.per is None else {"anomaly_keys": self._stage.keys.over_cap}),
            incidents=self.incidents.open() if self.incidents else (),
        )

    def state(self) -> State:
        return {
            "records": self.records,
            "stage": self._stage.state(),
        }

    def restore(self, state: State) -> None:
        self.records = checks.count(state, "records")
        self._stage.restore(state["stage"], self.layout)


def _believed(times: Floats | None, clock: ClockTimes) -> Times:
    own = clock.now if times is None else np.where(np.isnan(times) | clock.is_stray, clock.now, times)
    return Times(own, clock.now)


def _names(found: Detections) -> list[str]:
    return [found.records.features.layout[index].name for index in found.evidence.watched]


def _listed_bands(found: Detections) -> list[list[dict[str, Any]]]:
    """For each record, its numbers that have an expected value."""
    return [
        [
            {"field": name, **dict(zip(Band._fields, band, strict=True))}
            for name, band in zip(_names(found), bands, strict=True)
            if not math.isnan(band[-1])
        ]
        for bands in found.evidence.readings[[*Band._fields]].tolist()
    ]


def _add_bands(bands: dict[str, Band], found: Detections, rows: slice, records: int) -> None:
    for name, readings in zip(_names(found), found.evidence.readings.T, strict=True):
        if name not in bands:
            bands[name] = Band(*np.full((len(Band._fields), records), np.nan))
        for column, member in zip(bands[name], Band._fields, strict=True):
            column[rows] = readings[member]
