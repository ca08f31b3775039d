"""Samples of a replay's alerts and of its other records, from which the report tells kinds of alert."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.arrays import grown
from streamens.cluster.kinds import kinds_of
from streamens.cluster.sample import Reservoir
from streamens.cluster.stage import without_time
from streamens.config.schema import Config
from streamens.features.encoder import Encoder
from streamens.features.matrix import Features
from streamens.features.quoting import quoted
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import TableColumns

MOST_ALERTS = 2000
MOST_NORMAL = 1000
# As `name=value`, or in a list. The prose and the detectors' names around it may hold the same word.
NAMED = r"(^|; )({name}=|(rules|votes): ([^;]*, )?{name}($|[,;]| and \d+ more))"
# A number within its usual range, which alerts for how it has been moving, is another kind of alert.
MOVING = r"(^|; ){name}=[^;]*, but its? "


class AlertKind(NamedTuple):
    alerts: list[dict[str, Any]]  # those in the sample: output rows, with their `truth` and `position`
    traits: list[str]


class AlertSample:
    """It encodes the records that it keeps by itself, since each partition has codes of its own."""

    def __init__(self, config: Config) -> None:
        self.alerts = 0
        self._config = config
        self._encoder = Encoder(config)
        self._samples = Reservoir(MOST_NORMAL, config.seed), Reservoir(MOST_ALERTS, config.seed)
        self._rows: dict[int, dict[str, Any]] = {}  # by position

    def add(self, records: pa.Table, results: pa.Table) -> None:
        """`results` has the output fields, `truth` and `position`."""
        positions, is_alert = results["position"].to_numpy(), results["alert"].to_numpy()
        normal, alerts = self._samples
        self.alerts += int(is_alert.sum())
        chosen = np.flatnonzero(np.where(is_alert, alerts.may_keep(positions), normal.may_keep(positions)))
        for segment in self._encoder.observe(TableColumns(records.take(chosen), Cells(self._config.fields))):
            rows, chosen = np.split(chosen, [len(segment.values)])
            for sample, own in ((normal, ~is_alert[rows]), (alerts, is_alert[rows])):
                sample.add(segment.values[own], positions[rows[own]])
        kept = results.filter(is_alert & alerts.may_keep(positions))
        self._rows |= {row["position"]: row for row in kept.to_pylist()}
        if len(self._rows) > 2 * MOST_ALERTS:
            self._rows = {position: self._rows[position] for position in alerts.kept()[1].tolist()}

    def kinds(self) -> list[AlertKind]:
        """The largest first."""
        (normal, _), (alerts, positions) = (sample.kept() for sample in self._samples)
        if not len(positions):
            return []
        layout, rows = self._encoder.layout, [self._rows[position] for position in positions.tolist()]
        values = np.vstack([grown(part, (len(part), len(layout)), np.nan) for part in (normal, alerts)])
        is_alert = np.arange(len(values)) >= len(normal)
        sample, config = without_time(Features(values, layout)), self._config
        found = kinds_of(sample, is_alert, self._causes(rows), config.anomaly.key_fields, config.seed)
        return [AlertKind([rows[at] for at in kind.alerts], [*map(str, kind.traits)]) for kind in found]

    def _causes(self, rows: list[dict[str, Any]]) -> NDArray[np.float64]:
        """The features and rules that the reasons name. A value may be strange only for its moment."""
        names = [*(feature.name for feature in self._encoder.layout), *self._config.rules]
        patterns = [
            re.compile(each.format(name=re.escape(quoted(name))))
            for name in names
            for each in (NAMED, MOVING)
        ]
        columns = [[each.search(row["reasons"] or "") is not None for row in rows] for each in patterns]
        return np.array(columns, dtype=np.float64).reshape(-1, len(rows)).T
