"""Noticing that the model's error has risen."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from streamens.compiled.bound import bound
from streamens.compiled.kernel import bare
from streamens.models.history import History
from streamens.state import checks
from streamens.state.state import State

USUAL_HORIZON = 2000  # labels over which the usual error is averaged
LATE_HORIZON = 50  # and the error that a report gives as the present one
SETTLING = 200  # labels needed to know the usual error, at the start and after each drift
HOPELESS = 0.85  # a usual error above this has no room to rise
RISE = 0.05  # the rise looked for: this much, and half of the usual error's standard deviation more
ALARM = 11.0  # log likelihood ratio; independent errors reach it less than once in e^11 = 60,000 labels
RECENT, EARLIER = 100, 400  # labelled records compared to find the features that moved
MOVED_BY = 0.4  # the least distance between their distributions that is worth naming
MOST_MOVED = 3

_USUAL, _SEEN, _EVIDENCE, _USUAL_SIZE, _LATE_SIZE = range(5)

Found = list[tuple[int, float, float]]


class DriftDetector:
    """Page's cumulative sum test, on whether each prediction was wrong, or each interval missed.

    A drift is held back until the errors' size has also grown by the factor `least_growth`.
    """

    def __init__(self, least_growth: float = 0.0) -> None:
        self._least_growth = least_growth
        self.count = 0
        self._sums = np.zeros(5)

    def observe(self, wrong: NDArray[np.bool_], sizes: NDArray[np.float64]) -> Found:
        """For each drift: the index at which it was noticed, and the errors' mean size before and lately.

        A size is NaN where nothing was predicted.
        """
        return self.bind(wrong, sizes)()

    def bind(self, wrong: NDArray[np.bool_], sizes: NDArray[np.float64]) -> Callable[[], Found]:
        found = np.empty((len(wrong), 3))
        scan = bound(_scan, self._sums, self._least_growth, wrong, sizes, found)

        def observe() -> Found:
            self.count += (drifts := scan())
            return (
                [(int(at), before, lately) for at, before, lately in found[:drifts].tolist()]
                if drifts
                else []
            )

        return observe

    def state(self) -> State:
        return {"count": self.count, "sums": self._sums}

    def restore(self, state: State) -> None:
        self.count, self._sums = checks.count(state, "count"), checks.array(state, "sums", np.float64, 5)


@bare
def _scan(
    sums: NDArray[np.float64],
    least_growth: float,
    wrong: NDArray[np.bool_],
    sizes: NDArray[np.float64],
    found: NDArray[np.float64],
) -> int:
    drifts = 0
    for index in range(len(wrong)):
        if np.isnan(sizes[index]):
            continue
        error = 1.0 if wrong[index] else 0.0
        sums[_LATE_SIZE] += (sizes[index] - sums[_LATE_SIZE]) / LATE_HORIZON
        if sums[_SEEN] >= SETTLING and sums[_USUAL] < HOPELESS:
            usual = max(sums[_USUAL], 1 / sums[_SEEN])
            risen = min(usual + RISE + 0.5 * np.sqrt(usual * (1 - usual)), 0.99)
            sums[_EVIDENCE] += np.log(risen / usual if error else (1 - risen) / (1 - usual))
            sums[_EVIDENCE] = min(max(sums[_EVIDENCE], 0), ALARM)
            if sums[_EVIDENCE] == ALARM and sums[_LATE_SIZE] >= least_growth * sums[_USUAL_SIZE]:
                found[drifts, 0], found[drifts, 1] = index, sums[_USUAL_SIZE]
                found[drifts, 2] = sums[_LATE_SIZE]
                drifts += 1
                sums.fill(0)
                continue
        else:
            sums[_EVIDENCE] = 0
        sums[_SEEN] = min(sums[_SEEN] + 1, USUAL_HORIZON)
        sums[_USUAL] += (error - sums[_USUAL]) / sums[_SEEN]
        sums[_USUAL_SIZE] += (sizes[index] - sums[_USUAL_SIZE]) / sums[_SEEN]
    return drifts


def moved_features(history: History) -> list[str]:
    """The features whose values differ most between the latest labelled records and those before."""
    recent, earlier = history.latest(RECENT).values, history.latest(EARLIER, RECENT).values
    layout = history.schema.layout
    if len(earlier) == 0:
        return []
    # Missing values sort last, so they count as one more value. This is the Kolmogorov-Smirnov distance.
    order = np.argsort(both := np.vstack([recent, earlier]), axis=0)
    ordered = np.take_along_axis(both, order, axis=0)
    gap = np.cumsum(np.where(order < len(recent), 1 / len(recent), -1 / len(earlier)), axis=0)
    changes = (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])
    distance = (np.abs(gap[:-1]) * changes).max(axis=0)
    distance[[feature.from_time for feature in layout]] = 0  # the clock always moves
    return [
        layout[column].name
        for column in np.argsort(-distance, kind="stable")[:MOST_MOVED]
        if distance[column] >= MOVED_BY
    ]
