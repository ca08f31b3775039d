"""Bringing a newly assigned partition's models to the group's committed offset."""

import time

from msgspec.structs import replace

from streamens.config.schema import Config
from streamens.run import logs
from streamens.run.kafka.connection import kafka_settings
from streamens.run.kafka.incidents_topic import corrections
from streamens.run.kafka.offset_metadata import OffsetMetadata, Position, read_metadata
from streamens.run.kafka.partition import Partition
from streamens.run.kafka.range_reader import RangeReader, Sliced
from streamens.run.kafka.rebuild import Rebuild
from streamens.run.kafka.scorer import Scorer
from streamens.run.kafka.state_blocks import read_blocks
from streamens.run.kafka.state_topic import last_metadata
from streamens.run.kafka.steps import Steps
from streamens.run.kafka.topics import Topics
from streamens.run.kafka.transfer import Committed, transferred
from streamens.run.metrics.observer import Restored
from streamens_connectors.kafka.interface import NO_OFFSET, FatalError, Offset


class Recovery:
    def __init__(
        self, config: Config, topics: Topics, range_reader: RangeReader, committed: Committed, number: int
    ) -> None:
        self._committed = committed
        self._config = config
        self._settings = kafka_settings(config)
        self._topics = topics
        self._range_reader = range_reader
        self._number = number
        self._input = topics.locate("input", number)
        self._state = topics.locate("state", number)
        self._rebuild = Rebuild(config, topics, range_reader, number)
        self._skipped = 0

    def run(self, committed: Offset) -> Sliced[tuple[Partition, Restored]]:
        began = time.monotonic()
        metadata = read_metadata(committed.metadata, self._input)
        if metadata and metadata.position.offset == committed.offset and not self._recreated(metadata):
            partition = yield from self._resume(metadata)
            partition.offered = committed if partition.snapshot else None
        else:
            partition = yield from self._start_without_metadata(committed, metadata)
        if partition.snapshot is None:  # now, or its first step would need a second snapshot
            partition.scorer.engine.divide_budget(self._topics.partitions)
        if partition.snapshot is None and "incidents" in self._topics.names:
            yield from self._correct_incidents(partition)
        return partition, Restored(
            time.monotonic() - began, self._rebuild.replayed, self._rebuild.missing, self._skipped
        )

    def is_current(self, partition: Partition, committed: Offset) -> bool:
        """Whether models that are still in memory can simply go on."""
        if partition.offered != committed:
            return False
        metadata = read_metadata(committed.metadata, self._input)
        position = partition.position
        return (
            metadata is not None
            and metadata.topic_ids == self._topics.ids
            and self._is_kept("input", position.offset)
            and ("labels" not in self._topics.names or self._is_kept("labels", position.label_offset))
        )

    def _resume(self, metadata: OffsetMetadata) -> Sliced[Partition]:
        label_offset = metadata.position.label_offset if "labels" in metadata.topic_ids else None
        position = self._checked(metadata.position.offset, metadata.position.row, label_offset)
        scorer = yield from self._rebuild.run(metadata)
        partition = Partition(self._number, scorer, self._with_examples(position, metadata))
        partition.block_keys = self._rebuild.block_keys
        partition.began_with, position = metadata.began_with, partition.position
        partition.progress = metadata.progress
        is_unbroken = position == metadata.position and not self._rebuild.missing
        if is_unbroken and metadata.topic_ids == self._topics.ids:  # otherwise it needs a new snapshot
            partition.snapshot, partition.steps = metadata.snapshot, Steps.of(metadata)
            partition.unsaved = self._rebuild.replayed
        return partition

    def _start_without_metadata(
        self, committed: Offset, metadata: OffsetMetadata | None
    ) -> Sliced[Partition]:
        """A new partition; or stored models that no offset leads to, which are never dropped unasked."""
        stored = metadata or (yield from last_metadata(self._range_reader, self._state))
        offset = None if committed == NO_OFFSET else committed.offset
        if stored is None:
            return (yield from self._start_anew(self._checked(offset, 0, None)))

        recreated = self._recreated(stored)
        cause = self._why_orphaned(recreated, committed)
        if self._settings.orphaned_state == "stop":
            raise FatalError(
                f"{self._input}: {cause}, but it has been scored before. For one run, set "
                'kafka.orphaned_state to "adopt" to go on with the stored models, or to "discard" to start '
                "with new ones."
            )
        if "input" in recreated:
            offset, row = (None if metadata else offset), 0
        else:
            offset, row = (stored.position.offset if offset is None else offset), stored.position.row
        has_labels = "labels" in stored.topic_ids and "labels" not in recreated
        position = self._checked(offset, row, stored.position.label_offset if has_labels else None)
        adopt = self._settings.orphaned_state == "adopt"
        scorer = (yield from self._rebuild.run(stored)) if adopt else Scorer.new(self._config)
        event = "state_adopted" if adopt else "state_discarded"
        logs.warn(event, partition=self._number, cause=cause, offset=position.offset)
        partition = Partition(
            self._number, scorer, self._with_examples(position, stored) if adopt else position
        )
        partition.block_keys = self._rebuild.block_keys
        if not adopt:  # so that the first snapshot deletes the discarded models' blocks
            _, partition.block_keys = yield from read_blocks(self._range_reader, self._state, {})
        return partition

    def _start_anew(self, position: Position) -> Sliced[Partition]:
        sources = self._config, self._topics, self._range_reader, self._committed
        if "examples" in self._topics.names and (gift := (yield from transferred(*sources, self._number))):
            return Partition(self._number, gift[0], replace(position, example_offset=gift[1]))
        return Partition(self._number, Scorer.new(self._config), position)

    def _with_examples(self, position: Position, metadata: OffsetMetadata) -> Position:
        """No result rests on examples that are unread, so a new topic is simply read from its start."""
        is_same = self._topics.is_same("examples", metadata.topic_ids)
        return replace(position, example_offset=metadata.position.example_offset if is_same else 0)

    def _correct_incidents(self, partition: Partition) -> Sliced[None]:
        """Models that are new, or have missed messages, would never close what the last ones opened."""
        topic_partition = self._topics.locate("incidents", self._number)
        tracked = partition.scorer.status().incidents
        for event in (yield from corrections(self._range_reader, topic_partition, tracked)):
            partition.corrections.add_incident(event)

    def _recreated(self, metadata: OffsetMetadata) -> list[str]:
        stored = {key: each for key, each in metadata.topic_ids.items() if key != "examples"}
        return [key for key in self._topics.ids if key in stored and not self._topics.is_same(key, stored)]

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
        first, end = self._range_reader.bounds(self._topics.locate(topic, self._number))
        return first <= offset <= end

    def _readable(self, topic: str, offset: int | None) -> int:
        topic_partition = self._topics.locate(topic, self._number)
        first, end = self._range_reader.bounds(topic_partition)
        if offset is None or first <= offset <= end:
            return first if offset is None else offset
        if offset < first:
            cause = f"offsets {offset} to {first - 1} were deleted before they were read"
        else:
            cause = f"it ends at offset {end}, though it had been read to {offset}"
        if self._settings.lost_records == "stop":
            raise FatalError(
                f'{topic_partition}: {cause}. To go on from what is left, set kafka.lost_records = "skip".'
            )
        logs.warn("records_lost", topic=topic_partition.topic, partition=self._number, cause=cause)
        self._skipped += max(first - offset, 0)
        return min(max(offset, first), end)
