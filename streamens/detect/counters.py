"""A counter that restarts is carried on from where it was, so that detectors see one unbroken rise."""

import math

from streamens.arrays import Flags, Floats, Ints, Structs
from streamens.kernel import kernel
from streamens.keyed import struct

FEWEST_RISES = 16  # for each restart
AFTER_A_FALL = 1000  # further rises, before a number that has fallen in any other way counts as a counter
SHOWN = 2  # restarts that are judged as they are: until then, a fall to zero may be a fault

COUNTER = struct(last="f8", has_last="?", rises="f8", restarts="i8", carried="f8")


@kernel
def carry_on(counters: Structs, slots: Ints, is_number: Flags, values: Floats, learns: bool) -> None:
    """Adds to each value, in place, what its counter had reached at its restarts."""
    for record in range(len(values)):
        for column in range(len(is_number)):
            value, counter = values[record, column], counters[slots[record], column]
            if not is_number[column] or math.isnan(value):
                continue
            has_fallen = counter.has_last and value < counter.last
            restarts = has_fallen and 0 <= value < counter.last / 2 and counter.rises >= FEWEST_RISES
            if not restarts:
                values[record, column] += counter.carried
            elif counter.restarts >= SHOWN:
                values[record, column] += counter.carried + counter.last
            if not learns:
                continue
            if restarts:
                counter.carried += counter.last
                counter.restarts += 1
                counter.rises -= FEWEST_RISES
            elif has_fallen:
                counter.rises = -AFTER_A_FALL
            else:
                counter.rises += counter.has_last and value > counter.last
            counter.last, counter.has_last = value, True
