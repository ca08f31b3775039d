"""A sample of a stream that does not depend on how the stream was cut into batches."""

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats, Ints, grown
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.sampling import uniforms


class Reservoir:
    """Keeps the `size` records that rank highest in a lottery.

    A record's chance falls by a factor of e for every `horizon` records that come after it.
    """

    def __init__(self, size: int, seed: int, horizon: float = np.inf) -> None:
        self._size, self._seed, self._horizon = size, seed, horizon
        self._parts = [(np.empty((0, 0)), np.empty(0, dtype=np.int64))]
        self._held = 0
        self._lowest = -np.inf

    def may_keep(self, serials: Ints) -> NDArray[np.bool_]:
        return self._ranks(serials) >= self._lowest

    def add(self, values: Floats, serials: Ints) -> None:
        """Later values may have more columns."""
        if len(serials):
            self._parts.append((values.copy(), serials))
            self._held += len(serials)
        if self._held >= 2 * self._size:
            self.kept()

    def kept(self) -> tuple[Floats, Ints]:
        """The values and their serials, in order of arrival."""
        width = self._parts[-1][0].shape[1]
        values = np.concatenate([grown(part, (len(part), width), np.nan) for part, _ in self._parts])
        serials = np.concatenate([serials for _, serials in self._parts])
        if len(serials) > self._size:
            ranks = self._ranks(serials)
            rows = np.sort(np.argsort(-ranks, kind="stable")[: self._size])
            values, serials, self._lowest = values[rows], serials[rows], ranks[rows].min()
        self._parts, self._held = [(values, serials)], len(serials)
        return values, serials

    def _ranks(self, serials: Ints) -> Floats:
        """The log of each record's weight, plus Gumbel noise."""
        with np.errstate(divide="ignore"):
            return np.asarray(serials / self._horizon - np.log(-np.log(uniforms(serials, self._seed))))

    def state(self) -> State:
        return dict(zip(["values", "serials"], self.kept(), strict=True))

    def restore(self, state: State, features: int) -> None:
        serials = checks.indices(state, "serials", None, below=checks.MOST_COUNTED)
        values = checks.array(state, "values", np.float64, len(serials), None)
        self.add(grown(values, (len(serials), features), np.nan), serials)
