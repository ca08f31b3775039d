"""Which partition a record belongs to. Replays, pipelines and the service choose as Kafka does."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from streamens.config.kafka import KafkaSettings
from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.state.state import State
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import column

COMPONENT = "routing"
NO_PARTITION = -1


class Router:
    """A record with no value in `key` goes to NO_PARTITION. With no key, every record goes to partition 0."""

    def __init__(self, config: Config, key: str | None, partitions: int) -> None:
        self.key, self._partitions = key, partitions
        self._cells = Cells(config.fields)

    @property
    def why_unrouted(self) -> str:
        return f"no value in {self.key!r}, the partition key"

    def route(self, table: pa.Table) -> NDArray[np.int64]:
        if self.key is None:
            return np.zeros(len(table), np.int64)
        return partitions_of(self._cells.texts(column(table, self.key)), self._partitions)

    def route_one(self, record: Mapping[str, Any]) -> int:
        if self.key is None:
            return 0
        return partition_of(self._cells.text(record.get(self.key)), self._partitions)

    def state(self) -> State:
        return {"key": self.key}

    def restore(self, state: State) -> None:
        self.key = state["key"]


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


def partitions_of(keys: pa.StringArray, partitions: int) -> NDArray[np.int64]:
    """Where Kafka's default partitioner sends each key, or NO_PARTITION for a missing one."""
    coded = keys.dictionary_encode()
    hashes = np.array([*map(_hash, coded.dictionary.to_pylist())], dtype=np.int64)
    chosen: NDArray[np.int64] = np.append(hashes % partitions, NO_PARTITION)
    return chosen[coded.indices.fill_null(-1).to_numpy()]  # type: ignore[no-any-return]


def partition_of(key: str | None, partitions: int) -> int:
    """`partitions_of`, for one."""
    return NO_PARTITION if key is None else _hash(key) % partitions


@lru_cache(maxsize=1 << 16)
def _hash(key: str) -> int:
    from kafka.partitioner import murmur2

    return int(murmur2(key.encode())) & 0x7FFFFFFF
