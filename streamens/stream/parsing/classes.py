"""The classes of the label, coded in order of arrival."""

from functools import lru_cache
from typing import Any

from streamens.state.state import State
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.keys import key_of

MAX_CLASSES = 256  # every leaf of every tree holds a number for each class
MISSING = -1
OVER_CAP = -2


_DIGITS = {"true": "1", "false": "0"}
_OPPOSITES = {"1": "0", "0": "1", "true": "false", "false": "true", "yes": "no", "no": "yes"}


@lru_cache(maxsize=MAX_CLASSES)
def class_key(text: str) -> str:
    key = key_of(text)
    return _DIGITS.get(key, key)


def opposite_of(positive: str) -> str:
    """A name for the other class, where no label has given one."""
    return _OPPOSITES.get(key_of(positive), f"not {positive}")


def with_truths_as_digits(state: State) -> State:
    """A stream that had both spellings keeps both classes, and its labels now go to the digit's."""
    keys = state["keys"]
    return state | {"keys": [key if class_key(key) in keys else class_key(key) for key in keys]}


class Classes:
    """Gives each class a code. `1`, `1.0` and `true` are one, which keeps the spelling that came first."""

    def __init__(self, cells: Cells) -> None:
        self.names: list[str] = []
        self._cells = cells
        self._codes: dict[str, int] = {}

    @property
    def keys(self) -> list[str]:
        return list(self._codes)

    def encode(self, value: Any) -> int:
        """The value's code, which a new class gets here; or MISSING, or OVER_CAP."""
        text = self._cells.text(value)
        if text is None:
            return MISSING
        key = class_key(text)
        if key not in self._codes and len(self.names) < MAX_CLASSES:
            self._codes[key] = len(self.names)
            self.names.append(text)
        return self._codes.get(key, OVER_CAP)

    def code_of(self, text: str) -> int:
        """The code of a class, or MISSING if it has not been seen."""
        return self._codes.get(class_key(self._cells.text(text) or ""), MISSING)

    def state(self) -> State:
        return {"names": list(self.names), "keys": list(self._codes)}

    def restore(self, state: State) -> None:
        self.names = list(state["names"])
        self._codes = {key: code for code, key in enumerate(state["keys"])}
        if not len(self.names) == len(self._codes) <= MAX_CLASSES:
            raise ValueError("its classes are too many, or do not each have a key")
