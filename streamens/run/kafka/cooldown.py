"""Letting a burst of alerts about one key page once."""

import math
from collections import OrderedDict
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from streamens.state.state import State

# Past this the key that alerted longest ago is forgotten, which can only let an alert through.
MOST_KEYS = 100_000
WORSE = 2.0  # times the last alert's score: a faint blip must not hide the fault that follows it


class Alert(NamedTuple):
    timestamp: int  # of its message, in milliseconds
    time: float = math.nan  # of its record, in seconds
    score: float = math.nan

    def seconds_after(self, other: "Alert") -> float:
        """By the records' own times if both have one, since a backfill sends days of them in seconds."""
        own = self.time - other.time
        return (self.timestamp - other.timestamp) / 1000 if math.isnan(own) else own


def _with_times_and_scores(state: State) -> State:
    return state | {"times_and_scores": np.full((len(state["sent_at"]), 2), np.nan)}


class Cooldown:
    """Runs on what the messages say, not the clock, so a replay comes to the same state."""

    migrations = (_with_times_and_scores,)

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._sent: OrderedDict[int, Alert] = OrderedDict()
        self.forgotten = 0

    def allows(self, key: bytes | None, alert: Alert) -> bool:
        """Whether to send this alert. Messages with no key share one cooldown."""
        name = int.from_bytes(blake2b(key or b"", digest_size=8).digest(), signed=True)
        last = self._sent.get(name)
        # Either side of the last alert: one time from a wrong clock must not silence a key for years.
        if last and abs(alert.seconds_after(last)) < self._seconds and not alert.score > WORSE * last.score:
            return False
        self._sent[name] = alert
        self._sent.move_to_end(name)
        if len(self._sent) > MOST_KEYS:
            _, oldest = self._sent.popitem(last=False)
            self.forgotten += alert.seconds_after(oldest) < self._seconds
        return True

    def state(self) -> State:
        return {
            "sent_at": np.array([(name, alert.timestamp) for name, alert in self._sent.items()], np.int64),
            "times_and_scores": np.array([alert[1:] for alert in self._sent.values()], np.float64),
            "forgotten": self.forgotten,
        }

    def restore(self, state: State) -> None:
        sent = zip(state["sent_at"].tolist(), state["times_and_scores"].tolist(), strict=True)
        self._sent = OrderedDict((name, Alert(timestamp, *rest)) for (name, timestamp), rest in sent)
        self.forgotten = state["forgotten"]
