"""A quick way round the encoder, for the records that river's users most often have."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamens.config.schema import Config
from streamens.records.encoder import Encoder
from streamens.records.features import MAX_MAGNITUDE, Features
from streamens.records.kinds import SAMPLE_SIZE

SETTLED = 2 * SAMPLE_SIZE  # records after which whole numbers are known not to be ids or times


class FloatsFirstEncoder(Encoder):
    """A record of Python numbers, one for each column of an all-number layout, is its own encoding.

    The encoder would spell each value and read it back, which costs as much as the experts do.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._names: list[str] | None = None

    def encode_one(self, record: Any) -> Features:
        if (row := self._as_it_is(record)) is not None:
            return Features(row[None], self.layout)
        features = super().encode_one(record)
        plain = all(feature.categories is None and not feature.from_time for feature in self.layout)
        self._names = [feature.name for feature in self.layout] if plain else None
        return features

    def peek_one(self, record: Any) -> NDArray[np.float64]:
        row = self._as_it_is(record)
        return super().peek_one(record) if row is None else row

    def _as_it_is(self, record: Any) -> NDArray[np.float64] | None:
        if self._names is None or len(record) != len(self._names):
            return None
        values = list(map(record.get, self._names))
        types = {float, int} if self._records > SETTLED else {float}
        if types.issuperset(map(type, values)) and all(map(MAX_MAGNITUDE.__ge__, map(abs, values))):
            return np.array(values, dtype=np.float64)
        return None
