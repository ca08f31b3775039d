"""From a batch's cells to its features: the parts of addresses, windows, derived fields, then the encoder."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from streamens.arrays import Flags, Floats
from streamens.config.schema import Config
from streamens.features.addresses import Addresses
from streamens.features.derived import Derived
from streamens.features.encoder import Encoder
from streamens.features.matrix import Feature, Features
from streamens.features.windows import Windows
from streamens.stream.clock import ClockTimes
from streamens.stream.intake import Admitted
from streamens.stream.join import Joined
from streamens.stream.parsing.classes import Classes
from streamens.stream.parsing.columns import Columns


class Part(NamedTuple):
    """Consecutive events that share a layout."""

    events: slice
    records: slice  # counted among the batch's new records
    features: Features  # of those
    examples: Features  # of the labels that bring their own


class FeatureStage:
    """With `by_labels_alone`, the encoder changes only when the caller shows it a labelled record."""

    def __init__(self, config: Config, classes: Classes, span: int, by_labels_alone: bool) -> None:
        self.windows, self.encoder = Windows(config, classes, span), Encoder(config)
        self._addresses = Addresses(config)
        self._config, self._derived, self._by_labels_alone = config, Derived(config), by_labels_alone

    def advance(self, events: Columns, admitted: Admitted, joined: Joined) -> tuple[Columns, list[Part]]:
        """The records with their computed fields, repeats too; and the features of the new ones."""
        is_record, is_new, windows = admitted.is_record, joined.is_new, {}
        events = self._addresses.added_to(events)
        is_plain = np.count_nonzero(is_new) == len(is_new)  # all are new records
        records = events if is_plain else events.where(is_record)
        if self._config.windows:
            windows = self.windows.observe(records, admitted.clock.at(is_record), is_new[is_record], joined)
            records = records.beside(windows)
        encoded = records = self._derived.added_to(records)
        is_encoded = is_new if is_plain else is_new | joined.is_example
        if not is_plain and (is_encoded != is_record).any():
            places = np.where(is_record, np.cumsum(is_record) - 1, -1)[is_encoded]
            spread = {name: np.append(values, np.nan)[places] for name, values in windows.items()}
            encoded = self._derived.added_to(events.where(is_encoded).beside(spread))
        layout, times = self.encoder.layout, None if admitted.times is None else admitted.times[is_encoded]
        if self._by_labels_alone:
            segments = [self.encoder.transform(encoded, times)]
        else:
            segments = self.encoder.observe(encoded, times)
        if is_plain and len(segments) == 1 and len(is_new):
            return records, [Part(slice(None), slice(None), segments[0], segments[0].none())]
        return records, _cut(is_new, is_encoded, segments, layout)

    def has_addresses(self, record: dict[str, Any]) -> bool:
        return self._addresses.are_in(tuple(record))

    def score(self, records: Columns, times: Floats | None, clock: ClockTimes) -> tuple[Columns, Features]:
        """Each record as if it came next. Changes nothing."""
        records = self._addresses.added_to(records)
        if self._config.windows:
            records = records.beside(self.windows.transform(records, clock))
        records = self._derived.added_to(records)
        return records, self.encoder.transform(records, times)

    def check_fields(self, given: list[str]) -> list[str]:
        """Refuse a computed field that reads an unknown one. Gives all the fields that there then are."""
        names = [*given, *self._addresses.names_for(given)]
        self.windows.check_fields(names)
        self._derived.check_fields(names, self._config.computed)
        return [*names, *self._config.computed]


def _cut(
    is_new: Flags, is_encoded: Flags, segments: list[Features], layout: tuple[Feature, ...]
) -> list[Part]:
    """`segments` hold the features of the encoded events, and `layout` was in force before them.

    A label must meet the same layout however the stream is batched: that of the last row encoded before it.
    """
    encoded = np.flatnonzero(is_encoded)
    if not segments or (len(encoded) and encoded[0] > 0 and len(segments[0].layout) > len(layout)):
        segments = [Features(np.empty((0, len(layout))), layout), *segments]
    bounds = np.cumsum([0, *(len(segment.values) for segment in segments)]).tolist()
    starts = [0, *encoded[bounds[1:-1]].tolist(), len(is_new)]
    parts, scored = [], 0
    for segment, rows, events in zip(segments, pairwise(bounds), pairwise(starts), strict=True):
        wanted = is_new[encoded[slice(*rows)]]
        features = segment if wanted.all() else segment.at(wanted)
        records = slice(scored, scored := scored + len(features.values))
        parts.append(Part(slice(*events), records, features, segment.at(~wanted)))
    return parts
