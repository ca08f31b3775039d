"""What the detectors make of each record, against the past of its own key."""

from typing import NamedTuple

import numpy as np

from streamens.anomaly.counters import COUNTER, carry_on
from streamens.anomaly.keys import by_slot
from streamens.anomaly.records.baseline import BYTES_PER_FEATURE, Baseline, Finding, Recipe
from streamens.anomaly.series.detector import BYTES_PER_NUMBER, Points, Readings, Series
from streamens.arrays import Floats, Ints, grown
from streamens.features.matrix import Feature, Features, Schema
from streamens.keyed import Keyed
from streamens.state import checks
from streamens.state.state import State

MOST_WATCHED = 16  # numbers; each takes about as long as all the detectors of whole records do


class Records(NamedTuple):
    """Consecutive records, with what is known of their keys."""

    features: Features
    slots: Ints
    ages: Ints  # how many records each one's key had before it
    times: Floats  # NaN where there is none


class Evidence(NamedTuple):
    watched: list[int]  # the features that are read as series
    readings: Readings
    findings: list[Finding]  # of the detectors that judge whole records
    carried: Floats  # [record, feature]: the values as they were judged, with counters carried on


class Detectors:
    """`series` watches single numbers over time. The others judge a record's features together."""

    def __init__(self, recipe: Recipe, has_series: bool, has_time: bool) -> None:
        self._recipe, self._has_series, self._has_time = recipe, has_series, has_time
        self._counters, self._series = Keyed(COUNTER, 0), Series(recipe.horizon)
        self._baselines: dict[int, Baseline] = {}
        self._is_number = np.empty(0, np.bool_)
        self.watched: list[int] = []
        self.judges_records = False

    def grow(self, layout: tuple[Feature, ...]) -> None:
        """Without a time field, only a lone number is taken for a series. It then needs no other detector."""
        if len(layout) == len(self._is_number):
            return
        judged = self._recipe.judged(layout)
        self._is_number = judged & ~Schema.of(layout).is_category
        if self._has_series and (self._has_time or judged.sum() == 1):
            numbers = np.flatnonzero(self._is_number).tolist()
            self.watched = list(dict.fromkeys([*self.watched, *numbers]))[:MOST_WATCHED]
        is_lone = len(self.watched) == 1 == judged.sum()
        self.judges_records = bool(self._recipe.detectors and judged.any() and not is_lone)

    @property
    def bytes_per_key(self) -> int:
        return (
            BYTES_PER_NUMBER * len(self.watched)
            + BYTES_PER_FEATURE * len(self._is_number) * self.judges_records
        )

    def reserve(self, slots: int) -> None:
        self._counters.reserve(slots, len(self._is_number))
        self._series.reserve(slots, len(self.watched))

    def clear(self, slot: int) -> None:
        self._counters.clear(slot)
        self._series.clear(slot)
        self._baselines.pop(slot, None)

    def examine(self, records: Records, learns: bool) -> Evidence:
        """If it learns, each record is judged after those before it. If not, each is as if it came next."""
        carried = records.features.values.copy()
        previous = carry_on(self._counters.array, records.slots, self._is_number, carried, learns)
        watched = (each.take(self.watched, axis=1) for each in (carried, previous))
        readings = self._series.read(Points(records.slots, records.times, *watched), learns)
        readings.expected[...] -= (carried - records.features.values).take(self.watched, axis=1)
        features, findings = Features(carried, records.features.layout), []
        for slot, rows in by_slot(records.slots) if self.judges_records else ():
            if learns and slot not in self._baselines:
                self._baselines[slot] = Baseline(self._recipe)
            if baseline := self._baselines.get(slot):
                findings += baseline.advance(features, rows) if learns else baseline.score(features, rows)
        return Evidence(self.watched, readings, findings, carried)

    def state(self) -> State:
        return {
            "features": len(self._is_number),
            "watched": np.array(self.watched, np.int64),
            "counters": self._counters.state(),
            "series": self._series.state(),
            "baselines": {str(slot): self._baselines[slot].state() for slot in sorted(self._baselines)},
        }

    def restore(self, state: State, layout: tuple[Feature, ...], slots: int) -> None:
        """A number that was not watched before learns from the values that its baseline has kept."""
        features = checks.count(state, "features", most=len(layout))
        watched = checks.indices(state, "watched", None, below=features).tolist()
        if state["counters"]:
            self._counters.restore(state["counters"], slots, features)
        if watched and self._has_series:
            self.watched = watched
            self._series.restore(state["series"], slots, len(watched))
        known = len(self.watched)
        self.grow(layout)
        self.reserve(slots)
        for slot, stored in state["baselines"].items():
            if not 0 <= int(slot) < slots:
                raise ValueError("a baseline has no key")
            baseline = Baseline(self._recipe)
            baseline.restore(stored, layout)
            if len(self.watched) > known:
                values = grown(baseline.latest, (len(baseline.latest), len(layout)), np.nan)
                self._catch_up(int(slot), values, known)
            if self.judges_records:
                self._baselines[int(slot)] = baseline

    def _catch_up(self, slot: int, values: Floats, known: int) -> None:
        values = values.take(self.watched, axis=1)
        values[:, :known] = np.nan
        slots, times = np.full(len(values), slot), np.full(len(values), np.nan)
        self._series.read(Points(slots, times, values, np.full(values.shape, np.nan)), learns=True)
