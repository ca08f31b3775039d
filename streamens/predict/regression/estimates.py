"""What is said of records in a regression."""

from typing import NamedTuple

import numpy as np

from streamens.predict.members.kind import Floats, Ints
from streamens.records.receipts import Receipts


class Estimates(NamedTuple):
    """An entry for each record, or each slot of the receipts. It is NaN in warm-up."""

    predicted: Floats
    lower: Floats
    upper: Floats
    mean: Floats
    last_value: Floats

    @classmethod
    def none(cls, records: int) -> "Estimates":
        return cls(*np.full((len(cls._fields), records), np.nan))

    @classmethod
    def kept_in(cls, receipts: Receipts) -> "Estimates":
        return cls(*(receipts.column(name, np.float64, fill=np.nan) for name in cls._fields))

    def copy_to(self, other: "Estimates", places: Ints | slice, slots: Ints) -> None:
        for source, destination in zip(self, other, strict=True):
            destination[places] = source[slots]
