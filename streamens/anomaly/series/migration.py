"""Series from before they were judged in time. They learn again from the values that they had kept."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamens.arrays import Floats
from streamens.state.state import State

BIN = 300.0  # seconds, in the old table of a week's means
SMOOTHED = 5  # values


class History(NamedTuple):
    slot: int
    number: int
    times: Floats  # NaN if there were none
    values: Floats
    is_rate: bool


def histories(old: State) -> Iterator[History]:
    """The latest values were kept as they came, and a week of earlier ones as means."""
    pasts, seasons, watches = old["pasts"], old["seasons"], old["watches"]
    for at in zip(*np.nonzero(pasts["count"]), strict=True):
        count, ring = pasts["count"][at], pasts["fine"][at].astype(np.float64)
        values = ring[np.arange(max(count - len(ring), 0), count) % len(ring)]
        times = np.full(len(values), np.nan)
        if seasons["in_latest"][at]:
            times = seasons["time"][at] - seasons["step"][at] * np.arange(len(values))[::-1]
            means = seasons["means"][at].astype(np.float64)
            bins = int(seasons["latest"][at]) - np.arange(len(means))[::-1]
            bins = bins[((bins + 1) * BIN <= times[0]) & ~np.isnan(means[bins % len(means)])]
            if count > len(ring) and seasons["step"][at] < BIN:
                times = np.r_[(bins + 0.5) * BIN, times]
                values = np.r_[means[bins % len(means)] + np.resize(_noise(values), len(bins)), values]
        yield History(int(at[0]), int(at[1]), times, values, bool(watches["is_rate"][at]))


def _noise(values: Floats) -> Floats:
    """Means are smoother than the values that will follow them, which would then look noisy."""
    windows = np.lib.stride_tricks.sliding_window_view(values, SMOOTHED)
    noise = windows[:, SMOOTHED // 2] - np.median(windows, axis=1)
    return np.asarray(noise.clip(*np.quantile(noise, [0.005, 0.995])))
