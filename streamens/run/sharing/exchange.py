"""Sharing in a replay: after each round of rows, every partition learns what the others have offered."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, count, islice, takewhile

import numpy as np
import pyarrow as pa

from streamens.engine import Engine
from streamens.models.examples import MOST_A_ROUND, merged
from streamens.run.sharing.lookout import Lookout
from streamens.run.sharing.outgoing import SIGHTINGS_AN_EXAMPLE, Outgoing
from streamens.run.sharing.wire import packed, unpacked
from streamens.state import checks
from streamens.state.state import State

# A round is a lag that the daemon would not have, and a cost. So it grows with the stream, up to a limit.
SHORTEST_ROUND, LONGEST_ROUND, ROWS_A_PARTITION = 32, 256, 16
ROUNDS_TO_DOUBLE = 256


class Exchange:
    def __init__(self, engines: Sequence[Engine]) -> None:
        self._engines, self._outgoing = engines, [Outgoing() for _ in engines]
        self._longest = max(LONGEST_ROUND, ROWS_A_PARTITION * len(engines))
        self._quota = max(MOST_A_ROUND // len(engines), 1)
        self.lookout = Lookout(engines[0].config, SIGHTINGS_AN_EXAMPLE * MOST_A_ROUND / self._longest)
        self._rounds = self._rows = 0  # that have ended, and of the present one

    def _length(self, number: int) -> int:
        shortest = self._longest * SHORTEST_ROUND // LONGEST_ROUND
        return min(shortest << min(number // ROUNDS_TO_DOUBLE, 8), self._longest)

    def ends(self, rows: int) -> Iterator[int]:
        """Where rounds end in the next batch."""
        ends = accumulate(map(self._length, count(self._rounds)), initial=-self._rows)
        return takewhile(lambda end: end < rows, islice(ends, 1, None))

    def add(self, rows: int, examples: Sequence[tuple[int, Sequence[pa.Table]]]) -> None:
        """Take the examples of some rows within one round, by partition."""
        for partition, own in examples:
            self._outgoing[partition].add(own, self._quota)
        self._rows = (self._rows + rows) % self._length(self._rounds)
        if rows and not self._rows:
            self._rounds += 1
            self._end_round()

    def drop_unsent(self) -> None:
        self._outgoing = [Outgoing() for _ in self._engines]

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
        return {"rounds": self._rounds, "rows": self._rows, "held": held, "lookout": self.lookout.state()}

    def restore(self, state: State) -> None:
        self._rounds = checks.count(state, "rounds")
        self._rows = checks.count(state, "rows", most=self._length(self._rounds) - 1)
        if "lookout" in state:  # format 2 had none
            self.lookout.restore(state["lookout"])
        for partition, data in state["held"].items():
            self._outgoing[int(partition)].tables = [unpacked(data.tobytes())]
