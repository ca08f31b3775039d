"""What the join knows, in the form that its compiled loop takes."""

from typing import NamedTuple

from streamens.arrays import Flags, Floats, Ints, Structs
from streamens.keyed import struct
from streamens.stream.ledger import Ring
from streamens.stream.operations import COUNTED, JUDGED, TAUGHT

OUTCOMES = (
    "learnt", "unreported", "corrected", "withdrawn", "withheld",
    "early", "carried", "repeated", "unmatched", "dropped", "expired",
)  # fmt: skip
LEARNT, UNREPORTED, CORRECTED, RETRACTED, WITHHELD, EARLY, CARRIED, AGAIN, UNMATCHED, DROPPED, EXPIRED = (
    range(11)
)
# Why the loop has stopped. The join sees to it, and goes on.
DONE, OPERATIONS_FULL, LEDGER_FULL, PARKED_FULL, NEGATIVE_UNNAMED = range(5)
MOST_AT_ONCE = 4  # operations that one event can give
KEPT = 0.8  # of the waiting records, and of those to come, each time that a full ledger is thinned
EVERY_EFFECT = COUNTED | TAUGHT | JUDGED

SETTINGS = struct(
    has_time="?",
    has_ids="?",
    has_truth="?",  # the figures go by another field than the label
    reads_silence="?",
    samples="?",  # whether a full ledger is thinned, when its oldest record is still needed
    is_delay_timed="?",
    delay="f8",
    horizon="f8",  # the age at which a record is forgotten
    fraction="f8",
    seed="i8",
    most="i8",  # entries in the ledger
    most_parked="i8",
    positive="f8",  # its code, or NaN
)
GAUGES = struct(
    records="i8",
    repeats="i8",
    admitted="i8",  # to the ledger
    thinnings="i8",
    parked="i8",
    clock="f8",
    negative="f8",  # the code of the class that silence stands for, or NaN
    synonym="f8",  # and of the one that labels have since called it, or NaN
    is_named="?",  # whether any label has given a class other than the positive
    # The numbers of the first entries whose own label may be held, that are not ripe, and are not mature.
    held="i8",
    unripe="i8",
    young="i8",
    # Within a batch.
    event="i8",
    cause="i8",  # the event that operations are put down to
    count="i8",  # of operations
    is_done="?",
)


class Events(NamedTuple):
    """Every array has one entry an event."""

    is_record: Flags
    ids: Ints  # hashes
    seconds: Floats  # the clock's elapsed time, or NaN
    leads: Floats  # how far past that the latest record seems to be
    labels: Floats  # a class's code, a number, WITHDRAWN or NaN. As feedback, 1 confirms and 0 dismisses
    truth: Floats  # what a record is judged against
    is_complete: Flags  # whether a label could be learnt without its record


class Book(NamedTuple):
    """All that the join knows. The first three have one element."""

    settings: Structs
    gauges: Structs
    delays: Structs
    outcomes: Ints
    waiting: Ring
    parked: Ring  # labels that have found no record
