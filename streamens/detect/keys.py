"""A baseline for each value of the `per` field."""

import numpy as np

from streamens.arrays import Ints
from streamens.detect.baseline import Baseline, Finding, Recipe
from streamens.schema.features import Feature, Features
from streamens.snapshot.state import State

Keys = list[str | None]


class Baselines:
    """Records with no key, and those whose key came past the cap, share one baseline."""

    def __init__(self, recipe: Recipe, max_keys: int) -> None:
        self.over_cap = 0
        self._recipe, self._max_keys = recipe, max_keys
        self.shared = Baseline(recipe)
        self._by_key: dict[str, Baseline] = {}
        self._idle: dict[str, int] = {}  # records in the finished blocks since each key's latest

    def score(self, features: Features, keys: Keys | None) -> list[Finding]:
        """A new key has no past, and so no finding, unless it would have to share one."""
        has_room, findings = len(self._by_key) < self._max_keys, []
        for key, rows in _groups(keys, len(features.values)):
            if key in self._by_key or key is None or not has_room:
                findings += self._by_key.get(key or "", self.shared).score(features, rows)
        return findings

    def advance(self, features: Features, keys: Keys | None) -> list[Finding]:
        findings, shared = [], []
        for key, rows in _groups(keys, len(features.values)):
            if key is not None and key not in self._by_key and len(self._by_key) < self._max_keys:
                self._by_key[key] = Baseline(self._recipe)
            if key in self._by_key:
                self._idle[key] = 0
                findings += self._by_key[key].advance(features, rows)
            else:
                self.over_cap += 0 if key is None else len(rows)
                shared.append(rows)
        return findings + (self.shared.advance(features, np.sort(np.concatenate(shared))) if shared else [])

    def finish_block(self, length: int) -> None:
        """At the cap, a key that was silent for a whole horizon makes room, as hosts get replaced."""
        full = len(self._by_key) >= self._max_keys
        for key, idle in list(self._idle.items()):
            self._idle[key] += length
            if full and idle > self._recipe.horizon:
                del self._by_key[key], self._idle[key]

    def state(self) -> State:
        return {
            "shared": self.shared.state(),
            "by_key": {key: baseline.state() for key, baseline in self._by_key.items()},
            "idle": dict(self._idle),
            "over_cap": self.over_cap,
        }

    def restore(self, state: State, layout: tuple[Feature, ...]) -> None:
        self.over_cap = state["over_cap"]
        self.shared.restore(state["shared"], layout)
        for key in list(state["by_key"])[: self._max_keys]:
            self._by_key[key] = Baseline(self._recipe)
            self._by_key[key].restore(state["by_key"][key], layout)
            self._idle[key] = state["idle"][key]


def _groups(keys: Keys | None, count: int) -> list[tuple[str | None, Ints]]:
    """Each key's rows, in order of arrival."""
    if keys is None:
        return [(None, np.arange(count))]
    groups: dict[str | None, list[int]] = {}
    for row, key in enumerate(keys):
        groups.setdefault(key, []).append(row)
    return [(key, np.array(rows)) for key, rows in groups.items()]
