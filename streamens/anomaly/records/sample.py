"""The sample of the past that says what is normal."""

from typing import NamedTuple

import numpy as np

from streamens.anomaly.arrays import Flags, Floats, Ints, quantiles, stacked
from streamens.state import checks
from streamens.state.state import State

SIZE = 1024
SUSPECT = 4.0  # mean evidence that puts a record in quarantine; about 1 normal record in 100 reaches it
QUARANTINE = 0.4  # the share of the past that such a record waits before it may count as normal
LEAST_QUARANTINE = 600  # records, while the past is still short
LASTING_SHARE = 0.3  # when runs of them fill more of the sample, they are no incident but the new normal
USUAL_EVIDENCE = 0.8  # the median of mean evidence where the future is like the past
MOST_INFLATION = 8.0  # beyond this the data has changed, and that should still show
MOST_OUTLIERS = 0.1  # a larger share of the sample is a mode of the data, however far away it lies
GAP_ODDS = 12.0  # nats by which a gap must be unlikely before what lies beyond it is set aside
LEAST_GAP = 1.6  # and the least ratio of the distances on its two sides: more than a count's steps make
STRAYS = 0.1  # values that may lie in a gap, for each one beyond it


class Sample(NamedTuple):
    """Records in order of arrival. Everything is by [record] or [record, feature]."""

    values: Floats
    offsets: Floats  # from the slow levels
    residuals: Floats  # of the forecasts
    evidence: Floats  # the detectors' mean when it was scored, before it was learnt from
    serials: Ints
    draws: Floats  # uniform in [0, 1); the records with the lowest are kept

    @classmethod
    def empty(cls) -> "Sample":
        table = np.empty((0, 0))
        return cls(table, table, table, np.empty(0), np.empty(0, np.int64), np.empty(0))

    @classmethod
    def restored(cls, state: State, features: int) -> "Sample":
        serials = checks.array(state, "serials", np.int64, None)
        tables = (checks.array(state, key, np.float64, len(serials), features) for key in cls._fields[:3])
        evidence, draws = (
            checks.array(state, key, np.float64, len(serials)) for key in ("evidence", "draws")
        )
        return cls(*tables, evidence, serials, draws)  # type: ignore[call-arg]

    def renewed(self, block: "Sample", horizon: int) -> "Sample":
        """With a finished block added: an even sample of about SIZE of the latest `horizon` records."""
        count = int(block.serials[-1]) + 1
        old, new = (
            part.take((part.serials >= count - horizon) & (part.draws * min(count, horizon) < SIZE))
            for part in (self, block)
        )
        return Sample(
            stacked([old.values, new.values]),
            stacked([old.offsets, new.offsets]),
            stacked([old.residuals, new.residuals]),
            np.concatenate([old.evidence, new.evidence]),
            np.concatenate([old.serials, new.serials]),
            np.concatenate([old.draws, new.draws]),
        )

    def inflation(self) -> float:
        """How many times too surprised the detectors were by the typical record.

        Where the data drifts, or cycles more slowly than the past is long, every new record lies outside
        the sample. Scores are divided by this, so that they mean the same there as on steady data.
        """
        return min(
            max(float(np.sort(self.evidence)[len(self.evidence) // 2]) / USUAL_EVIDENCE, 1), MOST_INFLATION
        )

    def reference_set(self, horizon: int, inflation: float) -> Flags:
        """The records that are not in quarantine, so that a burst cannot make itself normal."""
        now = self.serials[-1]
        quarantine = min(max(QUARANTINE * now, LEAST_QUARANTINE), QUARANTINE * horizon)
        suspect = self.evidence > SUSPECT * inflation
        held = suspect & (self.serials > now - quarantine)
        if suspect.mean() < LASTING_SHARE:
            # An incident counts once however long it ran, so the next one like it still alerts.
            held[1:] |= suspect[1:] & suspect[:-1]
        return np.asarray(~held)

    def outliers(self, is_number: Flags) -> Flags:
        """The far outliers, if they come one by one."""
        return isolated(_beyond_gap(self.values.T[is_number]))

    def take(self, chosen: Flags) -> "Sample":
        rows = np.flatnonzero(chosen)
        return Sample(**{name: array.take(rows, axis=0) for name, array in self._asdict().items()})


def backfilled(values: Floats) -> Floats:
    """Records older than a column borrow its later values, or merely having a value would look strange."""
    filled = values.copy()
    firsts = np.isnan(values).argmin(axis=0)
    for column in np.flatnonzero(firsts):
        filled[: firsts[column], column] = np.resize(values[firsts[column] :, column], firsts[column])
    return filled


def isolated(outliers: Flags) -> Flags:
    """The outliers, if they come one by one. Runs of them are incidents, or habits such as a nightly job."""
    return outliers & bool(2 * np.count_nonzero(outliers[1:] & outliers[:-1]) < np.count_nonzero(outliers))


def _beyond_gap(numbers: Floats) -> Flags:
    """The few records of [feature, record] that a gap parts from the rest, wider than any tail explains.

    Without this a steady share of anomalies would become normal, and the alert budget a quota.
    In a power-law tail, the log gap below the k-th farthest value, times k, is exponential (Renyi).
    """
    lower, centre, upper = quantiles(numbers, np.array([0.25, 0.5, 0.75])).T
    varied = upper > lower  # the rare values of a flag or a mostly-zero count are not outliers
    offsets = np.nan_to_num((numbers[varied] - centre[varied, None]) / (upper - lower)[varied, None])
    distances = np.log1p(np.maximum(np.vstack([offsets, -offsets]), 0))  # each side of each feature
    farthest = np.sort(distances, axis=1)[:, ::-1]
    most = int(MOST_OUTLIERS * numbers.shape[1])
    beyond = np.arange(1, most + 1)
    strays = (STRAYS * beyond).astype(np.int64)
    edge = beyond + strays
    gaps = farthest[:, beyond - 1] - farthest[:, edge]
    tail_index = (farthest[:, edge] - farthest[:, edge + most]) / np.log((edge + most + 1) / (edge + 1))
    is_wide = (gaps > np.log(LEAST_GAP)) & (gaps * beyond > (GAP_ODDS + 2 * strays) * tail_index)
    fences = np.where(is_wide, farthest[:, edge] + gaps / 2, np.inf).min(axis=1, initial=np.inf)
    return np.asarray((distances > fences[:, None]).any(axis=0))
