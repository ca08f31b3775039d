"""What the stage notes of each record, whatever the method."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import kernel
from streamens.outcome import NO_CLASS
from streamens.predict.method import SCORE
from streamens.records.receipts import Receipts


class Ledger(NamedTuple):
    """Columns of the receipts, by slot. Classes are numbered as the method numbers them."""

    values: NDArray[np.float64]
    probabilities: NDArray[np.float32]
    guesses: NDArray[np.int16]  # the prediction, the majority class and the last label
    truth: NDArray[np.int16]

    @classmethod
    def of(cls, receipts: Receipts, features: int, classes: int) -> "Ledger":
        return cls(
            receipts.column("values", np.float64, features, fill=np.nan),
            receipts.column("probabilities", np.float32, classes),
            receipts.column("guesses", np.int16, 3, fill=NO_CLASS),
            receipts.column("truth", np.int16, fill=NO_CLASS),
        )


class Guesses(NamedTuple):
    """What was said of some records, by class code."""

    probabilities: NDArray[np.float32]  # [record, class]
    classes: NDArray[np.int64]  # [record, 3], like the ledger's guesses

    @classmethod
    def none(cls, records: int, classes: int) -> "Guesses":
        return cls(np.zeros((records, classes), dtype=np.float32), np.full((records, 3), NO_CLASS))


class Taught(NamedTuple):
    """The labels of a run."""

    after: NDArray[np.int64]  # how many of the run's records are scored first
    slot: NDArray[np.int64]
    label: NDArray[np.int64]
    wait: NDArray[np.int64]


@kernel
def enter(ledger: Ledger, scored: NDArray[np.int64], taught: Taught) -> NDArray[np.int64]:
    """Note the truths, and merge records and labels into steps: three rows, of slots, labels and waits."""
    steps = np.full((3, len(scored) + len(taught.slot)), SCORE)
    record = lesson = 0
    for step in range(steps.shape[1]):
        if lesson < len(taught.slot) and taught.after[lesson] <= record:
            steps[0, step], steps[1, step] = taught.slot[lesson], taught.label[lesson]
            steps[2, step] = taught.wait[lesson]
            lesson += 1
        else:
            steps[0, step] = scored[record]
            record += 1
        ledger.truth[steps[0, step]] = NO_CLASS if steps[1, step] == SCORE else steps[1, step]
    return steps


@kernel
def read_out(
    ledger: Ledger, codes: NDArray[np.int64], slots: NDArray[np.int64], rows: NDArray[np.int64], out: Guesses
) -> None:
    """Copy what was said in `slots` to `rows` of `out`. `codes` has the code of each class."""
    for place in range(len(slots)):
        slot, row = slots[place], rows[place]
        for label in range(len(codes)):
            out.probabilities[row, codes[label]] = ledger.probabilities[slot, label]
        for kind in range(out.classes.shape[1]):
            if ledger.guesses[slot, kind] != NO_CLASS:
                out.classes[row, kind] = codes[ledger.guesses[slot, kind]]
