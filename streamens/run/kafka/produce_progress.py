"""Lets `produce` be run again after a failure without repeating a row.

A run notes where each partition ended when it began, as the offsets of a group of its own, and clears them
when it is done. A run that finds them leaves out whatever the topic has gained since. The topic is asked,
and no count is kept, because a run that dies cannot know which of its last messages were written.
"""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from contextlib import closing

import numpy as np

from streamens.arrays import Flags, Ints
from streamens.config.kafka import KafkaSettings
from streamens.run.kafka.connection import connection_for, first_contact
from streamens.run.kafka.range_reader import RangeReader
from streamens_connectors.kafka import open_client
from streamens_connectors.kafka.interface import NO_OFFSET, FatalError, TopicPartition

log = logging.getLogger("streamens")


class Written:
    """Messages that a topic already has. Each stands for one row, so rows that are alike all arrive."""

    def __init__(self, hashes: Iterable[Ints] = ()) -> None:
        self._hashes, self._counts = np.unique(
            np.concatenate([np.empty(0, np.int64), *hashes]), return_counts=True
        )

    def take(self, keys: Sequence[bytes | None], values: Sequence[bytes]) -> Flags:
        """Which of these are among them."""
        found = np.zeros(len(values), np.bool_)
        if len(self._hashes):
            hashes = _hashed(keys, values)
            places = np.searchsorted(self._hashes, hashes).clip(max=len(self._hashes) - 1)
            for at in np.flatnonzero(self._hashes[places] == hashes).tolist():
                found[at] = self._counts[places[at]] > 0
                self._counts[places[at]] -= 1
        return found


class Progress:
    """`names` tell one run from another that feeds the same topic."""

    def __init__(self, settings: KafkaSettings, names: Sequence[str]) -> None:
        digest = hashlib.sha256(repr([*names]).encode()).hexdigest()[:12]
        self._settings, self._group = settings, f"{settings.group_id}.produce-{digest}"
        self._noted: list[TopicPartition] = []
        self._is_allowed = True

    def begin(self, topic: str, partitions: int) -> Written:
        places = [TopicPartition(topic, number) for number in range(partitions)]
        try:
            return self._begin(places) if self._is_allowed else Written()
        except FatalError as error:  # a user who may only write can still send
            self._is_allowed = False
            log.warning("If this run fails, the next will repeat its rows, because %s", error)
            return Written()

    def finish(self) -> None:
        if self._noted:
            with first_contact(self._settings) as admin:
                admin.set_offsets(self._group, dict.fromkeys(self._noted, NO_OFFSET.offset))
            self._noted = []

    def _begin(self, places: list[TopicPartition]) -> Written:
        connection = connection_for(self._settings)
        with first_contact(self._settings) as admin:
            began, ends = admin.offsets(self._group, places), admin.ends(places)
            admin.set_offsets(self._group, ends | began)
        self._noted += places
        if not began:
            return Written()
        with closing(open_client(self._settings.client, connection).reader()) as reader:
            ranges = RangeReader(reader, 2 * connection.timeout)
            return Written(
                _hashed(messages.keys, messages.values)
                for place, start in began.items()
                for messages in ranges.read(place, start, ends[place])
            )


def _hashed(keys: Sequence[bytes | None], values: Sequence[bytes | None]) -> Ints:
    return np.fromiter(map(hash, zip(keys, values, strict=True)), np.int64, len(values))
