"""From the user's verdicts and scores, on any scale, to votes."""

from collections.abc import Sequence

import numpy as np

from streamens.anomaly.consensus.votes import FIRING_EVIDENCE, Floats, Votes
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.parsing.cells import MAX_MAGNITUDE

REMEMBERED = 4096  # values a column; tells tail probabilities apart down to a quarter of the alert budget
TAIL_SHARE = 0.05  # the top of the past, whose spread says how fast evidence grows beyond it
FARTHEST = 1e6  # spreads beyond the top; keeps the evidence of an infinite score finite

_LOGS = np.log(np.arange(1, REMEMBERED + 3))  # of 1, 2, ...


class VoteColumns:
    """Judges each column against its own past. Values are [record, column], and NaN abstains."""

    def __init__(self) -> None:
        self._past: dict[str, _Past] = {}

    def votes(self, names: Sequence[str], values: Floats) -> Votes:
        """Changes nothing; each row depends on that row alone."""
        pasts = [self._past.get(name, _NO_PAST) for name in names]
        fired = (values > 0).astype(np.float64)
        evidence = fired * [past.firing_evidence for past in pasts]
        for index, past in enumerate(pasts):
            if past.scores is not None:
                evidence[:, index] = _tail_evidence(past.scores, values[:, index])
                fired[:, index] = evidence[:, index] > FIRING_EVIDENCE
        abstains = np.isnan(values)
        evidence[abstains] = fired[abstains] = np.nan
        return Votes(tuple(names), evidence, fired)

    def learn(self, names: Sequence[str], values: Floats) -> None:
        """Take a finished block into the past. A column that it does not name is forgotten."""
        before, self._past = self._past, {}
        for name, column in zip(names, values.T, strict=True):
            recent = np.concatenate([before.get(name, _NO_PAST).recent, column[np.isfinite(column)]])
            self._past[name] = _Past(recent[-REMEMBERED:])

    def state(self) -> State:
        return {name: past.recent for name, past in self._past.items()}

    def restore(self, state: State) -> None:
        self._past = {
            name: _Past(checks.array(state, name, np.float64, None)[-REMEMBERED:]) for name in state
        }


class _Past:
    """A column holds verdicts while it takes no values but 0, 1 and -1, and scores otherwise."""

    def __init__(self, recent: Floats) -> None:
        self.recent = recent
        self.scores = (
            None if (recent == np.sign(recent)).all() else np.sort(recent.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE))
        )
        # One imagined firing and one silence keep this finite and above 0.
        self.firing_evidence = _LOGS[len(recent) + 1] - _LOGS[np.count_nonzero(recent > 0)]


def _tail_evidence(past: Floats, values: Floats) -> Floats:
    """Minus the log of the share of the sorted past that is as high, and still rising beyond its top."""
    evidence = _LOGS[len(past)] - _LOGS[len(past) - np.searchsorted(past, values)]
    spread = (past[-1] - past[int(len(past) * (1 - TAIL_SHARE))]) or (past[-1] - past[0]) or 1.0
    beyond = (values - past[-1]).clip(0, FARTHEST * spread) / spread
    return np.asarray(evidence + np.log1p(beyond))


_NO_PAST = _Past(np.empty(0))
