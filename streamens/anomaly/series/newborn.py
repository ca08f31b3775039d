"""A series with no past of its own starts from its peers, so that one that is broken from birth pages."""

import numpy as np

from streamens.anomaly.scale import AT_REFERENCE, RARE
from streamens.anomaly.series.channels import VALUE
from streamens.anomaly.series.ratios import LEAST_COUNT, YOUNG
from streamens.anomaly.series.season import HOURS, insert_sorted
from streamens.arrays import Ints, Structs
from streamens.compiled.kernel import bare
from streamens.keyed import Members, Struct

FEWEST_PEERS = 3
ALIKE = 3.0  # the most by which their levels may differ; beyond that they say nothing about a newcomer
LEEWAY = 2.0  # times the distance from their level to the highest that any of them reaches

NEWBORN: Members = {
    "peer_level": "f8",
    "peer_high": "f8",
    "peer_span": "f8",  # 0 if it has no peers
    "apart_since": "f8",  # the time from which it has been far from them; 0 if it is not
}


@bare
def meet_peers(series: Struct, others: Structs, peers: Ints, number: int, work: Struct) -> None:
    """`others` is by [slot, number]. A slot of 0 in `peers` stands for none."""
    known, highest, levels, unit, freshest = 0, -np.inf, work.ordered, 0.0, 0
    for slot in peers:
        peer = others[slot, number]
        if slot and peer.age > YOUNG / 10 and peer.is_counter == series.is_counter:
            insert_sorted(levels, known, peer.level)
            known, highest = known + 1, max(highest, peer.peaks[VALUE, 1])
            freshest = slot if not freshest or peer.bin > others[freshest, number].bin else freshest
            if not peer.has_fractions:
                unit = 1 / peer.step if peer.is_counter else 1.0
    if known >= FEWEST_PEERS:
        _take_habits(series, others[freshest, number])
    if known >= FEWEST_PEERS and 0 <= levels[known - 1] <= ALIKE * levels[0] + unit:
        series.peer_level, series.peer_high = levels[known // 2], highest
        span = max(LEEWAY * (highest - series.peer_level), series.peer_level, LEAST_COUNT * unit)
        series.peer_span = max(span, 0.0)


@bare
def _take_habits(series: Struct, peer: Struct) -> None:
    """Its hours say when there are jobs and when there is nothing to report, whatever its level."""
    for hour in range(HOURS):
        series.lows[hour], series.highs[hour] = peer.lows[hour], peer.highs[hour]
    series.bins[:] = np.nan
    series.bin, series.in_bin, series.hour, series.first_hour = (
        peer.bin - 1,
        1,
        peer.hour - 1,
        peer.first_hour,
    )
    series.log_range, series.habit_hours, series.borrowed_until = peer.log_range, peer.habit_hours, peer.hour


@bare
def is_apart(series: Struct, time: float, value: float, out: Struct) -> bool:
    """Whether it is far above them. One that is below may only be starting up."""
    score = AT_REFERENCE * (max(value - series.peer_level, 0.0) / series.peer_span) ** 2
    if not score > RARE:
        series.apart_since = 0
        return False
    series.apart_since = series.apart_since or time
    if series.readings > 1:  # the first is scored as it would be with no peers, since a new key has none yet
        out.score, out.expected, out.channel = score, series.peer_level, VALUE
        out.low, out.high, out.is_by_peers = 0.0, series.peer_high, True
    return True
