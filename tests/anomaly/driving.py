"""Drives anomaly detection with plain arrays."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tests.contract.streams import engine_for

START, STEP, DAY = 1_738_540_800, 300, 288  # a Monday's midnight; seconds between records; records in a day


class Found(NamedTuple):
    score: np.ndarray
    alert: np.ndarray
    reasons: list
    ids: list
    events: list

    def pages(self):
        """The row at which each incident opened."""
        firsts = {name: row for row, name in reversed([*enumerate(self.ids)]) if name}
        return sorted(firsts.values())

    def told(self, event):
        return [each for each in self.events if each.event == event]


def make_stage(rules=None, **anomaly):
    return engine_for({"anomaly": anomaly, "rules": rules or {}})


def watcher(incidents=None, **anomaly):
    return engine_for({"time": "at", "anomaly": anomaly, "incidents": {"enabled": True, **(incidents or {})}})


def run(engine, values, **cells):
    """The values are the fields x0, x1 and so on."""
    numbers = {f"x{index}": column for index, column in enumerate(values.reshape(len(values), -1).T)}
    outcome = engine.step(pa.table(numbers | cells), engine.status().records + np.arange(len(values)))
    table = outcome.table
    ids = table["incident"].to_pylist() if "incident" in table.column_names else []
    score, alert = (table[name].to_numpy() for name in ("anomaly_score", "alert"))
    return Found(score, alert, table["reasons"].to_pylist(), ids, list(outcome.incidents))


def watch(values, incidents=None, **anomaly):
    """One metric, every five minutes."""
    return run(watcher(incidents, **anomaly), values, at=times(len(values)))


def times(rows):
    return START + STEP * np.arange(rows)


def gaussian(rows, columns=10, seed=0):
    return np.random.default_rng(seed).normal(100, 5, (rows, columns))


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


def daily(rows, seed=0):
    return 100 + 30 * np.sin(2 * np.pi * np.arange(rows) / DAY) + noise(rows, seed)
