"""Sharing in a replay: after each round of rows, every partition learns what the others have offered."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from streamens.engine import Engine
from streamens.models.examples import MOST_A_ROUND, merged
from streamens.run.sharing.outgoing import Outgoing
from streamens.run.sharing.wire import packed, unpacked
from streamens.state import checks
from streamens.state.state import State

SHORTEST_ROUND, ROWS_A_PARTITION = 256, 16


class Exchange:
    def __init__(self, engines: Sequence[Engine]) -> None:
        self._engines, self._outgoing = engines, [Outgoing() for _ in engines]
        self._round = max(SHORTEST_ROUND, ROWS_A_PARTITION * len(engines))
        self._quota = max(MOST_A_ROUND // len(engines), 1)
        self._rows = 0

    def ends(self, rows: int) -> range:
        """Where rounds end in the next batch."""
        return range(self._round - self._rows, rows, self._round)

    def add(self, rows: int, examples: dict[int, Sequence[pa.Table]]) -> None:
        """Take the examples of some rows within one round, by partition."""
        for partition, own in examples.items():
            self._outgoing[partition].add(own, self._quota)
        self._rows = (self._rows + rows) % self._round
        if rows and not self._rows:
            self._end_round()

    def _end_round(self) -> None:
        offers = {at: taken for at, each in enumerate(self._outgoing) if (taken := each.take(self._quota))}
        if offers:
            examples = merged([*offers.values()])
            senders = np.repeat([*offers], [*map(len, offers.values())])
            for partition, engine in enumerate(self._engines):
                engine.learn_shared(examples.filter(senders != partition))

    def state(self) -> State:
        held = {
            str(partition): np.frombuffer(packed(merged(each.tables)), np.uint8)
            for partition, each in enumerate(self._outgoing)
            if each.tables
        }
        return {"rows": self._rows, "held": held}

    def restore(self, state: State) -> None:
        self._rows = checks.count(state, "rows", most=self._round - 1)
        for partition, data in state["held"].items():
            self._outgoing[int(partition)].tables = [unpacked(data.tobytes())]
