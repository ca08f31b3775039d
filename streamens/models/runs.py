"""A run of operations as the experts' kernels take it."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Ints
from streamens.compiled.kernel import kernel
from streamens.stream.operations import SCORE, Operations

NO_LABEL = -1  # the step scores its record


class Run(NamedTuple):
    """Each record is listed once, so that a label which follows its record reuses the work done on it."""

    rows: Ints  # of the feature matrix: the records scored, and then those that are only learnt
    records: Ints  # [step]: a place in `rows`
    labels: Ints  # [step]: the class to learn, or NO_LABEL


@kernel
def run_of(operations: Operations) -> Run:
    """The rows of the scored records follow each other, so a label finds its own with no search."""
    steps = len(operations)
    rows, records, labels = np.empty(steps, np.int64), np.empty(steps, np.int64), np.empty(steps, np.int64)
    scored = 0
    for step in range(steps):
        if operations[step]["kind"] == SCORE:
            rows[scored], records[step], labels[step] = operations[step]["row"], scored, NO_LABEL
            scored += 1
    count = scored
    for step in range(steps):
        if operations[step]["kind"] != SCORE:
            row = operations[step]["row"]
            if scored and 0 <= row - rows[0] < scored:
                records[step] = row - rows[0]
            else:
                records[step], rows[count] = count, row
                count += 1
            labels[step] = operations[step]["target"]
    return Run(rows[:count], records, labels)
