"""From offset metadata to the models as they stood there: load the snapshot, and do again all done since."""

from collections.abc import Iterator

from streamens.config.schema import Config
from streamens.errors import CheckpointError
from streamens.run import logs
from streamens.run.kafka.offset_metadata import OffsetMetadata
from streamens.run.kafka.range_reader import RangeReader, Sliced
from streamens.run.kafka.scorer import Scorer
from streamens.run.kafka.state_blocks import read_blocks
from streamens.run.kafka.state_topic import read_snapshot
from streamens.run.kafka.steps import Steps
from streamens.run.kafka.topics import Topics
from streamens.run.sharing.incoming import MOST_OFFSETS, Incoming
from streamens.state.envelope import open_envelope
from streamens_connectors.kafka.interface import Messages, no_messages

HOW_TO_START_AGAIN = (
    "To start with new models instead, stop the workers, reset the group's offsets to where they are "
    "(kafka-consumer-groups.sh --reset-offsets --to-current), and run once with "
    'kafka.orphaned_state = "discard".'
)


class Rebuild:
    """Sends nothing: the results of what it scores were committed before."""

    def __init__(self, config: Config, topics: Topics, range_reader: RangeReader, number: int) -> None:
        self._topics = topics
        self._range_reader = range_reader
        self._number = number
        self._config = config
        self.replayed = 0
        self.missing = 0
        self.block_keys: frozenset[bytes] = frozenset()  # that the state topic was found to hold

    def run(self, metadata: OffsetMetadata) -> Sliced[Scorer]:
        scorer = yield from self.load(metadata)
        since, until = metadata.snapshot.position, metadata.position
        ends = [*Steps.of(metadata).ends(), (until.offset, until.label_offset, until.example_offset)]
        labels = yield from self._read("labels", metadata, since.label_offset, until.label_offset)
        first_taken = next((end for *_, end in ends if end > since.example_offset), 0)
        incoming = Incoming(taken := max(since.example_offset, first_taken - MOST_OFFSETS))
        examples = yield from self._read("examples", metadata, taken, until.example_offset)
        row = metadata.snapshot.position.row
        reading = self._read_input(metadata)
        unscored = no_messages(metadata.snapshot.position.offset)
        for offset, label_offset, example_offset in ends:
            while True:
                due, unscored = unscored.split(offset)
                if due.offsets:
                    scorer.score(due, row)
                    row += len(due.offsets)
                yield
                if unscored.end >= offset:
                    break
                unscored = next(reading, no_messages(metadata.position.offset))
            due, labels = labels.split(label_offset)
            if due.offsets:
                scorer.learn(due)
                self.replayed += len(due.offsets)
            if example_offset > taken:
                due, examples = examples.split(example_offset)
                incoming.add(due)
                if shared := incoming.between(taken, example_offset, self._number):
                    scorer.engine.learn_shared(shared)
                    self.replayed += len(shared)
                taken = example_offset
        next(reading, None)  # lets it release the partition

        self.replayed += row - metadata.snapshot.position.row
        # A step that met an unknown schema is never replayed, so these schemas have been deleted since.
        self.missing += metadata.position.row - row + scorer.unknown_schemas
        if self.missing:
            cause = "these messages or their schemas were deleted, so the models have not learnt from them"
            logs.warn("replay_incomplete", partition=self._number, missing=self.missing, cause=cause)
        return scorer

    def load(self, metadata: OffsetMetadata) -> Sliced[Scorer]:
        """The snapshot alone."""
        scorer, topic_partition = Scorer(self._config), self._topics.locate("state", self._number)
        try:
            if not self._is_same_topic("state", metadata):
                raise CheckpointError(f"{topic_partition}: the topic is new, so the snapshot is gone")
            blob = yield from read_snapshot(self._range_reader, topic_partition, metadata.snapshot)
            checkpoint = open_envelope(blob, str(topic_partition))
            if sizes := checkpoint.block_sizes:
                blocks, self.block_keys = yield from read_blocks(self._range_reader, topic_partition, sizes)
                checkpoint.fill(blocks)
            scorer.restore(checkpoint, str(topic_partition))
        except CheckpointError as error:
            raise CheckpointError(f"{str(error).rstrip('.')}. {HOW_TO_START_AGAIN}") from None
        return scorer

    def _read(self, key: str, metadata: OffsetMetadata, start: int, end: int) -> Sliced[Messages]:
        messages = no_messages(start)
        if not self._is_same_topic(key, metadata):
            self.missing += end - start
        elif start < end:
            topic_partition = self._topics.locate(key, self._number)
            self.missing += max(min(self._range_reader.bounds(topic_partition)[0], end) - start, 0)
            for more in self._range_reader.read(topic_partition, start, end):
                messages = messages.followed_by(more)
                yield
        return messages

    def _read_input(self, metadata: OffsetMetadata) -> Iterator[Messages]:
        if self._is_same_topic("input", metadata):
            topic_partition = self._topics.locate("input", self._number)
            end = min(metadata.position.offset, self._range_reader.bounds(topic_partition)[1])
            yield from self._range_reader.read(topic_partition, metadata.snapshot.position.offset, end)

    def _is_same_topic(self, key: str, metadata: OffsetMetadata) -> bool:
        return self._topics.is_same(key, metadata.topic_ids)
