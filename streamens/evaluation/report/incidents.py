"""What the report needs to list a replay's incidents and to plot them."""

import math

import numpy as np

from streamens.arrays import Floats
from streamens.config.schema import Config
from streamens.evaluation.batch import BatchRecords
from streamens.evaluation.report.budgets import Findings
from streamens.evaluation.report.incident_log import IncidentLog
from streamens.evaluation.report.traces import Traces
from streamens.outcome import Outcome

CLOCK_RECORDS = 5  # the stream's time is the median of so many, so that a stray one does not move it


class IncidentRecording:
    def __init__(self, config: Config) -> None:
        self.log, self.traces = IncidentLog(), Traces()
        self.weaker, self.findings, self.pages, self.notices = IncidentLog(), Findings(), 0, 0
        self.first = math.nan  # the stream's time at its start
        self._config = config
        self._latest_times: Floats = np.empty(0)

    @property
    def now(self) -> float | None:
        return float(np.median(self._latest_times)) if len(self._latest_times) else None

    def add(self, outcome: Outcome) -> None:
        batch, rows = BatchRecords(outcome, self._config), outcome.table["row"].to_numpy()
        self.log.note(outcome.incidents)
        self.log.locate(batch, rows)
        self.weaker.note(outcome.notices)
        self.findings.note([*outcome.incidents, *outcome.notices])
        self.pages += sum(event.event == "opened" for event in outcome.incidents)
        self.notices += len(outcome.notices)
        known = batch.times[~np.isnan(batch.times)]
        if math.isnan(self.first) and len(known):
            self.first = float(np.median(known[:CLOCK_RECORDS]))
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
