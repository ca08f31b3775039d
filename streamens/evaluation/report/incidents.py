"""What the report needs to list a replay's incidents and to plot them."""

import numpy as np

from streamens.arrays import Floats
from streamens.config.schema import Config
from streamens.evaluation.batch import BatchRecords
from streamens.evaluation.report.incident_log import IncidentLog
from streamens.evaluation.report.traces import Traces
from streamens.outcome import Outcome

CLOCK_RECORDS = 5  # the stream's time is the median of so many, so that a stray one does not move it


class IncidentRecording:
    def __init__(self, config: Config) -> None:
        self.log, self.traces = IncidentLog(), Traces()
        self._config = config
        self._latest_times: Floats = np.empty(0)

    @property
    def now(self) -> float | None:
        return float(np.median(self._latest_times)) if len(self._latest_times) else None

    def add(self, outcome: Outcome) -> None:
        batch, rows = BatchRecords(outcome, self._config), outcome.table["row"].to_numpy()
        self.log.note(outcome.incidents)
        self.log.locate(batch, rows)
        known = batch.times[~np.isnan(batch.times)]
        self._latest_times = np.append(self._latest_times, known)[-CLOCK_RECORDS:]
        no_band = np.full(batch.count, np.nan)
        series: dict[str | None, tuple[Floats, ...]] = {
            None: (outcome.table["anomaly_score"].to_numpy(), no_band, no_band)
        }
        series |= {name: (band.value, band.low, band.high) for name, band in outcome.bands.items()}
        self.traces.add(batch.keys, rows, batch.times, series)
        if self.traces.is_full:
            latest = rows.item(-1)  # for a key that is away, and so has no row in its incident yet
            plotted = self.log.plotted(self.traces.series)
            self.traces.merge(
                [(each.key, latest if each.opened is None else each.opened) for each in plotted]
            )
