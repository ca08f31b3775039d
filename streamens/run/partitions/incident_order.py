"""One order for the incident events of several partitions, whatever the batches were."""

import heapq
import math
from collections.abc import Sequence

import msgspec

from streamens.outcome import IncidentEvent
from streamens.state.state import State

ROUND = 8192  # rows; the partitions take a step each in a round, so a short one would be slow


class IncidentOrder:
    """An event does not say which row gave it. So events are held for a fixed round of rows, then merged."""

    def __init__(self, partitions: int) -> None:
        self._rows = 0
        self._held: list[list[IncidentEvent]] = [[] for _ in range(partitions)]
        self._ready: list[IncidentEvent] = []

    def ends(self, rows: int) -> range:
        """Where rounds end in the next batch."""
        return range(ROUND - self._rows, rows, ROUND)

    def add(self, rows: int, events: dict[int, Sequence[IncidentEvent]]) -> None:
        """Take the events of one piece, by partition."""
        for partition, own in events.items():
            self._held[partition] += own
        self._rows += rows
        if self._rows >= ROUND:
            self._ready += self.held()
            self._rows, self._held = 0, [[] for _ in self._held]

    def take(self) -> list[IncidentEvent]:
        """The events of the rounds that have ended since the last call."""
        ready, self._ready = self._ready, []
        return ready

    def held(self) -> list[IncidentEvent]:
        """Those of the round in progress, by time. Each partition's keep their own order."""
        return list(heapq.merge(*self._held, key=lambda each: -math.inf if each.time is None else each.time))

    def state(self) -> State:
        return {"rows": self._rows, "held": msgspec.to_builtins(self._held)}

    def restore(self, state: State) -> None:
        self._rows, self._held = state["rows"], msgspec.convert(state["held"], list[list[IncidentEvent]])
