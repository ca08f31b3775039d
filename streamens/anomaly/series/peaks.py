"""How high a channel usually peaks.

An event that is rare but regular is seldom in a sample of records, yet it is always among the peaks.
"""

import math

from streamens.compiled.kernel import kernel
from streamens.keyed import Struct, struct

BLOCK = 25  # records that give one peak
LONGEST_MEMORY = 800  # blocks
ABOVE = 0.012  # the share of the peaks that lie above the reference
KEPT = 16  # the highest peaks; enough to hold that share of the longest memory, while some expire
FEWEST_BLOCKS = 4
DOUBT = 3.0  # over the number of blocks, widens the span: a short past has not yet shown its peaks
BROKEN_CONSTANT = 4.0  # the ratio for any rise of a channel that never moved, and so has no span

CHANNEL = struct(
    total="f8",  # of the values in this block
    values="i8",
    peak="f8",  # of this block, or of the run of blocks that is being held back
    has_peak="?",
    blocks="i8",
    average="f8",
    span="f8",  # from the mean to the reference
    peaks=("f8", KEPT),  # highest first
    dates=("i4", KEPT),  # the block of each
    kept="u1",
)


@kernel
def ratio(channel: Struct, value: float, least_span: float) -> float:
    """0 at the channel's mean and 1 at its reference. 0 too if there is no value, or too little past."""
    excess = value - channel.average
    if channel.blocks < FEWEST_BLOCKS or not excess > 0:
        return 0.0
    if channel.span > 0:
        return float(excess / max(channel.span, least_span))
    return BROKEN_CONSTANT if excess > 1e-9 * abs(channel.average) else 0.0


@kernel
def observe(channel: Struct, value: float) -> None:
    if not math.isnan(value):
        channel.total += value
        channel.values += 1
        channel.peak = max(channel.peak, value) if channel.has_peak else value
        channel.has_peak = True


@kernel
def hold_block(channel: Struct) -> None:
    """The block is part of a fault, which will count as one peak however long it lasts."""
    channel.total, channel.values = 0.0, 0


@kernel
def finish_block(channel: Struct, block: int, memory: int) -> None:
    if channel.values:
        channel.blocks += 1
        remembered = min(channel.blocks, memory)
        channel.average += (channel.total / channel.values - channel.average) / remembered
        _forget(channel, block - memory)
        _keep(channel, block)
        place = min(ABOVE * (remembered - 1), channel.kept - 1)
        above, below = channel.peaks[int(place)], channel.peaks[math.ceil(place)]
        reference = above + (place - int(place)) * (below - above)
        span = (reference - channel.average) * (1 + DOUBT / remembered)
        channel.span = span if span > 1e-9 * abs(channel.average) else 0.0
    channel.total, channel.values, channel.has_peak = 0.0, 0, False


@kernel
def _forget(channel: Struct, before: int) -> None:
    kept = 0
    for place in range(min(int(channel.kept), KEPT)):
        if channel.dates[place] > before:
            channel.peaks[kept], channel.dates[kept] = channel.peaks[place], channel.dates[place]
            kept += 1
    channel.kept = kept


@kernel
def _keep(channel: Struct, block: int) -> None:
    place = min(int(channel.kept), KEPT - 1)
    if channel.kept == KEPT and channel.peak < channel.peaks[place]:
        return
    channel.kept = place + 1
    while place and channel.peaks[place - 1] <= channel.peak:
        channel.peaks[place], channel.dates[place] = channel.peaks[place - 1], channel.dates[place - 1]
        place -= 1
    channel.peaks[place], channel.dates[place] = channel.peak, block
