"""Answers that come inside their records, held back to imitate production."""

import numpy as np
from numpy.typing import NDArray

from streamens.config.duration import seconds as seconds_in
from streamens.records.lessons import Answers
from streamens.state import State


class Holdback:
    """Releases each answer a fixed number of records, or a fixed event time, after its record."""

    def __init__(self, delay: int | str, max_waiting: int) -> None:
        self.by_time = isinstance(delay, str)
        self._delay = seconds_in(delay, "labels.delay") if isinstance(delay, str) else delay
        self.span = max_waiting if isinstance(delay, str) else delay
        self._clock = -np.inf  # the latest time seen, so that a record out of order cannot turn it back
        self._serials = np.empty(0, dtype=np.int64)
        self._answers = np.empty(0, dtype=np.int64)
        self._times = np.empty(0)

    def advance(
        self, first: int, answers: Answers, given: NDArray[np.bool_], seconds: NDArray[np.float64] | None
    ) -> tuple[NDArray[np.int64], NDArray[np.int64], Answers, NDArray[np.int64]]:
        """Take the answers of records numbered from `first`, where they are `given`.

        Returns, for each answer released, the index of the record that releases it, its own record's serial
        and the answer; and the serials of those that outstayed the span. A delay in records releases an
        answer just after that record is scored, and a delay in time just before.
        """
        count = len(answers)
        clocks = np.full(count, self._clock) if seconds is None else np.fmax(seconds, self._clock)
        clocks = np.maximum.accumulate(clocks)
        self._clock = float(clocks.max(initial=self._clock))

        answered = np.flatnonzero(given)
        serials = np.concatenate([self._serials, first + answered])
        held = np.concatenate([self._answers, answers[answered]])
        times = np.concatenate([self._times, clocks[answered]])
        if self.by_time:
            releaser = np.maximum(np.searchsorted(clocks, times + self._delay), serials - first + 1)
            expired = np.minimum(releaser, count) + first - serials > self.span + 1
        else:
            releaser = np.maximum(serials + self.span - first, 0)
            expired = np.zeros(len(serials), dtype=np.bool_)
        due = (releaser < count) & ~expired
        stays = ~due & ~expired
        self._serials, self._answers, self._times = serials[stays], held[stays], times[stays]
        return releaser[due], serials[due], held[due], serials[expired]

    def discard(self, serials: NDArray[np.int64]) -> None:
        stays = ~np.isin(self._serials, serials)
        self._serials, self._answers, self._times = (
            self._serials[stays],
            self._answers[stays],
            self._times[stays],
        )

    def state(self) -> State:
        return {
            "clock": np.array([self._clock]),
            "serials": self._serials,
            "answers": self._answers,
            "times": self._times,
        }

    def restore(self, state: State) -> None:
        self._clock = float(state["clock"][0])
        self._serials, self._answers, self._times = state["serials"], state["answers"], state["times"]


def drawn(serials: NDArray[np.int64], seed: int, fraction: float) -> NDArray[np.bool_]:
    """A seeded share of the records."""
    return lots(serials, seed) < fraction


def lots(serials: NDArray[np.int64], seed: int) -> NDArray[np.float64]:
    """A number from 0 to 1 for each record. It hashes the serial (SplitMix64), so it needs no state."""
    bits = (serials.astype(np.uint64) + np.uint64((seed << 32) + 1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray((bits >> np.uint64(11)) / 2**53)
