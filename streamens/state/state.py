"""State as plain data, so that it can be stored without pickle."""

from typing import Any, TypeAlias

import numpy as np

from streamens.errors import ConfigError

# Text keys; values are numeric numpy arrays, None, bool, int, float, str, lists of these, or more State.
# `state()` may share arrays with the live object, and `restore()` takes ownership of what it is given.
State: TypeAlias = dict[str, Any]


def refuse_change(key: str, now: Any, stored: Any) -> None:
    """For a setting without which the stored models mean nothing."""
    now, stored = (list(each) if isinstance(each, tuple) else each for each in (now, stored))
    if now != stored:
        raise ConfigError(
            f"{key} is {now!r}, but the stored models were trained with {stored!r}: "
            "change it back, or start afresh"
        )


def size_in_bytes(value: Any) -> int:
    """Roughly how much a state holds, before compression."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, dict):
        return sum(len(key) + size_in_bytes(item) for key, item in value.items())
    if isinstance(value, list):
        return sum(map(size_in_bytes, value))
    return len(value) if isinstance(value, str) else 8
