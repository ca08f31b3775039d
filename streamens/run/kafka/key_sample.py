"""Learning how the input is partitioned, from its messages."""

from streamens.config.schema import Config
from streamens.run.kafka.codecs import decoder_for
from streamens.run.kafka.connection import kafka_settings
from streamens.run.kafka.range_reader import RangeReader
from streamens.run.kafka.topics import Topics
from streamens.run.partitions.routing import RoutingLearner
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import column
from streamens_connectors.kafka.interface import Messages

LATEST_MESSAGES = 256


class KeySample(RoutingLearner):
    def __init__(self, config: Config, partitions: int) -> None:
        super().__init__(partitions)
        self._field, self._cells = kafka_settings(config).key, Cells(config.fields)
        self._decoder = decoder_for(config)

    def read_latest(self, topics: Topics, range_reader: RangeReader) -> None:
        for partition in filter(self.wants, range(topics.partitions)):
            place = topics.locate("input", partition)
            _, end = range_reader.bounds(place)
            for messages in range_reader.read(place, max(end - LATEST_MESSAGES, 0), end):
                self.note(messages, partition)

    def note(self, messages: Messages, partition: int) -> None:
        if not (messages.offsets and self.wants(partition)):
            return
        for table, rows, _ in self._decoder.decode(messages.values, 0).batches:
            texts = self._cells.texts(column(table, self._field)).to_pylist()
            for row, text in zip(rows.tolist(), texts, strict=True):
                if text is not None:
                    self.add(text, messages.keys[row], partition)
