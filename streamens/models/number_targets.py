"""From a numeric label to what models learn: it is winsorised, so that a typing error spoils nothing."""

from collections.abc import Iterator

import numpy as np

from streamens.arrays import Floats, Ints
from streamens.compiled.kernel import bare, kernel
from streamens.features.matrix import Feature, Schema
from streamens.features.work import Work
from streamens.models.scaling import OUTLYING, centre_and_spread
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.operations import LEARN, SCORE, Operations, learning

# A label is learnt as no further from the recent level than this many times the furthest before it.
# A true jump gets through in a few labels.
LEAP = 3.0
REACH_MEMORY = 0.9995  # for each label
LEVEL_RATE = 0.02
SETTLING = 50  # labels, before which there is no level to go by. Only later ones can show an outlier up
FEWEST_TO_JUDGE = 5  # among fewer, a sound label too often looks like an outlier

_COUNT, _MEAN, _LAST, _SEEN, _LEVEL, _REACH = range(6)


class NumberTargets:
    """It also gives the two baselines, which go by the true labels."""

    def __init__(self) -> None:
        self.revision = 0  # it changes with the schema
        self.restarts = 0  # how often an outlier was found among the first targets, after it had been learnt
        self.opening = np.empty(0)  # those targets, as they now stand
        self._tally = np.zeros(6)
        self._has_label = False

    def schema(self, layout: tuple[Feature, ...]) -> Schema:
        return Schema.of_number(layout, self._has_label)

    def runs(self, work: Work, foreign: Ints | None) -> Iterator[Work]:
        """The work with its targets. Each of the first labels ends a run, since it may show an outlier up."""
        rest: Work | None = work
        while rest and len(rest.operations):
            count = len(rest.operations)
            is_opening = self._tally[_SEEN] < SETTLING and (learns := rest.operations["kind"] == LEARN).any()
            if is_opening and not self._has_label and learns[0]:
                self._has_label, self.revision = True, self.revision + 1
            if is_opening:
                count = int(learns.argmax()) + self._has_label
            run, rest = rest.split(count)
            _winsorise(self._tally, run.operations)
            yield run._replace(baselines=_follow(self._tally, run.operations))
            if is_opening and self._has_label:
                self._review(float(run.operations["target"][-1]))

    def _review(self, target: float) -> None:
        self.opening = np.append(self.opening, target)
        if len(self.opening) >= FEWEST_TO_JUDGE and winsorise_opening(self.opening):
            self._tally[_SEEN:] = 0
            _winsorise(self._tally, learning(self.opening, 0))
            self.restarts, self.revision = self.restarts + 1, self.revision + 1

    def preview(self, work: Work) -> Work:
        return work._replace(baselines=_follow(self._tally, work.operations))

    def prior(self, work: Work, outputs: int) -> Floats:
        """What is predicted for want of a model."""
        assert work.baselines is not None
        return work.baselines[:, :1].copy()

    def state(self) -> State:
        return {"tally": self._tally, "opening": self.opening}

    def restore(self, state: State) -> None:
        self._tally = checks.array(state, "tally", np.float64, 6)
        self.opening = checks.array(state, "opening", np.float64, None)
        self._has_label = bool(self._tally[_SEEN] > 0)


def winsorise_opening(targets: Floats) -> bool:
    """Bring each outlier in to where a later label would be believed. Says whether there was any."""
    centre, spread, _ = centre_and_spread(targets)
    distances = np.abs(targets - centre)
    if not (is_outlier := distances > OUTLYING * spread).any():
        return False
    furthest = min(LEAP * distances[~is_outlier].max(), OUTLYING * spread / 2)  # so that it is not one again
    targets[is_outlier] = targets[is_outlier].clip(centre - furthest, centre + furthest)
    return True


@kernel
def _follow(tally: Floats, operations: Operations) -> Floats:
    """[operation, 2]: for each record scored, the mean of the labels so far and the last one; else NaN."""
    baselines = np.full((len(operations), 2), np.nan)
    for step in range(len(operations)):
        label, replaced = operations[step]["label"], operations[step]["replaced"]
        if operations[step]["kind"] == LEARN:
            is_first = np.isnan(replaced) or not tally[_COUNT]
            tally[_COUNT] += is_first
            tally[_MEAN] += (label - (tally[_MEAN] if is_first else replaced)) / tally[_COUNT]
            tally[_LAST] = label
        elif operations[step]["kind"] == SCORE and tally[_COUNT]:
            baselines[step, 0], baselines[step, 1] = tally[_MEAN], tally[_LAST]
    return baselines


@bare
def _winsorise(tally: Floats, operations: Operations) -> None:
    for operation in operations:
        has_level = tally[_SEEN] >= SETTLING and tally[_REACH] > 0
        furthest = LEAP * tally[_REACH] if has_level else np.inf
        low, high = tally[_LEVEL] - furthest, tally[_LEVEL] + furthest
        operation["target"] = operation["replaced_target"] = np.nan
        if not np.isnan(operation["replaced"]):
            operation["replaced_target"] = min(max(operation["replaced"], low), high)
        if operation["kind"] == LEARN:
            target = operation["target"] = min(max(operation["label"], low), high)
            tally[_SEEN] += 1
            tally[_LEVEL] += max(LEVEL_RATE, 1 / tally[_SEEN]) * (target - tally[_LEVEL])
            tally[_REACH] = max(REACH_MEMORY * tally[_REACH], abs(target - tally[_LEVEL]))
