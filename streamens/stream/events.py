"""Events as the join sees them."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats, Ints

UNJOINED = -2  # in place of a serial


class Events(NamedTuple):
    """Every array has one entry an event."""

    is_record: Flags
    seconds: Floats  # the clock's elapsed time at a record, or NaN
    labels: Floats  # a class's code or a number, or NaN. For anomaly feedback, 1 confirms and 0 dismisses
    # The serial of the record that the label was matched to by id, or SELF_CONTAINED, or UNJOINED.
    # A record whose label came ahead of it has its own serial here.
    joined: Ints

    def at(self, events: slice) -> "Events":
        return Events(self.is_record[events], self.seconds[events], self.labels[events], self.joined[events])


NO_EVENTS = Events(np.empty(0, np.bool_), np.empty(0), np.empty(0), np.empty(0, np.int64))
