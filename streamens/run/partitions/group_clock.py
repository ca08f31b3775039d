"""The clock of a whole partitioned stream, which moves a partition's on while that has no records."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from streamens.alerting.grouping import Told
from streamens.alerting.tracker import Incidents
from streamens.arrays import Flags, Ints
from streamens.config.schema import Config
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.intake import Intake
from streamens.stream.parsing.columns import TableColumns

FIRST_ROUND, LONGEST_ROUND = 64, 8192  # rows; rounds double in between


class GroupClock:
    """A batch is cut only where a partition is silent for long enough to matter.

    How long that is gets settled for a fixed round of rows, so that batches make no difference.
    """

    def __init__(self, config: Config, partitions: Sequence[Incidents]) -> None:
        self._intake, self._partitions, self._rows = Intake(config), partitions, 0
        # By partition: the group's clock at its latest record, and when its own was last moved.
        self._heard, self._moved = np.full((2, len(partitions)), np.nan)
        self._shortest = np.zeros(len(partitions))  # of the silences that matter
        self._times, self._places = np.empty(0), np.empty(0, np.int64)  # of the records in hand

    def ends(self, rows: int) -> list[int]:
        """Where rounds end in the next batch."""
        ends = [_next_round(self._rows)]
        while ends[-1] < self._rows + rows:
            ends.append(_next_round(ends[-1]))
        return [end - self._rows for end in ends[:-1]]

    def read(self, events: pa.Table, is_routed: Flags) -> None:
        """Take some rows within one round."""
        if not self._rows or _next_round(self._rows - 1) == self._rows:
            strides = np.array([each.waiting().stride for each in self._partitions])
            self._shortest = np.where(np.isinf(strides) & np.isnan(self._heard), 0, strides)
        self._rows += len(events)
        places = np.flatnonzero(is_routed)
        screened = self._intake.screen(TableColumns(events.take(places), self._intake.cells), places)
        admitted = self._intake.admit(screened)
        has_time = admitted.is_record & ~np.isnan(admitted.clock.elapsed)
        self._times, self._places = admitted.clock.elapsed[has_time], screened.rows[has_time]

    def silences(self, partition: int, chosen: Ints, rows: Ints) -> Iterator[tuple[int, Iterator[Told]]]:
        """The place where each begins, and its events. Draw those once the rows before it are taken."""
        times, own = self._times, np.flatnonzero(chosen[self._places] == partition)
        if not len(times):
            return
        starts, ends = np.append(0, own + 1), np.append(own, len(times))
        heard = np.append(self._heard[partition], times[own])
        is_long = (ends > starts) & (times[ends - 1] - heard > self._shortest[partition])
        for at in np.flatnonzero(is_long).tolist():
            if at:
                self._moved[partition] = heard[at]
            first = int(np.searchsorted(times - heard[at], self._shortest[partition], "right"))
            silence = slice(max(first, starts[at]), ends[at])
            yield self._places.item(starts[at]), self._pass_time(partition, silence, rows)
        self._heard[partition] = heard[-1]
        if len(own) and not is_long[-1]:
            self._moved[partition] = heard[-1]

    def _pass_time(self, partition: int, silence: slice, rows: Ints) -> Iterator[Told]:
        incidents, times, places = self._partitions[partition], self._times[silence], self._places[silence]
        while len(times):
            (now, soonest, stride), passed = incidents.waiting(), times - self._moved[partition]
            if (at := int(np.searchsorted(passed, max(min(soonest - now, stride), 0), "right"))) == len(
                times
            ):
                return
            self._moved[partition] = times[at]
            yield incidents.pass_time(now + passed.item(at), passed.item(at), rows.item(places[at]))
            times, places = times[at + 1 :], places[at + 1 :]

    def state(self) -> State:
        return {
            "rows": self._rows,
            "times": self._intake.times.state(),
            "clock": self._intake.clock.state(),
            "partitions": np.stack([self._heard, self._moved, self._shortest]),
        }

    def restore(self, state: State) -> None:
        self._rows = checks.count(state, "rows")
        self._intake.times.restore(state["times"])
        self._intake.clock.restore(state["clock"])
        stored = checks.array(state, "partitions", np.float64, 3, len(self._partitions))
        self._heard, self._moved, self._shortest = stored.copy()


def _next_round(rows: int) -> int:
    """Where the round ends that the next row is in."""
    length = min(max(1 << rows.bit_length(), FIRST_ROUND), LONGEST_ROUND)
    return (rows // length + 1) * length
