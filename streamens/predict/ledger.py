"""What the classifying stage notes of each record, whatever the method."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.kernel import kernel
from streamens.outcome import NO_CLASS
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
