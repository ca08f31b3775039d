"""From the user's verdicts and scores, on any scale, to votes."""

from collections.abc import Sequence

import numpy as np

from streamens.detect.consensus.votes import FIRING_EVIDENCE, Floats, Votes
from streamens.state import State

REMEMBERED = 4096  # values a column; tells tail probabilities apart down to a quarter of the alert budget


class VoteColumns:
    """Judges each column against its own past. Values are [record, column], and NaN abstains."""

    def __init__(self) -> None:
        self._past: dict[str, _Past] = {}

    def votes(self, names: Sequence[str], values: Floats) -> Votes:
        """Pure and row-wise."""
        evidence, fired = np.empty(values.shape), np.empty(values.shape)
        for index, name in enumerate(names):
            evidence[:, index], fired[:, index] = self._past.get(name, _NO_PAST).judge(values[:, index])
        abstains = np.isnan(values)
        evidence[abstains] = fired[abstains] = np.nan
        return Votes(tuple(names), evidence, fired)

    def learn(self, names: Sequence[str], values: Floats) -> None:
        """Take a finished block into the past."""
        for name, column in zip(names, values.T, strict=True):
            recent = np.concatenate([self._past.get(name, _NO_PAST).recent, column[~np.isnan(column)]])
            self._past[name] = _Past(recent[-REMEMBERED:])

    def state(self) -> State:
        return {name: past.recent for name, past in self._past.items()}

    def restore(self, state: State) -> None:
        self._past = {name: _Past(recent) for name, recent in state.items()}


class _Past:
    def __init__(self, recent: Floats) -> None:
        self.recent = recent
        self._sorted = np.sort(recent)

    def judge(self, values: Floats) -> tuple[Floats, Floats]:
        count = len(self._sorted)
        evidence = np.log((count + 1) / (count + 1 - np.searchsorted(self._sorted, values)))
        if np.isin(self._sorted, (0, 1)).all():
            return evidence, (values > 0).astype(np.float64)
        return evidence, (evidence > FIRING_EVIDENCE).astype(np.float64)


_NO_PAST = _Past(np.empty(0))
