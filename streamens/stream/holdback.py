"""Labels that come inside their records, held back to imitate production."""

import numpy as np

from streamens.arrays import Flags, Floats, Ints, Structs
from streamens.compiled.kernel import bare, inlined
from streamens.config.duration import seconds as seconds_in
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.events import UNJOINED, Events
from streamens.stream.operations import LEARN, OPERATION, SCORE, Operations

HELD = np.dtype([("serial", "i8"), ("label", "f8"), ("time", "f8")])
GAUGES = np.dtype(
    [
        ("delay", "f8"),  # in seconds, or NaN if it is in records
        ("span", "i8"),  # the delay in records; or, with one in seconds, the most that a label may wait
        ("clock", "f8"),  # the stream's, at the latest record
        ("records", "i8"),
        ("oldest", "i8"),  # the labels held lie from here in the ring
        ("next", "i8"),  # to just before here
    ]
)


class Holdback:
    """A delay in records releases a label just after a record is scored, and a delay in time just before."""

    def __init__(self, delay: int | str, max_waiting: int) -> None:
        self.by_time = isinstance(delay, str)
        self.span = max_waiting if isinstance(delay, str) else delay
        seconds = seconds_in(delay, "labels.delay") if isinstance(delay, str) else np.nan
        self._gauges = np.array([(seconds, self.span, -np.inf, 0, 0, 0)], GAUGES)
        self._ring = np.zeros(self.span + 2, HELD)
        self._held = 0

    @property
    def time(self) -> float:
        return float(self._gauges["clock"][0])

    def plan(self, events: Events) -> tuple[Operations, int]:
        """The operations that the events lead to, and how many labels expired."""
        operations = np.empty(2 * len(events.labels) + self._held, OPERATION)
        count, self._held, expired = _plan(self._gauges, self._ring, *events, operations)
        return operations[:count], expired

    def events_before_release(self, events: Events) -> int:
        """How many of the events are scored before a label that is held now is released."""
        gauges = self._gauges[0]
        oldest = self._ring[gauges["oldest"] % len(self._ring)]
        if self.by_time:
            due = events.seconds >= oldest["time"] + gauges["delay"]
        else:
            records_before: Ints = np.cumsum(events.is_record, dtype=np.int64) - events.is_record
            due = records_before > max(oldest["serial"] + self.span - gauges["records"], 0)
        return int(due.argmax()) if self._held and due.any() else len(due)

    def held(self) -> Structs:
        places: Ints = (self._gauges["oldest"][0] + np.arange(self._held)) % len(self._ring)
        return np.asarray(self._ring.take(places))

    def state(self) -> State:
        held = self.held()
        columns = {"serials": held["serial"], "labels": held["label"], "times": held["time"]}
        return {"clock": self.time, **columns}

    def restore(self, state: State, records: int) -> None:
        serials = checks.indices(state, "serials", None, below=records)
        self._held = len(serials)
        self._ring = np.zeros(self.span + 2 + self._held, HELD)  # the delay may be shorter than it was
        held = self._ring[: self._held]
        held["serial"] = serials
        held["label"] = checks.array(state, "labels", np.float64, self._held)
        held["time"] = checks.array(state, "times", np.float64, self._held)
        self._gauges[["clock", "records", "oldest", "next"]] = state["clock"], records, 0, self._held


@bare
def _plan(
    gauges: Structs,
    ring: Structs,
    is_record: Flags,
    seconds: Floats,
    labels: Floats,
    joined: Ints,
    operations: Operations,
) -> tuple[int, int, int]:
    """Returns how many operations it wrote, how many labels are held now, and how many expired."""
    now = gauges[0]
    by_time = not np.isnan(now["delay"])
    count = expired = 0
    for event in range(len(is_record)):
        if is_record[event] or not np.isnan(seconds[event]):
            if seconds[event] > now["clock"]:
                now["clock"] = seconds[event]
            while by_time and now["oldest"] < now["next"]:
                held = ring[now["oldest"] % len(ring)]
                if held["time"] + now["delay"] > now["clock"]:
                    break
                count = _add(operations, count, held["serial"], now["records"], held["label"], False)
                now["oldest"] += 1

        if is_record[event]:
            serial = now["records"]
            count = _add(operations, count, serial, serial, np.nan, False)
            now["records"] += 1
            if joined[event] == UNJOINED and not np.isnan(labels[event]):
                held = ring[now["next"] % len(ring)]
                held["serial"], held["label"], held["time"] = serial, labels[event], now["clock"]
                now["next"] += 1
            while now["oldest"] < now["next"]:
                held = ring[now["oldest"] % len(ring)]
                if serial - held["serial"] < now["span"] + by_time:
                    break
                if by_time:
                    expired += 1
                else:
                    count = _add(operations, count, held["serial"], now["records"], held["label"], False)
                now["oldest"] += 1

        if joined[event] != UNJOINED:
            count = _add(operations, count, joined[event], now["records"], labels[event], True)
    return count, now["next"] - now["oldest"], expired


@inlined
def _add(operations: Operations, count: int, serial: int, scored: int, label: float, by_id: bool) -> int:
    operation = operations[count]
    operation["kind"] = SCORE if np.isnan(label) else LEARN
    operation["serial"], operation["scored"] = serial, scored
    operation["label"], operation["by_id"] = label, by_id
    return count + 1
