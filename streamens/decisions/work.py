"""What the prediction stage is given, and what it gathers on the way through a batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamens.arrays import Flags, Floats
from streamens.decisions.explain.facts import Contribution
from streamens.decisions.task import Predictions
from streamens.features.matrix import Features
from streamens.models.long_term.recalled import Recalled
from streamens.outcome import Drift
from streamens.stream.events import Events
from streamens.stream.operations import SELF_CONTAINED


class Work(NamedTuple):
    """Consecutive events that share a layout."""

    events: Events
    records: Features  # of the events that are records
    examples: Features  # and of the labels that bring their own
    recalled: Recalled | None = None  # if the `records` are another partition's examples

    @property
    def seconds(self) -> Floats:
        """The stream's time at each record."""
        return self.events.seconds[self.events.is_record]

    def split(self, at: int) -> tuple["Work", "Work"]:
        head = self.events.at(slice(at))
        records, examples = np.count_nonzero(head.is_record), np.count_nonzero(head.joined == SELF_CONTAINED)
        rest = self.records.at(slice(records, None)), self.examples.at(slice(examples, None))
        first = self.records.at(slice(records)), self.examples.at(slice(examples))
        return Work(head, *first), Work(self.events.at(slice(at, None)), *rest)


class Progress(NamedTuple):
    """What a batch has led to so far."""

    pieces: list[Predictions]
    drifts: list[Drift]
    requests: list[Flags]  # for each record, whether its label is wanted
    reviews: list[Flags]  # for each operation, whether its record went to review
    contributions: list[Sequence[Contribution]]  # for each record, with `predict.explain`
    examples: list[pa.Table] | None  # for other partitions, if they are wanted

    @classmethod
    def none(cls, shares: bool = False) -> "Progress":
        return cls([], [], [], [], [], [] if shares else None)
