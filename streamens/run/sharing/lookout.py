"""The sightings of a partitioned replay. They cannot wait for a round to end: a burst is over by then."""

from collections import OrderedDict
from functools import cache, partial

import numpy as np
import pyarrow as pa

from streamens.arrays import Flags, Ints
from streamens.config.schema import Config
from streamens.features.addresses import Addresses
from streamens.features.entities.sightings import Sightings, hashes_in
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.hashing import NOTHING
from streamens.stream.intake import Intake
from streamens.stream.parsing.columns import TableColumns
from streamens.stream.sampling import uniforms

MOST_IDS = 2**16  # the latest, among which a repeat is known


class Lookout:
    """Reads the whole stream, just ahead of the partitions. It tells them of `share` of the records."""

    def __init__(self, config: Config, share: float) -> None:
        self._config, self._share = config, share
        self._intake, self._addresses = Intake(config), Addresses(config)
        self._ids: OrderedDict[int, None] = OrderedDict()

    def read(self, events: pa.Table, rows: Ints, is_routed: Flags) -> Sightings:
        """Each one's place is its own, among the events."""
        intake, places = self._intake, np.flatnonzero(is_routed)
        screened = intake.screen(TableColumns(events.take(places), intake.cells), places)
        admitted = intake.admit(screened)
        is_seen = admitted.is_record & (uniforms(rows[screened.rows], self._config.seed) < self._share)
        if self._config.id is not None:
            is_seen[admitted.is_record] &= self._are_new(admitted.ids[admitted.is_record])
        times = admitted.clock.now + admitted.clock.lead
        if admitted.times is not None:
            is_seen &= ~np.isnan(times)
            times = np.fmin(times, admitted.times)
        records = self._addresses.added_to(screened.columns.where(is_seen))
        return Sightings(times[is_seen], cache(partial(hashes_in, records)), screened.rows[is_seen])

    def _are_new(self, ids: Ints) -> Flags:
        are_new = np.empty(len(ids), np.bool_)
        for at, id in enumerate(ids.tolist()):
            are_new[at] = id == NOTHING or id not in self._ids
            self._ids[id] = None
            if len(self._ids) > MOST_IDS:
                self._ids.popitem(last=False)
        return are_new

    def state(self) -> State:
        intake = self._intake
        ids = np.array([*self._ids], np.int64)
        return {"times": intake.times.state(), "clock": intake.clock.state(), "ids": ids}

    def restore(self, state: State) -> None:
        self._intake.times.restore(state["times"])
        self._intake.clock.restore(state["clock"])
        self._ids = OrderedDict.fromkeys(checks.array(state, "ids", np.int64, None).tolist())


def of_others(sightings: Sightings, is_own: Flags, span: slice) -> Sightings:
    """For a partition that is about to take its own events of the span."""
    start, stop, _ = span.indices(len(is_own))
    places = sightings.places
    others = sightings.at((start <= places) & (places < stop) & ~is_own[places])
    return others._replace(places=np.cumsum(is_own[span], dtype=np.int64)[others.places - start])
