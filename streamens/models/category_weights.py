"""Where a linear model keeps the weights of a category field."""

import numpy as np

from streamens.arrays import Flags
from streamens.features.matrix import MAX_CATEGORIES
from streamens.state.state import State

OF_CATEGORY = MAX_CATEGORIES + 2  # rows: for a missing value, for each code, and for all later values


def mark_folded(state: State) -> State:
    """A migration. Codes used to be folded into 256 rows, which takes the schema to undo."""
    return state | {"folded_into": 256}


def unfolded(state: State, is_category: Flags, of_number: int) -> State:
    """Its arrays, in which a code that shared a row has a copy of it. The first row is the bias."""
    if not (folded := state.get("folded_into")):
        return state
    rows, start = [0], 1
    for has_codes in is_category.tolist():
        own = [code % folded for code in range(-1, OF_CATEGORY - 1)] if has_codes else range(of_number)
        rows += [start + row for row in own]
        start += folded if has_codes else of_number
    return {key: array[rows] for key, array in state.items() if isinstance(array, np.ndarray)}
