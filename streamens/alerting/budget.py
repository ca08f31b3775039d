"""How strong a finding must be to page, so that more series do not mean more pages."""

import math
from bisect import insort

from streamens.state.state import State

WEEK = 604_800.0
MEMORY = 4 * WEEK
SHORTEST_PAST = WEEK / 14  # a shorter one is taken to be this long
# The strongest findings are mostly real faults, so the bar is set from weaker ones, which are mostly not:
COMMONER = 8.0  # it takes the strength that is reached this many times as often as the budget allows,
MARGIN = 2.0  # and multiplies that by this
FEWEST = 4  # findings that say anything about a rate
MOST_KEPT = 4096


class Budget:
    """Learns from the strengths of the fleet's own findings, whether they paged or not."""

    def __init__(self, pages_a_week: float, least: float) -> None:
        self.partitions = 1  # which share the budget
        self._pages_a_week, self._least = pages_a_week, least
        self._first = math.nan
        self._findings: list[tuple[float, float]] = []  # minus the strength, and the time; strongest first

    def begin(self, time: float) -> None:
        if math.isnan(self._first):
            self._first = time

    def note(self, strength: float, time: float) -> None:
        self._findings = [each for each in self._findings if abs(time - each[1]) < MEMORY][: MOST_KEPT - 1]
        insort(self._findings, (-strength, time))

    def bar(self, time: float) -> float:
        past = min(max(time - self._first, SHORTEST_PAST), MEMORY) if self._findings else 0.0
        place = max(int(COMMONER * self._pages_a_week / self.partitions * past / WEEK), FEWEST)
        place = min(place, MOST_KEPT - 1)
        return max(self._least, -MARGIN * self._findings[place][0] if place < len(self._findings) else 0.0)

    def state(self) -> State:
        return {"partitions": self.partitions, "first": self._first, "findings": [*map(list, self._findings)]}

    def restore(self, state: State) -> None:
        self.partitions, self._first = max(int(state["partitions"]), 1), float(state["first"])
        self._findings = [(float(strength), float(time)) for strength, time in state["findings"]]
