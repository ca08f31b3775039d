"""What the detectors make of each record, against the past of its own key."""

from typing import NamedTuple

import numpy as np

from streamens.anomaly.keys import BLANK, Key, by_slot
from streamens.anomaly.labels import LONE_FIELD, Labelled, Peers, key_fields, labelled, metric_of
from streamens.anomaly.records.baseline import BYTES_PER_FEATURE, Baseline, BaselineSettings, Finding
from streamens.anomaly.series.detector import BYTES_PER_SERIES, Overdue, Samples, Series
from streamens.anomaly.series.migration import History, histories
from streamens.anomaly.series.traits import traits_of
from streamens.arrays import Flags, Floats, Ints, Structs, grown
from streamens.config.anomaly import DEFAULT_DETECTORS
from streamens.config.duration import seconds
from streamens.config.schema import Config
from streamens.features.matrix import Feature, Features, Schema
from streamens.state import checks
from streamens.state.state import State


class Records(NamedTuple):
    """Consecutive records, with what is known of their keys."""

    features: Features
    slots: Ints
    ages: Ints  # how many records each one's key had before it
    times: Floats  # each one's own, or the clock's if it has none that can be believed; else NaN
    now: Floats  # the stream's clock
    is_planned: Flags  # whether a mute marks it as planned work


class Evidence(NamedTuple):
    watched: list[int]  # the features that are read as series
    readings: Structs  # a READING by [record, watched number]
    overdue: list[Overdue]
    findings: list[Finding]  # of the detectors that judge whole records


class Detectors:
    """`series` watches single numbers over time. The others judge a record's features together."""

    def __init__(
        self, config: Config, settings: BaselineSettings, has_series: bool, names: list[Key]
    ) -> None:
        """`names` are the keys by slot, which the caller keeps up to date."""
        self._config, self._settings, self._has_series, self.names = config, settings, has_series, names
        self._series = Series(seconds(config.anomaly.accept_after, "anomaly.accept_after"))
        self._baselines: dict[int, Baseline] = {}
        self._layout: tuple[Feature, ...] = ()
        self._peers = Peers()
        self.keys: list[Labelled] = [labelled(name, config) for name in names]  # by slot
        self.watched: list[int] = []
        self.judges_records = False

    def grow(self, layout: tuple[Feature, ...]) -> None:
        """Without a time field, only a lone number is taken for a series. It then needs no other detector.

        Nor do the numbers of a fleet, unless the user has chosen detectors.
        """
        if len(layout) == len(self._layout):
            return
        config, judged, self._layout = self._config, self._settings.judged(layout), layout
        if self._has_series and (config.time is not None or judged.sum() == 1):
            numbers = np.flatnonzero(judged & ~Schema.of(layout).is_category).tolist()
            self.watched = list(dict.fromkeys([*self.watched, *numbers]))
        has_keys = bool(key_fields(config, [feature.name for feature in layout]))
        is_fleet = has_keys and config.anomaly.detectors == DEFAULT_DETECTORS
        is_covered = len(self.watched) == judged.sum() and (is_fleet or len(self.watched) == 1)
        self.judges_records = bool(self._settings.detectors and judged.any() and not is_covered)
        self._reserve()
        for slot in range(len(self.names)):
            self._describe(slot)

    @property
    def bytes_per_key(self) -> int:
        baseline = BYTES_PER_FEATURE * len(self._layout) * self.judges_records
        return BYTES_PER_SERIES * len(self.watched) + baseline

    @property
    def series(self) -> Series:
        return self._series

    def field(self, number: int) -> str:
        return self._layout[self.watched[number]].name

    def metric(self, slot: int, number: int) -> str:
        """The name by which settings and conventions know a series."""
        field, key = self._layout[self.watched[number]].name, self.keys[slot]
        return key.target if field == LONE_FIELD and not key.metric and key.target else metric_of(key, field)

    def admit(self, slots: list[int]) -> None:
        """New keys, in the order in which they came."""
        self._reserve()
        for slot in slots:
            key = self.keys[slot] = labelled(self.names[slot], self._config)
            peers = self._peers.of(key, self.keys)
            self._series.peers.array["slots"][slot, : len(peers)] = peers
            self._peers.add(slot, key)
            self._describe(slot)

    def forget(self, slots: list[int]) -> None:
        for slot in slots:
            self._series.clear(slot)
            self._baselines.pop(slot, None)
        self._label_all()

    def accept(self, slot: int, field: str) -> None:
        """Where the series is now is its new normal."""
        for number, index in enumerate(self.watched):
            if self._layout[index].name == field:
                self._series.accept(slot, number)

    def _reserve(self) -> None:
        self._series.reserve(len(self.names), len(self.watched))
        self.keys += [labelled(None, self._config)] * (len(self.names) - len(self.keys))

    def _label_all(self) -> None:
        self.keys[:], self._peers = [labelled(name, self._config) for name in self.names], Peers()
        for slot, name in enumerate(self.names):
            if name is not None:
                self._peers.add(slot, self.keys[slot])

    def _describe(self, slot: int) -> None:
        for number in range(len(self.watched)):
            traits = traits_of(self.metric(slot, number), self._config)
            self._series.traits.array[slot, number] = *traits, self.keys[slot].is_scraped

    def examine(self, records: Records, learns: bool) -> Evidence:
        """If it learns, each record is judged after those before it. If not, each is as if it came next."""
        features, slots, findings = records.features, records.slots, []
        numbers = features.values.take(self.watched, axis=1)
        numbers[slots == BLANK] = np.nan
        samples = Samples(slots, records.times, records.now, numbers, records.is_planned)
        readings, overdue = self._series.read(samples, learns)
        if self.judges_records and readings["is_rate"].any():  # a counter's total means nothing
            features = Features(features.values.copy(), features.layout)
            features.values[:, self.watched] = np.where(readings["is_rate"], np.nan, numbers)
        for slot, rows in by_slot(slots) if self.judges_records else ():
            if learns and slot not in self._baselines and slot != BLANK:
                self._baselines[slot] = Baseline(self._settings)
            if baseline := self._baselines.get(slot):
                findings += baseline.advance(features, rows) if learns else baseline.score(features, rows)
        return Evidence(self.watched, readings, overdue, findings)

    def state(self) -> State:
        return {
            "watched": np.array(self.watched, np.int64),
            "series": self._series.state(),
            "baselines": {str(slot): self._baselines[slot].state() for slot in sorted(self._baselines)},
        }

    def restore(self, state: State, layout: tuple[Feature, ...]) -> None:
        """A number that was not watched before learns from the values that its baseline has kept."""
        watched = checks.indices(state, "watched", None, below=len(layout)).tolist()
        self.watched = watched if self._has_series else []
        known = len(self.watched)
        self._label_all()
        if known and state["series"]:
            self._series.restore(state["series"], len(self.names), known)
        self.grow(layout)
        for history in histories(state["old_series"]) if known and not state["series"] else ():
            self._series.relearn(history)
        for name, stored in state["baselines"].items():
            if not 0 <= (slot := int(name)) < len(self.names):
                raise ValueError("a baseline has no key")
            baseline = Baseline(self._settings)
            baseline.restore(stored, layout)
            values = grown(baseline.latest, (len(baseline.latest), len(layout)), np.nan)
            for number in range(known, len(self.watched)):
                own = values[:, self.watched[number]]
                self._series.relearn(History(slot, number, np.full(len(own), np.nan), own, False))
            if self.judges_records:
                self._baselines[slot] = baseline
