"""Figures along a stream of unknown length, in bounded memory."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamens.arrays import grown

SPANS = 1024  # about one for each pixel of a plot


class Timeline:
    """Totals over equal spans of a stream. When the stream outgrows them, neighbours merge in pairs."""

    def __init__(self, combine: np.ufunc = np.add, empty: float = 0.0, spans: int = SPANS) -> None:
        self.width = 1  # positions to a span
        self._combine, self._empty, self._spans = combine, empty, spans
        self._length = 0
        self._totals = np.full((spans, 0), empty)

    def add(self, positions: NDArray[np.int64], series: NDArray[np.int64] | int, values: ArrayLike) -> None:
        """Put each value at its position, in its series. Series are numbered from 0, and may be new."""
        self._totals = grown(self._totals, (self._spans, self._series_with(series)), self._empty)
        self._length = max(self._length, int(positions.max(initial=-1)) + 1)
        while self._length > self._spans * self.width:
            merged = self._combine(self._totals[::2], self._totals[1::2])
            self._totals = np.vstack([merged, np.full_like(merged, self._empty)])
            self.width *= 2
        cells = positions // self.width * self._totals.shape[1] + series
        self._combine.at(self._totals.ravel(), cells, np.asarray(values, dtype=float))

    def _series_with(self, series: NDArray[np.int64] | int) -> int:
        return max(int(self._totals.shape[1]), int(np.max(series, initial=0)) + 1)

    @property
    def totals(self) -> NDArray[np.float64]:
        """[span, series], as far as the last position."""
        return self._totals[: -(-self._length // self.width)]

    @property
    def ends(self) -> NDArray[np.int64]:
        """The position just past each span."""
        return np.minimum(np.arange(1, len(self.totals) + 1) * self.width, self._length)

    def trailing(self, spans: int) -> NDArray[np.float64]:
        """[span, series]: the sum of each span and of those before it, `spans` in all."""
        running = np.vstack([np.zeros((spans, self._totals.shape[1])), self.totals.cumsum(axis=0)])
        return np.asarray(running[spans:] - running[:-spans])
