"""Forecasts for the numbers that move with time."""

import math

import numpy as np

from streamens.anomaly.arrays import Flags, Floats, Ints, Singles, quantiles, widened
from streamens.arrays import grown
from streamens.compiled.kernel import inlined, kernel
from streamens.state import checks
from streamens.state.state import State

LONGEST_HISTORY = 4096  # records; a season must fit four times, so the longest is 1,024
SHORTEST_HISTORY = 128
HISTORY_CELLS = 65_536  # wide records get a shorter history, which bounds the state and the season search
WORTHWHILE = 0.7  # a forecast is used if its mean error is below this share of the median's
LEAST_ERROR = 0.01  # the same share; gives a scale to a series that repeats exactly
SEASON_ALLOWANCE = 1.5  # times the error of lag 1, which follows a slow incident and so never sees it
SHORTER_SEASON = 0.05  # correlation that the longest season gives up, so that one beats its own multiples


class Forecaster:
    """Expects the median of the values one, two and three lags ago, so that a spike leaves no echo.

    A column's lag is 1, or its season, or 0 for no forecast: whichever did best on the latest records.
    Lags count records, not seconds.
    """

    def __init__(self) -> None:
        self._history = np.empty((0, 0))  # with room for the records up to the next fit
        self._filled = 0
        self._resting = False
        self._lags = np.empty(0, dtype=np.int64)
        self.errors = np.empty(0)  # each forecast's mean error
        self._usual = np.empty((0, 2))  # each column's range

    @property
    def history(self) -> Floats:
        return self._history[: self._filled]

    def forecast(self, values: Floats, learns: bool) -> tuple[Floats, Floats]:
        """Each value's forecast from the records before it, and its residual in mean errors; else NaN."""
        start, stop = self._filled, self._filled + len(values)
        times = np.arange(start, stop) if learns else np.full(len(values), start)
        if learns:
            self._history = widened(self._history, values.shape[1])
            if stop > len(self._history):
                self._history = grown(self._history, (stop + stop // 2, values.shape[1]))
            self._history[start:stop] = values
            self._filled = stop
        expected = np.full(values.shape, np.nan)
        if not self._lags.any():
            return expected, expected
        _expect(self._history, times, self._lags, expected)
        _drop_at_recoveries(values, self._usual, expected)
        return expected, (values - expected) / grown(self.errors, values.shape[1:], 1)

    def fit(self, is_number: Flags, horizon: int) -> Floats:
        """Gives the factor, by column, that puts earlier residuals of the same forecast in the new unit."""
        lags, errors = grown(self._lags, is_number.shape), grown(self.errors, is_number.shape, 1)
        length = min(max(HISTORY_CELLS // max(len(is_number), 1), SHORTEST_HISTORY), LONGEST_HISTORY, horizon)
        self._history = self._history[max(self._filled - length, 0) : self._filled].copy()
        self._filled = len(self._history)
        # The search is dear, so after a vain one over a whole history the next is skipped.
        if self._resting:
            self._resting = False
        else:
            self._choose_lags(is_number)
            self._resting = self._filled == length and not self._lags.any()
        kept = (lags > 0) & (lags == grown(self._lags, is_number.shape))
        return np.where(kept, errors / grown(self.errors, is_number.shape, 1), 1)

    def _choose_lags(self, is_number: Flags) -> None:
        self._lags, self.errors = np.zeros(len(is_number), dtype=np.int64), np.ones(len(is_number))

        series = np.ascontiguousarray(self._history.T)
        levels = quantiles(series, np.array([0.02, 0.98, 0.5]))
        self._usual = levels[:, :2].copy()
        series = (series - levels[:, 2:])[is_number]
        known = np.where(np.isnan(series), 0, series)
        spreads = np.abs(known).sum(axis=1) / np.maximum((known == series).sum(axis=1), 1)
        varied = spreads > 0
        if varied.any():
            columns, series, spreads = np.flatnonzero(is_number)[varied], series[varied], spreads[varied]
            seasons = _seasons((known[varied] / spreads[:, None]).astype(np.float32))
            errors = np.empty((2, len(columns)))
            for lags, row in zip((np.ones_like(seasons), seasons), errors, strict=True):
                _backtest(series, lags, row)
            level_errors, season_errors = errors
            seasonal = season_errors < np.fmin(WORTHWHILE * spreads, SEASON_ALLOWANCE * level_errors)
            self._lags[columns] = np.where(seasonal, seasons, level_errors < WORTHWHILE * spreads)
            self.errors[columns] = np.fmax(
                np.where(seasonal, season_errors, level_errors), LEAST_ERROR * spreads
            )

    def state(self) -> State:
        return {
            "history": self.history,
            "lags": self._lags,
            "errors": self.errors,
            "usual": self._usual,
            "resting": self._resting,
        }

    def restore(self, state: State, features: int) -> None:
        self._history = checks.array(state, "history", np.float64, None, None)
        self._filled, self._resting = len(self._history), state["resting"]
        self._lags = checks.indices(state, "lags", None, below=self._filled // 3 + 1)
        self.errors = checks.array(state, "errors", np.float64, len(self._lags))
        self._usual = checks.array(state, "usual", np.float64, None, 2)
        if not max(len(self._lags), len(self._usual)) <= self._history.shape[1] <= features:
            raise ValueError("the forecasts do not fit the features")


def _seasons(series: Singles) -> Ints:
    """For each series, the lag where it is most like itself, once it has stopped being so."""
    length = series.shape[1]
    longest = length // 4
    spectrum = np.fft.rfft(series - series.mean(axis=1, keepdims=True), _fast_length(length + longest))
    sums = np.fft.irfft(spectrum.real**2 + spectrum.imag**2)[:, :longest]
    lags = np.arange(longest)
    correlation = sums / sums[:, :1] * (length / (length - lags)) - SHORTER_SEASON * lags / longest
    risen = correlation > np.minimum.accumulate(correlation, axis=1)
    return np.asarray(np.maximum(np.where(risen, correlation, -np.inf).argmax(axis=1), 1), dtype=np.int64)


def _fast_length(least: int) -> int:
    """Five times a power of two: quick to transform, and no waste on the longest history."""
    return 5 << math.ceil(math.log2(least / 5))


@inlined
def _median(first: float, second: float, third: float) -> float:
    """Of those that are not missing; of two, the earlier argument."""
    if math.isnan(first + second + third):
        return first if not math.isnan(first) else second if not math.isnan(second) else third
    return max(min(first, second), min(max(first, second), third))


@kernel
def _expect(history: Floats, times: Ints, lags: Ints, expected: Floats) -> None:
    for column in range(len(lags)):
        lag = lags[column]
        for record in range(len(times) if lag else 0):
            now = times[record]
            expected[record, column] = _median(
                history[now - lag, column], history[now - 2 * lag, column], history[now - 3 * lag, column]
            )


@kernel
def _drop_at_recoveries(values: Floats, usual: Floats, expected: Floats) -> None:
    """A forecast that an incident carried far off says nothing against a value that is back in range."""
    for column in range(len(usual)):
        low, high = usual[column, 0], usual[column, 1]
        for record in range(len(values)):
            far_off = abs(expected[record, column] - (low + high) / 2) > high - low
            if far_off and low <= values[record, column] <= high:
                expected[record, column] = np.nan


@kernel
def _backtest(series: Floats, lags: Ints, errors: Floats) -> None:
    for row in range(len(series)):
        lag, total, count = lags[row], 0.0, 0.0
        for now in range(3 * lag, series.shape[1]):
            forecast = _median(series[row, now - lag], series[row, now - 2 * lag], series[row, now - 3 * lag])
            if not math.isnan(series[row, now] - forecast):
                total += abs(series[row, now] - forecast)
                count += 1
        errors[row] = total / count
