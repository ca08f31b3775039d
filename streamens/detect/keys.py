"""A baseline for each value of the `per` field."""

import numpy as np
import pyarrow as pa

from streamens.detect.baseline import Baseline, Finding, Recipe
from streamens.records.features import Features
from streamens.state import State


class Baselines:
    """Records with no key, and those whose key came past the cap, share one baseline."""

    def __init__(self, recipe: Recipe, max_keys: int) -> None:
        self.over_cap = 0
        self._recipe, self._max_keys = recipe, max_keys
        self.shared = Baseline(recipe)
        self._by_key: dict[str, Baseline] = {}
        self._idle: dict[str, int] = {}  # records in the finished blocks since each key's latest

    def judge(self, features: Features, keys: pa.Array | None) -> list[Finding]:
        if keys is None:
            return self.shared.judge(features, np.arange(len(features.values)))
        encoded = keys.dictionary_encode(null_encoding="encode")
        codes = encoded.indices.to_numpy()
        groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        findings, shared = [], []
        for key, rows in zip(encoded.dictionary.to_pylist(), groups, strict=True):
            if key is not None and key not in self._by_key and len(self._by_key) < self._max_keys:
                self._by_key[key] = Baseline(self._recipe)
            if key in self._by_key:
                self._idle[key] = 0
                findings += self._by_key[key].judge(features, rows)
            else:
                self.over_cap += 0 if key is None else len(rows)
                shared.append(rows)
        return findings + (self.shared.judge(features, np.sort(np.concatenate(shared))) if shared else [])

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

    def restore(self, state: State) -> None:
        self.over_cap = state["over_cap"]
        self.shared.restore(state["shared"])
        for key in list(state["by_key"])[: self._max_keys]:
            self._by_key[key] = Baseline(self._recipe)
            self._by_key[key].restore(state["by_key"][key])
            self._idle[key] = state["idle"][key]
