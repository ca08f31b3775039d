"""The pipeline's anomaly detector: records are scored, feedback is learnt, and alerts become incidents."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamens.alerting.tracker import Incidents
from streamens.anomaly.keys import Key
from streamens.anomaly.migration import from_version_1
from streamens.anomaly.stage import AnomalyStage, Detections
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


class Alerting(NamedTuple):
    """What a batch gave, beside its output fields."""

    incidents: list[IncidentEvent]
    bands: dict[str, Band]


class Detector:
    """Everything that exists only when anomaly detection is on."""

    migrations = (from_version_1,)
    layout: tuple[Feature, ...] = ()  # of the stream, for a restore

    def __init__(self, config: Config, waiting: int) -> None:
        """Feedback may come for any of the latest `waiting` records."""
        self.records, self._per = 0, config.anomaly.per
        self._stage = AnomalyStage(config, waiting)
        self.incidents = Incidents(config) if config.incidents.enabled else None
        self._reserve()

    def score(self, features: Features, records: Columns, times: Floats | None, clock: ClockTimes) -> Fields:
        keys, times = self._keys(records), np.full(records.rows, np.nan) if times is None else times
        found = self._stage.score(features, times, keys, records)
        fields = _fields([found])
        if self.incidents:
            fields["incident"] = self.incidents.score(found, clock, self._stage.keys.names, keys)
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
        stage, keys, results = self._stage, self._keys(records), self._stage.rules.evaluate(records)
        times = (
            np.full(records.rows, np.nan) if admitted.times is None else admitted.times[admitted.is_record]
        )
        clock, pieces, ids = admitted.clock.at(admitted.is_record), [], []
        for rows, features, feedback in self._pieces(parts, verdicts):
            found = stage.advance(features, times[rows], keys and keys[rows], results[rows], feedback)
            pieces.append(found)
            self._reserve()
            _add_bands(out.bands, found, rows, records.rows)
            if self.incidents:
                own = {name: column[rows] for name, column in identity.items()}
                ids += self.incidents.advance(found, clock.at(rows), stage.keys.names, own, out.incidents)
            for slot in stage.evict() if len(found.score) else ():
                if self.incidents:
                    self.incidents.forget(slot, clock.now.item(rows.stop - 1), out.incidents)
            self.records += len(found.score)
        return _fields(pieces) | ({"incident": ids} if self.incidents else {})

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

    def _reserve(self) -> None:
        if self.incidents:
            self.incidents.reserve(len(self._stage.keys.names), self._stage.watched)

    def _keys(self, records: Columns) -> list[Key] | None:
        return None if self._per is None else records.keys(self._per)

    def describe(self, status: Status) -> Status:
        return status._replace(
            voters=self._stage.voters(),
            over_cap=status.over_cap
            | ({} if self._per is None else {"anomaly_keys": self._stage.keys.over_cap}),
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
        self._reserve()


def _fields(pieces: list[Detections]) -> Fields:
    reasons: list[str | None] = []
    for piece in pieces:
        reasons += map(piece.reasons.get, range(len(piece.score)))
    return {
        "anomaly_score": np.concatenate([piece.score for piece in pieces]),
        "alert": np.concatenate([piece.alert for piece in pieces]),
        "reasons": reasons,
    }


def _add_bands(bands: dict[str, Band], found: Detections, rows: slice, records: int) -> None:
    features, readings = found.records.features, found.evidence.readings
    for number, index in enumerate(found.evidence.watched):
        if (name := features.layout[index].name) not in bands:
            bands[name] = Band(*np.full((2, records), np.nan))
        expected, margin = readings.expected[:, number], readings.margin[:, number]
        bands[name].low[rows], bands[name].high[rows] = expected - margin, expected + margin
