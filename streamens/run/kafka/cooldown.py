"""Letting a burst of alerts about one key page once."""

from collections import OrderedDict
from hashlib import blake2b

import numpy as np

from streamens.state.state import State

# Past this the key that alerted longest ago is forgotten, which can only let an alert through.
MOST_KEYS = 100_000


class Cooldown:
    """Runs on the messages' timestamps, not the clock, so a replay comes to the same state."""

    def __init__(self, seconds: float) -> None:
        self._milliseconds = seconds * 1000
        self._sent_at: OrderedDict[int, int] = OrderedDict()
        self.forgotten = 0

    def allows(self, key: bytes | None, timestamp: int) -> bool:
        """Whether to send this alert. Messages with no key share one cooldown."""
        name = int.from_bytes(blake2b(key or b"", digest_size=8).digest(), signed=True)
        last = self._sent_at.get(name)
        # Either side of the last alert: one timestamp from a wrong clock must not silence a key for years.
        if last is not None and abs(timestamp - last) < self._milliseconds:
            return False
        self._sent_at[name] = timestamp
        self._sent_at.move_to_end(name)
        if len(self._sent_at) > MOST_KEYS:
            _, oldest = self._sent_at.popitem(last=False)
            self.forgotten += timestamp - oldest < self._milliseconds
        return True

    def state(self) -> State:
        return {"sent_at": np.array(list(self._sent_at.items()), np.int64), "forgotten": self.forgotten}

    def restore(self, state: State) -> None:
        self._sent_at = OrderedDict(state["sent_at"].tolist())
        self.forgotten = state["forgotten"]
