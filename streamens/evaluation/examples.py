"""The largest records that were caught, missed and wrongly blocked, as examples for a person to read."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from streamens.arrays import Ints
from streamens.evaluation.judgements import without_repeats
from streamens.evaluation.money import RESULTS, results_of
from streamens.evaluation.summary import Example
from streamens.evaluation.times import iso_time
from streamens.outcome import ACTIONS, NO_CLASS, Judged, Outcome

SHOWN = 5  # of each result
KEPT = 50  # so that others are left when a corrected label takes one away
QUOTED = "id", "decided_by", "because"
MOST_BYTES = 64 << 20  # of the results that wait for their labels. An older example has only its row


class Examples:
    """A sink. They quote people's records, so no checkpoint holds them, and an erasure starts them afresh."""

    def __init__(self, number: Callable[[int], int]) -> None:
        """`number` gives a row's place in its file."""
        self._number = number
        self._start()

    def _start(self) -> None:
        self._largest: dict[str, dict[int, Example]] = {result: {} for result in RESULTS}
        self._results: deque[tuple[int, pa.Table]] = deque()  # each with its first row
        self._bytes = 0

    def __call__(self, outcome: Outcome) -> None:
        self._remember(without_repeats(outcome).table)
        if isinstance(judged := outcome.judged, Judged) and judged.actions is not None:
            for result, chosen in results_of(judged).items():
                self._add(result, judged, np.flatnonzero(chosen), has_time=outcome.times is not None)
        if isinstance(earlier := outcome.overturned, Judged) and earlier.actions is not None:
            for result, chosen in results_of(earlier).items():
                for row in earlier.actions["row"][chosen].tolist():
                    self._largest[result].pop(int(row), None)
        if outcome.erasures:
            self._start()

    def _remember(self, table: pa.Table) -> None:
        if len(table):
            quoted = table.select([name for name in ("row", *QUOTED) if name in table.column_names])
            self._results.append((quoted["row"][0].as_py(), quoted))
            self._bytes += quoted.nbytes
        while self._bytes > MOST_BYTES and len(self._results) > 1:
            self._bytes -= self._results.popleft()[1].nbytes

    def _add(self, result: str, judged: Judged, places: Ints, has_time: bool) -> None:
        assert judged.actions is not None and judged.times is not None
        records, largest = judged.actions[places], self._largest[result]
        for at in places[np.lexsort((records["row"], -np.nan_to_num(records["amount"])))[:KEPT]].tolist():
            row, amount = int(judged.actions["row"][at]), float(judged.actions["amount"][at])
            has_score = judged.predicted[at] != NO_CLASS and judged.positive != NO_CLASS
            largest[row] = Example(
                result=result,
                row=self._number(row),
                time=iso_time(judged.times[at]) if has_time else None,
                amount=None if math.isnan(amount) else amount,
                score=round(float(judged.probabilities[at, judged.positive]), 6) if has_score else None,
                action=ACTIONS[int(judged.actions["action"][at])],
                **self._quoted(row),
            )
        ranked = sorted(largest.items(), key=lambda item: (-(item[1].amount or 0), item[0]))
        self._largest[result] = dict(ranked[:KEPT])

    def _quoted(self, row: int) -> dict[str, str | None]:
        if not (after := bisect_right(self._results, row, key=lambda each: each[0])):
            return {}
        table = self._results[after - 1][1]
        found = table.slice(int(np.searchsorted(table["row"].to_numpy(), row)), 1).to_pylist()
        return {name: each.get(name) for each in found if each["row"] == row for name in QUOTED}

    def largest(self) -> list[Example]:
        return [each for result in RESULTS for each in [*self._largest[result].values()][:SHOWN]]
