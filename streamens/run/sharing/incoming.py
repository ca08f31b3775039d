"""The latest messages of the examples topic, and what a partition takes from a range of them."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streamens.features.entities.sightings import count_in
from streamens.models.examples import merged
from streamens.run.sharing.outgoing import SIGHTINGS_AN_EXAMPLE
from streamens.run.sharing.wire import understood, unpacked
from streamens_connectors.kafka.interface import Messages

# However far behind a partition is, it takes only the end of its range. Recovery goes by these too.
MOST_OFFSETS = 4096
MOST_TAKEN = 20_000  # examples, or their worth in sightings
MOST_HELD = 3 * MOST_TAKEN  # so that a follower, which is a little behind, finds its range


class _Offer(NamedTuple):
    offset: int
    sender: int
    examples: pa.Table
    size: int


class Incoming:
    """One for a process, so that each message is decoded once."""

    def __init__(self, start: int) -> None:
        self.end = start
        self.unreadable = 0
        self._whole_from = start
        self._offers: list[_Offer] = []
        self._merged: tuple[tuple[int, int], pa.Table] | None = None  # the latest, by its range

    def add(self, messages: Messages) -> None:
        for offset, key, value in zip(messages.offsets, messages.keys, messages.values, strict=True):
            if key and key.isdigit():
                try:
                    if examples := understood(unpacked(value or b"")):
                        size = min(len(examples) + count_in(examples) // SIGHTINGS_AN_EXAMPLE, MOST_TAKEN)
                        self._offers.append(_Offer(offset, int(key), examples[:MOST_TAKEN], size))
                except ValueError:
                    self.unreadable += 1
        self.end = messages.end
        kept = _latest(self._offers, self.end - 3 * MOST_OFFSETS, MOST_HELD)
        if len(kept) < len(self._offers):
            self._whole_from = self._offers[-len(kept) - 1].offset + 1
            self._offers = kept

    def covers(self, start: int, end: int) -> bool:
        """Whether `between` gives all that a reader of the whole topic would get."""
        if end > self.end:
            return False
        if max(start, end - MOST_OFFSETS) >= self._whole_from:
            return True
        return sum(each.size for each in self._offers if each.offset < end) > MOST_TAKEN

    def between(self, start: int, end: int, partition: int) -> pa.Table | None:
        """What the other partitions sent, if anything."""
        before_end = self._offers[: bisect_left(self._offers, end, key=lambda offer: offer.offset)]
        offers = _latest(before_end, max(start, end - MOST_OFFSETS), MOST_TAKEN)
        if all(each.sender == partition for each in offers):
            return None
        span = offers[0].offset, offers[-1].offset
        if not self._merged or self._merged[0] != span:
            self._merged = span, merged([each.examples for each in offers])
        is_foreign = np.repeat(
            [each.sender != partition for each in offers], [len(each[2]) for each in offers]
        )
        return self._merged[1].filter(is_foreign)


def _latest(offers: list[_Offer], start: int, room: int) -> list[_Offer]:
    count = 0
    for offer in reversed(offers):
        room -= offer.size
        if offer.offset < start or room < 0:
            break
        count += 1
    return offers[len(offers) - count :]
