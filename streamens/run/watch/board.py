"""Open and recent incidents, each with the course of its leading series."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from streamens.run.delivery.events import Event, seconds_of
from streamens.run.watch.recent import FIGURES, Recent, Samples
from streamens.state.state import State

MOST_OPEN_PLOTTED, MOST_CLOSED = 200, 100
MOST_PLOTS = 6  # for one incident
MOST_POINTS = 400  # in one plot; a longer one is thinned


@dataclass
class Entry:
    event: Event  # the latest
    plots: dict[str, list[list[float]]] = field(default_factory=dict)  # by series: times and FIGURES
    verdict: str | None = None

    @property
    def is_open(self) -> bool:
        return bool(self.event["event"] != "closed")

    @property
    def series(self) -> list[str]:
        """The likeliest cause first."""
        ranked = [each["key"] for each in self.event.get("series") or ()]
        return ranked or [*filter(None, [self.event["key"]])]


class Board:
    """The loop writes it, and the server's threads read copies."""

    def __init__(self, step: int) -> None:
        self._recent, self._lock = Recent(step), Lock()
        self._entries: dict[str, Entry] = {}  # by id, in the order of their latest events

    def add(self, samples: Samples, events: Sequence[Event]) -> None:
        """A batch may span days, so each event gets the samples as they stood at its time."""
        with self._lock:
            start = 0
            for event in events:
                stop = max(int(np.searchsorted(samples.times, seconds_of(event), "right")), start)
                self._extend(samples.between(start, stop))
                self._note(event)
                start = stop
            self._extend(samples.between(start, len(samples.times)))

    def judge(self, id_: str, verdict: str, events: Sequence[Event]) -> None:
        with self._lock:
            self._entries[id_].verdict = verdict
            for event in events:
                self._note(event)

    def entries(self) -> list[Entry]:
        """The latest first."""
        with self._lock:
            return [replace(entry, plots=dict(entry.plots)) for entry in reversed(self._entries.values())]

    def bands(self, most: int) -> tuple[int, list[str], NDArray[np.float64]]:
        """How many series there are now; and some of them, with their FIGURES."""
        entries = sorted(self.entries(), key=lambda entry: not entry.is_open)
        favoured = [name for entry in entries for name in entry.series]
        with self._lock:
            present = dict.fromkeys(self._recent.present())
            names = list(dict.fromkeys(name for name in favoured if name in present) | present)[:most]
            return len(present), names, self._recent.latest(names) if names else np.empty((0, len(FIGURES)))

    def state(self) -> State:
        entries = self.entries()[::-1]
        plots = [points for entry in entries for points in entry.plots.values()]
        return {
            "incidents": [
                {
                    "event": each.event,
                    "verdict": each.verdict,
                    "plots": {n: len(p) for n, p in each.plots.items()},
                }
                for each in entries
            ],
            "points": np.array([point for points in plots for point in points]).reshape(-1, 1 + len(FIGURES)),
        }

    def restore(self, state: State) -> None:
        points = iter(state["points"].tolist())
        for each in state["incidents"]:
            plots = {name: [next(points) for _ in range(length)] for name, length in each["plots"].items()}
            self._entries[each["event"]["id"]] = Entry(each["event"], plots, each["verdict"])

    def _extend(self, samples: Samples) -> None:
        if not len(samples.times):
            return
        self._recent.add(samples)
        entries = [entry for entry in self._entries.values() if entry.is_open]
        added = samples.points({name for entry in entries for name in entry.plots})
        for entry in entries:
            for name, points in entry.plots.items():
                entry.plots[name] = _thinned(points + added.get(name, []))

    def _note(self, event: Event) -> None:
        entry = self._entries.pop(event["id"], None) or Entry(event)
        entry.event, self._entries[event["id"]] = event, entry
        closed = [id_ for id_, each in self._entries.items() if not each.is_open]
        if entry.plots or len(self._entries) - len(closed) <= MOST_OPEN_PLOTTED:
            leading = entry.series[:MOST_PLOTS]
            entry.plots = {name: entry.plots.get(name) or self._recent.points(name) for name in leading}
        for id_ in closed[:-MOST_CLOSED]:
            del self._entries[id_]


def _thinned(points: list[list[float]]) -> list[list[float]]:
    """In each stretch of time, the point with the highest score stays."""
    if len(points) <= MOST_POINTS:
        return points
    times, scores = np.array(points)[:, 0], np.nan_to_num(np.array(points)[:, -1])
    stretches = np.floor((times - times[0]) / (times[-1] - times[0]) * (MOST_POINTS // 2))
    order = np.lexsort((-scores, stretches))
    return [points[at] for at in order[np.unique(stretches[order], return_index=True)[1]]]
