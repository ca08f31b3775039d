"""Cutting a batch of events where the feature layout changes."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamens.arrays import Flags
from streamens.features.matrix import Feature, Features


class Part(NamedTuple):
    """Consecutive events that share a layout."""

    events: slice
    records: slice  # counted among the batch's records
    features: Features  # of the records
    examples: Features  # of the labels that bring their own


def cut(
    is_record: Flags, is_encoded: Flags, segments: list[Features], layout: tuple[Feature, ...]
) -> list[Part]:
    """`segments` hold the features of the encoded events, and `layout` was in force before them.

    A label must meet the same layout however the stream is batched: that of the last row encoded before it.
    """
    if len(segments) == 1 and is_encoded is is_record and len(segments[0].values) == len(is_record):
        return [Part(slice(None), slice(None), segments[0], segments[0].at(slice(0)))]
    encoded = np.flatnonzero(is_encoded)
    if not segments or (encoded[0] > 0 and len(segments[0].layout) > len(layout)):
        segments = [Features(np.empty((0, len(layout))), layout), *segments]
    bounds = np.cumsum([0, *(len(segment.values) for segment in segments)]).tolist()
    starts = [0, *encoded[bounds[1:-1]].tolist(), len(is_record)]
    parts, scored = [], 0
    for segment, rows, events in zip(segments, pairwise(bounds), pairwise(starts), strict=True):
        wanted = is_record[encoded[slice(*rows)]]
        features = segment if wanted.all() else segment.at(wanted)
        records = slice(scored, scored := scored + len(features.values))
        parts.append(Part(slice(*events), records, features, segment.at(~wanted)))
    return parts
