"""Stops a worker whose topic spreads one series, or one key of a window, over several partitions."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from streamens.anomaly.labels import key_fields
from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.run.kafka.codecs import decoder_for
from streamens.run.kafka.range_reader import RangeReader
from streamens.run.kafka.topics import Topics
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import column
from streamens_connectors.kafka.interface import Messages

SAMPLE = 1000  # messages in a look at the keys, and offsets of each partition in a search
BETWEEN_SAMPLES = 100_000  # messages; a producer may be changed at any time
MOST_REMEMBERED = 20_000  # values
MOST_PARTITIONS = 8  # that are searched


class Value(NamedTuple):
    """Something that one partition must see whole."""

    setting: str
    fields: tuple[str, ...]
    cells: tuple[str, ...]


class Keying:
    """A value that comes with no key, or under two, raises a doubt. Its producer may yet be choosing the
    partitions itself, so only a search of the topic settles that."""

    def __init__(self, config: Config) -> None:
        self._config, self._cells, self._decoder = config, Cells(config.fields), decoder_for(config)
        self._has_series = config.incidents.enabled and bool(config.anomaly.key_fields)
        self._keys: dict[Value, bytes | None] = {}
        self._seen = 0
        self._doubts, self._search_at = 0, 1  # searches grow rarer while they find nothing

    def look_at(self, messages: Messages) -> None:
        if not (self._has_series or self._config.windows):
            return
        if self._seen >= BETWEEN_SAMPLES:
            self._seen = 0
        count, self._seen = max(SAMPLE - self._seen, 0), self._seen + len(messages.values)
        if len(self._keys) >= MOST_REMEMBERED:
            self._keys.clear()
        for index, value in self._values(messages.values[:count]):
            key = messages.keys[index]
            self._doubts += key is None or self._keys.setdefault(value, key) != key

    def settle(self, topics: Topics, range_reader: RangeReader, number: int) -> None:
        """Raises ConfigError if a value is split. A key that moved once may only show a topic that grew."""
        if self._doubts < self._search_at:
            return
        # The timestamps of each value's messages, by partition.
        found: dict[Value, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        keys: dict[Value, set[bytes | None]] = defaultdict(set)
        for step in range(min(topics.partitions, MOST_PARTITIONS)):
            place = topics.locate("input", (number + step) % topics.partitions)
            _, end = range_reader.bounds(place)
            for messages in range_reader.read(place, end - SAMPLE, end):
                self._decoder.fetch_schemas(messages.values)
                for index, value in self._values(messages.values):
                    found[value][place.partition].append(messages.timestamps[index])
                    keys[value].add(messages.keys[index])
        for value, stamps in found.items():
            spans = sorted((min(own), max(own), partition) for partition, own in stamps.items())
            for (_, last, one), (first, _, other) in pairwise(spans):
                if first <= last or len(spans) > 2 or len(keys[value]) > 1:
                    raise ConfigError(_cause(value, topics.names["input"], sorted((one, other))))
        self._search_at = 2 * self._doubts

    def _values(self, messages: list[bytes | None]) -> Iterator[tuple[int, Value]]:
        """Each with the index of its message."""
        config = self._config
        for table, rows, _ in self._decoder.decode(messages, 0).batches if messages else ():
            wholes = {
                f"windows.{name}": (window.per,) if isinstance(window.per, str) else tuple(window.per)
                for name, window in config.windows.items()
            }
            if self._has_series:
                wholes["anomaly.per"] = key_fields(config, table.column_names)
            for setting, fields in wholes.items():
                columns = [self._cells.keys(column(table, field)).to_pylist() for field in fields]
                for index, *cells in zip(rows.tolist(), *columns, strict=True):
                    if None not in cells:
                        yield index, Value(setting, fields, tuple(cells))


def _cause(value: Value, topic: str, partitions: list[int]) -> str:
    """It quotes no value, which may be a card's number."""
    fields, (one, other) = " and ".join(value.fields), partitions
    where = f"{value.setting}: partitions {one} and {other} of {topic} both have records"
    where += f" with the same {fields}" if fields else ""
    if value.setting == "anomaly.per":
        return (
            f"{where}, so some faults would be missed and others would page twice. "
            f"Key the messages by {' or '.join(value.fields)}, or use a topic with one partition."
        )
    return (
        f"{where}, so this window would undercount. Add the field that the messages are keyed by to its "
        "`per`, use a topic with one partition, or count it upstream and send the count as a field."
    )
