"""Bringing a newly assigned partition's models to the group's committed offset."""

import time

from streamens.config.schema import Config
from streamens.runtime.daemon import logs
from streamens.runtime.daemon.bookmark import Bookmark, Position, read_bookmark
from streamens.runtime.daemon.connection import kafka_settings
from streamens.runtime.daemon.history import History, Sliced
from streamens.runtime.daemon.partition import Partition
from streamens.runtime.daemon.rebuild import Rebuild
from streamens.runtime.daemon.scorer import Scorer
from streamens.runtime.daemon.state_topic import last_bookmark
from streamens.runtime.daemon.topics import Topics
from streamens.runtime.observer import Restored
from streamens_connectors.kafka.interface import NO_OFFSET, Offset, Refused


class Recovery:
    def __init__(self, config: Config, topics: Topics, history: History, number: int) -> None:
        self._config = config
        self._settings = kafka_settings(config)
        self._topics = topics
        self._history = history
        self._number = number
        self._input = topics.place("input", number)
        self._state = topics.place("state", number)
        self._rebuild = Rebuild(config, topics, history, number)
        self._skipped = 0

    def run(self, committed: Offset) -> Sliced[tuple[Partition, Restored]]:
        began = time.monotonic()
        bookmark = read_bookmark(committed.metadata, self._input)
        if bookmark and bookmark.position.offset == committed.offset and not self._recreated(bookmark):
            partition = yield from self._resume(bookmark)
            partition.offered = committed if partition.snapshot else None
        else:
            partition = yield from self._start_unbookmarked(committed, bookmark)
        return partition, Restored(
            time.monotonic() - began, self._rebuild.replayed, self._rebuild.missing, self._skipped
        )

    def is_current(self, partition: Partition, committed: Offset) -> bool:
        """Whether models that are still in memory can simply go on."""
        if partition.offered != committed:
            return False
        bookmark = read_bookmark(committed.metadata, self._input)
        position = partition.position
        return (
            bookmark is not None
            and bookmark.topic_ids == self._topics.ids
            and self._is_kept("input", position.offset)
            and ("labels" not in self._topics.names or self._is_kept("labels", position.label_offset))
        )

    def _resume(self, bookmark: Bookmark) -> Sliced[Partition]:
        label_offset = bookmark.position.label_offset if "labels" in bookmark.topic_ids else None
        position = self._checked(bookmark.position.offset, bookmark.position.row, label_offset)
        scorer = yield from self._rebuild.run(bookmark)
        partition = Partition(self._number, scorer, position)
        is_unbroken = position == bookmark.position and not self._rebuild.missing
        if is_unbroken and bookmark.topic_ids == self._topics.ids:  # otherwise it needs a new snapshot
            partition.snapshot, partition.label_steps = bookmark.snapshot, list(bookmark.label_steps)
            partition.unsaved = self._rebuild.replayed
        return partition

    def _start_unbookmarked(self, committed: Offset, bookmark: Bookmark | None) -> Sliced[Partition]:
        """A new partition; or stored models that no offset leads to, which are never dropped unasked."""
        stored = bookmark or (yield from last_bookmark(self._history, self._state))
        offset = None if committed == NO_OFFSET else committed.offset
        if stored is None:
            return Partition(self._number, Scorer.new(self._config), self._checked(offset, 0, None))

        recreated = self._recreated(stored)
        cause = self._why_orphaned(recreated, committed)
        if self._settings.orphaned_state == "stop":
            raise Refused(
                f"{self._input}: {cause}, but it has been scored before. For one run, set "
                'kafka.orphaned_state to "adopt" to go on with the stored models, or to "discard" to start '
                "with new ones."
            )
        if "input" in recreated:
            offset, row = (None if bookmark else offset), 0
        else:
            offset, row = (stored.position.offset if offset is None else offset), stored.position.row
        has_labels = "labels" in stored.topic_ids and "labels" not in recreated
        position = self._checked(offset, row, stored.position.label_offset if has_labels else None)
        adopt = self._settings.orphaned_state == "adopt"
        scorer = (yield from self._rebuild.run(stored)) if adopt else Scorer.new(self._config)
        event = "state_adopted" if adopt else "state_discarded"
        logs.warn(event, partition=self._number, cause=cause, offset=position.offset)
        return Partition(self._number, scorer, position)

    def _recreated(self, bookmark: Bookmark) -> list[str]:
        return [key for key, now in self._topics.ids.items() if bookmark.topic_ids.get(key, now) != now]

    def _why_orphaned(self, recreated: list[str], committed: Offset) -> str:
        if recreated:
            return f"the topic {self._topics.names[recreated[0]]} was recreated or replaced"
        if committed == NO_OFFSET:
            return f"the group {self._settings.group_id} has no offset (it expired, or the group is new)"
        return f"the offset of the group {self._settings.group_id} was reset to {committed.offset}"

    def _checked(self, offset: int | None, row: int, label_offset: int | None) -> Position:
        """A position that Kafka can be read from. None stands for a topic's beginning."""
        has_labels = "labels" in self._topics.names
        label_offset = self._readable("labels", label_offset) if has_labels else 0
        return Position(self._readable("input", offset), row, label_offset)

    def _is_kept(self, topic: str, offset: int) -> bool:
        first, end = self._history.bounds(self._topics.place(topic, self._number))
        return first <= offset <= end

    def _readable(self, topic: str, offset: int | None) -> int:
        place = self._topics.place(topic, self._number)
        first, end = self._history.bounds(place)
        if offset is None or first <= offset <= end:
            return first if offset is None else offset
        if offset < first:
            cause = f"offsets {offset} to {first - 1} were deleted before they were read"
        else:
            cause = f"it ends at offset {end}, though it had been read to {offset}"
        if self._settings.lost_records == "stop":
            raise Refused(f'{place}: {cause}. To go on from what is left, set kafka.lost_records = "skip".')
        logs.warn("records_lost", topic=place.topic, partition=self._number, cause=cause)
        self._skipped += max(first - offset, 0)
        return min(max(offset, first), end)
