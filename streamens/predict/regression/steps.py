"""What a regression method is given."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.predict.members.kind import Floats, Ints
from streamens.predict.method import SCORE, touched


class NumberSteps(NamedTuple):
    """As `Steps`, for a number. A label has been learnt before any record is scored."""

    slot: Ints
    target: Floats  # the number to learn, or NaN to score the record
    wait: Ints
    values: Floats  # [slot, feature]
    estimates: Floats  # [slot]: to be filled in for each record scored. It starts as the labels' mean
    is_category: NDArray[np.bool_]

    @property
    def scored(self) -> Ints:
        return self.slot[np.isnan(self.target)]

    def records(self) -> tuple[Ints, Ints]:
        """The slots of the records that the steps touch, and each step's place among them."""
        return touched(self.slot, np.where(np.isnan(self.target), SCORE, 0))
