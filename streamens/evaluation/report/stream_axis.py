"""The horizontal axis of a plot along the stream: real time if the records have it, or else their count."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from streamens.arrays import Floats
from streamens.evaluation.report import plots
from streamens.evaluation.report.recording import Replayed

MOST_DISORDER = 0.02  # of the time span. Further out of order than this, a line in time would be a scribble


class StreamAxis:
    def __init__(self, replayed: Replayed) -> None:
        self._extent, recorded = replayed.extent, replayed.recording.times
        self._positions, self._times = np.empty(0), np.empty(0)
        if (is_known := ~np.isnan(recorded.totals).all(axis=1)).sum() > 1:
            times = plots.without_strays(recorded.totals[is_known, 0])
            ordered = np.sort(times)
            if np.abs(times - ordered).mean() < MOST_DISORDER * np.ptp(times):
                self._positions, self._times = recorded.ends[is_known].astype(np.float64), ordered

    def at(self, positions: ArrayLike) -> Floats:
        """Where to draw what came after so many records."""
        counts = np.asarray(positions, np.float64)
        return plots.as_days(np.interp(counts, self._positions, self._times)) if len(self._times) else counts

    def evenly(self, count: int) -> Floats:
        """The positions at equal steps across the plot."""
        if not len(self._times):
            return np.linspace(*self._extent, count)
        moments = np.linspace(self._times[0], self._times[-1], count)
        return np.asarray(np.interp(moments, self._times, self._positions))

    def label(self, axes: Axes) -> None:
        if len(self._times):
            plots.in_time(axes, self._times[0], self._times[-1])
        else:
            plots.along_stream(axes, *self._extent)
