"""Numeric streams whose best possible error is known."""

import numpy as np
import pyarrow as pa

from streamens import Pipeline

NOISE_MAE = np.sqrt(2 / np.pi)  # of a standard normal


def friedman(count, seed=0, swap_at=None):
    """Friedman's function with unit noise. From `swap_at` on, other features play its parts."""
    random = np.random.default_rng(seed)
    values = random.random((count, 8))
    x = np.where(np.arange(count)[:, None] < (swap_at or count), values, values[:, ::-1]).T
    labels = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    columns = {f"x{at}": column for at, column in enumerate(values.T)}
    return pa.table(columns | {"y": labels + random.normal(size=count)})


def walk(count, seed=0):
    """A random walk of unit steps, which also moves by 3 up or down with the feature."""
    random = np.random.default_rng(seed)
    push = random.choice(["up", "down"], count)
    return pa.table({"push": push, "y": np.cumsum(np.where(push == "up", 3, -3) + random.normal(size=count))})


def with_labels(table, labels):
    return table.drop_columns("y").append_column("y", pa.array(labels))


def regress(table, delay=0, **predict):
    """The predictions, and the two ends of their intervals."""
    settings = {"labels": {"delay": delay}, "anomaly": {"enabled": False}}
    results = Pipeline(label="y", predict={"task": "regression", **predict}, **settings).process(table).table
    return [results[name].to_numpy() for name in ("prediction", "lower", "upper")]


def mae(table, last=1000, **settings):
    return np.abs(regress(table, **settings)[0] - table["y"].to_numpy())[-last:].mean()
