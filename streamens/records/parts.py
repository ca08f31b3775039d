"""Cutting a batch of events where the feature layout changes."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.records.features import Feature, Features
from streamens.records.join import Schedule


class Part(NamedTuple):
    """Consecutive events that share a layout."""

    events: slice
    records: slice  # counted among the batch's records
    features: Features  # of the records
    carried: NDArray[np.float64]  # the features of the labels that bring their own

    def share_of(self, schedule: Schedule) -> Schedule:
        start, stop = np.searchsorted(schedule.event, [self.events.start, self.events.stop]).tolist()
        lessons = schedule.lessons.between(start, stop, self.records.start)
        return Schedule(lessons, schedule.event[start:stop], schedule.by_id[start:stop])


def split(segments: list[Features], rows: NDArray[np.int64], layout: tuple[Feature, ...]) -> list[Features]:
    """The segments, cut further so that each of `rows` begins a part. `layout` was in force before them."""
    pieces, start = [Features(np.empty((0, len(layout))), layout)] if 0 in rows else [], 0
    for segment in segments:
        inside = rows[(rows > start) & (rows < start + len(segment.values))]
        pieces += [segment._replace(values=values) for values in np.split(segment.values, inside - start)]
        start += len(segment.values)
    return pieces


def cut(
    is_record: NDArray[np.bool_],
    encoded: NDArray[np.int64],
    segments: list[Features],
    layout: tuple[Feature, ...],
) -> Iterator[Part]:
    """`segments` hold the features of the events listed in `encoded`, and `layout` was in force before them.

    A label must meet the same layout however the stream is batched: that of the last row encoded before it.
    """
    if not segments or (encoded[0] > 0 and len(segments[0].layout) > len(layout)):
        segments = [Features(np.empty((0, len(layout))), layout), *segments]
    bounds = np.cumsum([0, *(len(segment.values) for segment in segments)]).tolist()
    starts = [0, *encoded[bounds[1:-1]].tolist(), len(is_record)]
    scored = 0
    for segment, rows, events in zip(segments, pairwise(bounds), pairwise(starts), strict=True):
        wanted = is_record[encoded[slice(*rows)]]
        values = segment.values if wanted.all() else segment.values[wanted]
        records = slice(scored, scored := scored + len(values))
        yield Part(slice(*events), records, Features(values, segment.layout), segment.values[~wanted])
