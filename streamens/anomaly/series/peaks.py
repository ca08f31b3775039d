"""How high each figure usually peaks, and how low it usually dips.

An event that is rare but regular is seldom in a sample of values, yet it is always among the peaks.
"""

import math

import numpy as np

from streamens.anomaly.series.channels import FIGURES
from streamens.arrays import Singles
from streamens.compiled.kernel import bare
from streamens.keyed import Members, Struct

CHANNELS = 2 * FIGURES  # each figure's rises, and then its falls
BLOCK = 24.0  # ticks that give one peak
FEWEST_BLOCKS = 8.0  # a young series has shorter blocks, so that its past holds this many
KEPT = 6  # the highest peaks: more than the reference needs, as some expire
MEMORY = 12_000.0  # ticks, which is six weeks
MEAN_MEMORY = 2000.0
RETURN_PERIOD = 4000.0  # ticks, or two weeks: the reference is the level that is passed once in so long
DOUBT = 72.0  # ticks; over the figure's age it widens the span, as a short past has not shown its peaks
OUTLYING = 4.0  # spans from the mean, beyond which a peak is kept by its square root

PEAKS: Members = {
    "block_start": "f8",  # in ticks
    "block_peaks": ("f4", CHANNELS),  # those of a fall have their sign changed
    "peaks": ("f4", (CHANNELS, KEPT)),  # highest first
    "dates": ("f4", (CHANNELS, KEPT)),  # in ticks
    "spans": ("f4", CHANNELS),  # from the mean to the reference
    "means": ("f8", FIGURES),
    "known": ("f8", FIGURES),  # the ticks for which each figure has had a usual value
}


@bare
def begin(series: Struct) -> None:
    for channel in range(CHANNELS):
        series.spans[channel], series.block_peaks[channel] = np.inf, -np.inf
        series.peaks[channel][:] = -np.inf


@bare
def observe(series: Struct, figure: int, value: float, is_usual: bool) -> None:
    if math.isnan(value):
        return
    if is_usual:
        series.known[figure] += series.share
        weight = series.share / min(series.known[figure], MEAN_MEMORY)
        series.means[figure] += (value - series.means[figure]) * weight
    series.block_peaks[figure] = max(series.block_peaks[figure], value)
    series.block_peaks[figure + FIGURES] = max(series.block_peaks[figure + FIGURES], -value)


@bare
def is_block_over(series: Struct) -> bool:
    return bool(series.ticks - series.block_start >= min(BLOCK, series.ticks / FEWEST_BLOCKS))


@bare
def finish_block(series: Struct) -> None:
    for channel in range(CHANNELS):
        peak, span = series.block_peaks[channel], series.spans[channel]
        mean = series.means[channel] if channel < FIGURES else -series.means[channel - FIGURES]
        # A young series' reference is its highest peak, so one great fault would hide all the lesser ones.
        if peak - mean > OUTLYING * span > 0 and series.known[channel % FIGURES] < RETURN_PERIOD:
            peak = mean + math.sqrt((peak - mean) * OUTLYING * span)
        keep(series.peaks[channel], series.dates[channel], peak, series.ticks)
    begin_block(series)


@bare
def begin_block(series: Struct) -> None:
    series.block_start = series.ticks
    for channel in range(CHANNELS):
        series.block_peaks[channel] = -np.inf
        known = min(series.known[channel % FIGURES], MEMORY)
        place = known / RETURN_PERIOD
        above, below = series.peaks[channel, int(place)], series.peaks[channel, int(place) + 1]
        mean = series.means[channel] if channel < FIGURES else -series.means[channel - FIGURES]
        span = (above + (place - int(place)) * (below - above) - mean) * (1 + DOUBT / known)
        series.spans[channel] = span if known >= BLOCK / 2 and below > -np.inf else np.inf


@bare
def move(series: Struct, figure: int, mean: float, widening: float) -> None:
    """Give a figure a new mean, with its peaks so many times as far from it as they were."""
    before, series.means[figure] = series.means[figure], mean
    for place in range(KEPT):
        rise, fall = series.peaks[figure, place], series.peaks[figure + FIGURES, place]
        series.peaks[figure, place] = widening * (rise - before) + mean
        series.peaks[figure + FIGURES, place] = widening * (fall + before) - mean


@bare
def keep(peaks: Singles, dates: Singles, peak: float, date: float) -> None:
    """Put a peak among the highest, and drop those that are older than the memory."""
    kept = 0
    for place in range(len(peaks)):
        if dates[place] > date - MEMORY:
            peaks[kept], dates[kept] = peaks[place], dates[place]
            kept += 1
    for place in range(kept, len(peaks)):
        peaks[place], dates[place] = -np.inf, date
    place = len(peaks) - 1
    if peak > peaks[place]:
        while place and peaks[place - 1] <= peak:
            peaks[place], dates[place] = peaks[place - 1], dates[place - 1]
            place -= 1
        peaks[place], dates[place] = peak, date
