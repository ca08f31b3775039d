"""The one form that work takes after the join: a list of operations, in the order of the events."""

from typing import TypeAlias

import numpy as np

from streamens.arrays import Flags, Floats, Ints, Structs

# A record is scored; a model learns a label; or something is noted that no model learns.
SCORE, LEARN, NOTE = range(3)

# An operation's effects. A label can reach the features, the models and the figures at different moments.
COUNTED = 1  # in windows and entity history
TAUGHT = 2  # to the models. On a NOTE, they are to forget the record's label
JUDGED = 4  # in the figures. A record that is scored may bring its truth along
WAITS = 8  # the record that is scored may be asked for again
REPEATED = 16  # a record has come again, and gets the answer that it got before
OWN = 32  # the label came inside its record, or the record that is scored has one
ASSUMED = 64  # nobody sent the label: the record's silence stands for it

SELF_CONTAINED = -1  # in place of a serial: the label brought its own features
NO_SLOT = -1  # the record has no pending prediction, and leaves none

OPERATION = np.dtype(
    [
        # From the join.
        ("serial", "i8"),  # which record it is about: the stream's records count from 0
        ("scored", "i8"),  # how many records were scored before it
        ("time", "f8"),  # the stream's clock at that record, or its serial if there is no time field
        ("label", "f8"),  # a class's code or a number; NaN if there is none, or it is withdrawn
        ("replaced", "f8"),  # the label that it takes the place of, or NaN
        ("event", "i4"),  # which of the batch's events led to it
        ("kind", "i1"),
        ("effects", "u1"),
        # From the pending records.
        ("row", "i4"),  # where the record's features are
        ("slot", "i4"),  # where what was predicted for it is kept
        ("wait", "i4"),  # for a label with a slot: how many records were scored since its own
        # From the history.
        ("fresh", "i4"),  # if not 0, the model trains after this label, and so many labels are new
        ("learnt", "i8"),  # how many labels have been learnt, with this one
        # From the targets.
        ("target", "f8"),  # the label as models learn it
        ("replaced_target", "f8"),
    ],
    align=True,
)

Operations: TypeAlias = Structs

_BLANK = np.zeros(1, OPERATION)
_BLANK[["slot", "label", "replaced", "target", "replaced_target"]] = NO_SLOT, *[np.nan] * 4


def scoring(records: int, serial: int = 0) -> Operations:
    """Operations that score so many rows and leave nothing behind. `serial` is the next record's."""
    operations = _BLANK.repeat(records)
    operations["row"] = rows = np.arange(records)
    operations["serial"] = serial + rows
    return operations


def learning(labels: Floats, scored: int) -> Operations:
    """Operations that learn a row for each label, after so many records."""
    operations = scoring(len(labels))
    operations[["kind", "effects", "serial", "scored"]] = LEARN, COUNTED | TAUGHT, SELF_CONTAINED, scored
    operations["label"] = operations["target"] = labels
    return operations


def having(operations: Operations, effect: int) -> Flags:
    return np.asarray(operations["effects"] & effect != 0)


def taken(operations: Operations, chosen: Flags | Ints) -> Operations:
    """`operations[chosen]`, which numpy copies field by field, several times more slowly."""
    return operations.compress(chosen) if chosen.dtype == np.bool_ else operations.take(chosen)


def of_events(operations: Operations, events: slice) -> Operations:
    """Those that a run of the batch's events led to."""
    if events == slice(None):
        return operations
    return operations[slice(*np.searchsorted(operations["event"], [events.start, events.stop]))]
