"""The last steps of every series, with their bands."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.config.prometheus import SERIES, VALUE
from streamens.outcome import Outcome

STEPS = 48  # a plot's lead-up; with FIGURES, 2 kB a series
FIGURES = ("observed", "expected", "band_low", "band_high", "score")


class Samples(NamedTuple):
    """A batch's rows, which are in order of time."""

    names: list[str]
    series: NDArray[np.int32]  # into `names`
    times: NDArray[np.float64]
    figures: NDArray[np.float64]  # [row, figure]

    @classmethod
    def of(cls, outcome: Outcome) -> "Samples":
        assert outcome.records is not None and outcome.times is not None
        series = outcome.records[SERIES].combine_chunks().dictionary_encode()
        figures = np.full((len(series), len(FIGURES)), np.nan)
        figures[:, 0], figures[:, 4] = (
            _numbers(outcome.records[VALUE]),
            _numbers(outcome.table["anomaly_score"]),
        )
        if band := outcome.bands.get(VALUE):
            figures[:, 1], figures[:, 2], figures[:, 3] = band.expected, band.low, band.high
        return cls(series.dictionary.to_pylist(), series.indices.to_numpy(), outcome.times, figures)

    def between(self, start: int, stop: int) -> "Samples":
        return Samples(self.names, self.series[start:stop], self.times[start:stop], self.figures[start:stop])

    def points(self, wanted: set[str]) -> dict[str, list[list[float]]]:
        """The time and the figures of each row, for these series."""
        own = ((name, self.series == code) for code, name in enumerate(self.names) if name in wanted)
        return {name: np.column_stack([self.times[rows], self.figures[rows]]).tolist() for name, rows in own}


class Recent:
    """A ring of steps. A series that has been gone for a whole turn of it gives up its slot."""

    def __init__(self, step: int) -> None:
        self._step = step
        self._slots: dict[str, int] = {}  # the oldest first
        self._free: list[int] = []
        self._times = np.full(STEPS, np.nan)
        self._figures = np.full((STEPS, 0, len(FIGURES)), np.nan)
        self._seen_at = np.zeros(0)
        self.newest = -np.inf

    def add(self, samples: Samples) -> None:
        if not len(samples.times):
            return
        self.newest = float(samples.times[-1])
        first = int(np.searchsorted(samples.times, self.newest - STEPS * self._step, "right"))
        names, series, times, figures = samples.between(first, len(samples.times))
        used = np.unique(series)
        slots = np.zeros(len(names), np.int64)
        slots[used] = self._slots_for([names[code] for code in used.tolist()])
        for time in np.unique(times):
            if self._times[place := int(time // self._step % STEPS)] != time:
                self._times[place], self._figures[place] = time, np.nan
        self._figures[(times // self._step % STEPS).astype(np.int64), slots[series]] = figures
        self._seen_at[slots[series]] = times

    def points(self, name: str) -> list[list[float]]:
        """Its times and figures, oldest first."""
        if (slot := self._slots.get(name)) is None:
            return []
        points = np.column_stack([self._times, self._figures[:, slot]])[np.argsort(self._times)]
        is_kept = (points[:, 0] > self.newest - STEPS * self._step) & ~np.isnan(points[:, 1])
        return list(points[is_kept].tolist())

    def latest(self, names: list[str]) -> NDArray[np.float64]:
        """[series, figure], for some of `present`."""
        return self._figures[int(self.newest // self._step % STEPS), [self._slots[name] for name in names]]

    def present(self) -> list[str]:
        """The series at the newest step, those watched longest first."""
        is_present = (self._seen_at == self.newest).tolist()
        return [name for name, slot in self._slots.items() if is_present[slot]]

    def _slots_for(self, names: list[str]) -> list[int]:
        if len(new := [name for name in names if name not in self._slots]) > len(self._free):
            is_gone, needed = (self._seen_at <= self.newest - STEPS * self._step).tolist(), set(names)
            for name in [name for name, slot in self._slots.items() if is_gone[slot] and name not in needed]:
                self._free.append(self._slots.pop(name))
        if (lacking := len(new) - len(self._free)) > 0:
            size = len(self._seen_at)
            more = max(lacking, size // 4)
            self._free += range(size, size + more)
            self._figures = np.pad(self._figures, ((0, 0), (0, more), (0, 0)), constant_values=np.nan)
            self._seen_at = np.pad(self._seen_at, (0, more), constant_values=-np.inf)
        for name in new:
            self._slots[name] = self._free.pop()
        return [self._slots[name] for name in names]


def _numbers(column: pa.ChunkedArray) -> NDArray[np.float64]:
    return np.asarray(column.cast(pa.float64()).to_numpy(), np.float64)
