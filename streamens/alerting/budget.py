"""How strong a finding must be to page, so that more series do not mean more pages."""

import math
from bisect import insort

from streamens.state.state import State

WEEK = 604_800.0
MEMORY = 4 * WEEK
FIRST_GUESS = 0.3  # of the bar that so many series could need, at the start; it fades in a week
SHORTEST_PAST = 0.5  # weeks; a shorter one is taken to be this long
# The strongest findings are mostly real faults, so the bar is set from weaker ones, which are mostly not.
COMMONER = 8.0  # it starts from the strength that is reached this many times as often as the budget allows,
LEAST_TAIL = 0.6  # and rises by the tail, or by this, for each factor of e too many
MOST_TAIL = 1.0  # for the highest bar, so that a wild series cannot silence a small fleet
FALSE_FINDINGS = 1.0  # a week, at most, from one series; any more are real
NOTABLE = 3.5  # the score from which a series adds to the strength of its target's finding
PLAIN = 5.0  # the strength that always pages: one series at 520, three at 19, or seven at 7
MOST_KEPT = 4096


def strength(score: float) -> float:
    """Of one series. Strengths add up, so several that move together outweigh one that goes far."""
    return math.log(max(score / NOTABLE, 1.0))


class Budget:
    """Learns from the strengths of the fleet's own findings, whether they paged or not."""

    def __init__(self, pages_a_week: float, threshold: float) -> None:
        self.partitions = 1  # which share the budget
        self._pages_a_week, self._least = pages_a_week, strength(threshold)
        self._first = math.nan
        self._findings: list[tuple[float, float]] = []  # minus the strength, and the time; strongest first

    def begin(self, time: float) -> None:
        if math.isnan(self._first):
            self._first = time

    def note(self, strength: float, time: float) -> None:
        insort(self._findings, (-strength, time))
        kept = min(
            math.ceil(2 * COMMONER * self._pages_a_week * MEMORY / WEEK), MOST_KEPT
        )  # some will expire
        self._findings = [each for each in self._findings if abs(time - each[1]) < MEMORY][:kept]

    def bar(self, time: float, series: int) -> float:
        """It is never higher than so many series could need."""
        age, share = min(max(time - self._first, 0.0), MEMORY) / WEEK, self._pages_a_week / self.partitions
        allowed, excess = share * max(age, SHORTEST_PAST), math.log(max(series, 1) * FALSE_FINDINGS / share)
        bar = self._least + LEAST_TAIL * excess * FIRST_GUESS * max(1 - age, 0)
        count = min(math.ceil(COMMONER * allowed), len(self._findings))
        if count > allowed:
            start, middle = -self._findings[count - 1][0], -self._findings[count // 2][0]
            tail = max((middle - start) / math.log(2), LEAST_TAIL)
            bar = max(
                bar,
                min(start + tail * math.log(count / allowed), self._least + min(tail, MOST_TAIL) * excess),
            )
        return max(min(bar, PLAIN), self._least)

    def state(self) -> State:
        return {"partitions": self.partitions, "first": self._first, "findings": [*map(list, self._findings)]}

    def restore(self, state: State) -> None:
        self.partitions, self._first = max(int(state["partitions"]), 1), float(state["first"])
        self._findings = [(float(strength), float(time)) for strength, time in state["findings"]]
