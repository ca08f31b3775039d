"""A number that only rises, but for restarts, is a counter. It is carried on across them as one rise."""

import math

import numpy as np

from streamens.arrays import Flags, Floats, Ints, Structs
from streamens.compiled.kernel import kernel
from streamens.keyed import struct

FEWEST_RISES = 96  # with no fall, before a number counts as a counter
AFTER_A_FALL = 1000  # further rises, for one that has fallen in any other way than by a restart
SHOWN = 2  # restarts that are judged as they are: until then, a fall to zero may be a fault

COUNTER = struct(last="f8", has_last="?", rises="f8", restarts="i8", carried="f8")


@kernel
def carry_on(counters: Structs, slots: Ints, is_number: Flags, values: Floats, learns: bool) -> Floats:
    """Adds to each value, in place, what its counter had reached at its restarts. A restart is missing.

    Gives the value before each one that is a counter's, and NaN for the rest.
    """
    previous = np.full(values.shape, np.nan)
    for record in range(len(values)):
        for column in range(len(is_number)):
            value, counter = values[record, column], counters[slots[record], column]
            if not is_number[column] or math.isnan(value):
                continue
            is_counter = counter.rises >= FEWEST_RISES
            has_fallen = counter.has_last and value < counter.last
            restarts = is_counter and has_fallen and 0 <= value < counter.last / 2
            if is_counter:
                previous[record, column] = counter.carried + counter.last
            is_learnt = restarts and counter.restarts >= SHOWN
            values[record, column] = np.nan if is_learnt else value + counter.carried
            if not learns:
                continue
            if restarts:
                counter.carried += counter.last
                counter.restarts += 1
            elif has_fallen:
                counter.rises = -AFTER_A_FALL
            else:
                counter.rises += counter.has_last and value > counter.last
            counter.last, counter.has_last = value, True
    return previous
