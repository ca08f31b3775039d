"""Which partition a record belongs to. Replays, pipelines and the service choose as Kafka does."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.config.kafka import KafkaSettings
from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.run.partitions.routing import AS_PRODUCE, NO_ROUTING, Routing
from streamens.state.state import State
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import column

COMPONENT = "routing"
NO_PARTITION = -1


class Router:
    """A record with no value in `key` goes to NO_PARTITION. With no key, every record goes to partition 0."""

    migrations = (lambda state: state | {"routing": msgspec.to_builtins(AS_PRODUCE)},)

    def __init__(self, config: Config, key: str | None, partitions: int) -> None:
        self.routing: Routing | None = AS_PRODUCE  # an export has its input's, or None if that is unknown
        self.key, self._partitions = key, partitions
        self._cells = Cells(config.fields)

    @property
    def why_unrouted(self) -> str:
        if self.routing is None:
            return NO_ROUTING
        wanted = "integer" if self.routing.encoding.endswith("integer") else "value"
        return f"no {wanted} in {self.key!r}, the partition key"

    def route(self, table: pa.Table) -> NDArray[np.int64]:
        if self.key is None:
            return np.zeros(len(table), np.int64)
        return partitions_of(self._cells.texts(column(table, self.key)), self._partitions, self.routing)

    def route_one(self, record: Mapping[str, Any]) -> int:
        if self.key is None:
            return 0
        return partition_of(self._cells.text(record.get(self.key)), self._partitions, self.routing)

    def state(self) -> State:
        return {"key": self.key, "routing": msgspec.to_builtins(self.routing)}

    def restore(self, state: State) -> None:
        self.key, self.routing = state["key"], msgspec.convert(state["routing"], Routing | None)


def configured_key(settings: KafkaSettings, partitions: int) -> str | None:
    """Never guessed: under the wrong key, every record would quietly meet another partition's past."""
    if partitions > 1 and settings.key is None:
        raise ConfigError(
            f"{settings.input} has {partitions} partitions, so set kafka.key to the field that its "
            "messages are keyed by"
        )
    return settings.key if partitions > 1 else None


def split_windows(config: Config, key: str | None, partitions: int) -> list[str]:
    """The windows of which each partition would see only a part."""
    return [
        name
        for name, window in config.windows.items()
        if partitions > 1
        and key
        and key not in ((window.per,) if isinstance(window.per, str) else window.per)
    ]


def refuse_split_windows(config: Config, key: str | None, partitions: int) -> None:
    """For new models only: those that were stored with such a window must go on."""
    if names := split_windows(config, key, partitions):
        raise ConfigError(
            f"windows.{names[0]} would undercount, since a partition sees only its own values of {key!r}. "
            f"Add {key!r} to its `per`, use one partition, or count it upstream and send the count as a field"
        )


def partitions_of(
    keys: pa.StringArray, partitions: int, routing: Routing | None = AS_PRODUCE
) -> NDArray[np.int64]:
    """Where each key is sent, by default as by Kafka's own partitioner. NO_PARTITION for a missing one."""
    coded = keys.dictionary_encode()
    texts = [*coded.dictionary.to_pylist(), None]
    chosen = np.array([partition_of(text, partitions, routing) for text in texts], np.int64)
    return chosen[coded.indices.fill_null(-1).to_numpy()]  # type: ignore[no-any-return]


def partition_of(key: str | None, partitions: int, routing: Routing | None = AS_PRODUCE) -> int:
    """`partitions_of`, for one."""
    chosen = None if key is None or routing is None else routing.partition(key, partitions)
    return NO_PARTITION if chosen is None else chosen
