"""The slow level of each number, so that one that drifts is judged from where it has got to."""

import math
from typing import NamedTuple

import numpy as np

from streamens.anomaly.arrays import Flags, Floats, quantiles
from streamens.anomaly.records.sample import QUARANTINE, Sample
from streamens.anomaly.records.scaling import MEAN_DEVIATION, PERCENTILES, with_enough_values
from streamens.anomaly.schedule import longest_fault
from streamens.arrays import grown
from streamens.compiled.kernel import kernel
from streamens.state import checks
from streamens.state.state import State

MEMORY = 0.02  # of the horizon, so that the past holds some 50 independent offsets
REACH = 4.0  # deviations; a value farther off is an incident, which the level must not follow
WORTHWHILE = 0.7  # a number drifts if its offsets spread less than this share of its values' spread
MOST_FALLS = 0.02  # a number that falls on fewer of its steps is a counter or a clock
COUNTER_PATIENCE = 3  # records; a counter that has jumped or been reset will not come back


class Tracks(NamedTuple):
    """By feature. NaN for one that is not followed."""

    level: Floats
    lead: Floats  # the usual offset from the level, which is not 0 under a trend
    reach: Floats  # how far from that an offset may be and still move the level
    away: Floats  # records in a row that were out of reach
    patience: Floats  # after this many of them, the level jumps to the value


class Levels:
    """Every number has a level, and an *offset* from it. Those that drift are judged by their offsets."""

    def __init__(self, horizon: int) -> None:
        self._horizon = horizon
        self._tracks = Tracks(*(np.empty(0) for _ in Tracks._fields))
        self.is_drifting = np.empty(0, dtype=np.bool_)

    def offsets(self, values: Floats, learns: bool) -> Floats:
        """Each value's offset from the level of the records before it."""
        offsets = np.full(values.shape, np.nan)
        _follow(self._tracks, values, 1 / (MEMORY * self._horizon), learns, offsets)
        return offsets

    def judged(self, values: Floats, offsets: Floats) -> Floats:
        """The values, with offsets in the place of those that drift."""
        if not self.is_drifting.any():
            return values
        return np.where(grown(self.is_drifting, values.shape[1:]), offsets, values)

    def fit(self, sample: Sample, is_number: Flags) -> None:
        self._tracks = tracks = Tracks(*(grown(array, is_number.shape, np.nan) for array in self._tracks))
        centres, spreads = _centres_and_spreads(sample.values, is_number)
        leads, offset_spreads = _centres_and_spreads(sample.offsets, is_number)
        self.is_drifting = offset_spreads < WORTHWHILE * spreads

        new, measured = np.isnan(tracks.level), ~np.isnan(leads)
        tracks.level[new], tracks.away[new] = centres[new], 0
        tracks.lead[:] = np.where(measured, leads, 0)
        tracks.reach[:] = REACH * np.where(measured, offset_spreads, spreads)
        # A steady number waits as the sample does, or one long incident would make it seem to drift.
        tracks.patience[:] = np.where(
            self.is_drifting, longest_fault(self._horizon), QUARANTINE * self._horizon
        )
        columns = np.flatnonzero(self.is_drifting)
        falls = (np.diff(sample.values[:, columns], axis=0) < 0).sum(axis=0)
        tracks.patience[columns[falls < MOST_FALLS * len(sample.values)]] = COUNTER_PATIENCE

    def state(self) -> State:
        return {
            "tracks": {name: array.copy() for name, array in self._tracks._asdict().items()},
            "wanders": self.is_drifting,
        }

    def restore(self, state: State, features: int) -> None:
        self._tracks = Tracks(*np.empty((len(Tracks._fields), features)))
        checks.fill(self._tracks, state["tracks"])
        self.is_drifting = checks.array(state, "wanders", np.bool_, features)


def _centres_and_spreads(values: Floats, is_number: Flags) -> Floats:
    """Each by feature, and NaN for one with too few values. The farthest 1% on each side do not count."""
    columns, both = with_enough_values(values, is_number), np.full((2, len(is_number)), np.nan)
    if len(columns):
        inner = quantiles(values.T[columns], PERCENTILES[1:-1])
        centres = inner[:, inner.shape[1] // 2]
        both[:, columns] = centres, np.abs(inner - centres[:, None]).mean(axis=1) / MEAN_DEVIATION
    return both


@kernel
def _follow(tracks: Tracks, values: Floats, pace: float, learns: bool, offsets: Floats) -> None:
    level, lead, reach, away, patience = tracks
    for record in range(len(values)):
        for column in range(len(level)):
            offset = offsets[record, column] = values[record, column] - level[column]
            if not learns:
                continue
            if abs(offset - lead[column]) <= reach[column]:
                away[column] = 0
                level[column] += pace * offset
            elif not math.isnan(offset):
                away[column] += 1
                if away[column] >= patience[column]:
                    level[column], away[column] = values[record, column] - lead[column], 0
                level[column] += pace * lead[column]
