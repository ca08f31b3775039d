"""The classes of the label, coded in order of arrival."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamens.records.cells import Cells, Column, distinct
from streamens.state import State

MAX_CLASSES = 256  # every leaf of every tree holds a number for each class
MISSING = -1
OVER_CAP = -2


class Classes:
    """Gives each class a code. `1` and `1.0` are one class, which keeps the spelling that came first."""

    def __init__(self, cells: Cells) -> None:
        self.names: list[str] = []
        self._cells = cells
        self._codes: dict[str | None, int] = {}

    def encode(self, column: Column) -> NDArray[np.int64]:
        values, places = distinct(column)
        return np.array([self.encode_one(value) for value in values], dtype=np.int64)[places]

    def encode_one(self, value: Any) -> int:
        text = self._cells.text(value)
        if text is None:
            return MISSING
        key = self._cells.key(text)
        if key not in self._codes and len(self.names) < MAX_CLASSES:
            self._codes[key] = len(self.names)
            self.names.append(text)
        return self._codes.get(key, OVER_CAP)

    def code_of(self, text: str) -> int:
        """The code of a class, or MISSING if it has not been seen."""
        return self._codes.get(self._cells.key(text), MISSING)

    def state(self) -> State:
        return {"names": list(self.names), "keys": list(self._codes)}

    def restore(self, state: State) -> None:
        self.names = list(state["names"])
        self._codes = {key: code for code, key in enumerate(state["keys"])}
