"""Streams that meet the assumptions of the transfer and consensus methods."""

import numpy as np
import pyarrow as pa

from streamens import Pipeline
from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.state.envelope import pack

QUIET = {"anomaly": {"enabled": False}}


def table_of(values, labels):
    columns = {f"x{at}": column for at, column in enumerate(values.T)}
    return pa.table(columns | {"label": np.array(["no", "yes", "maybe"])[labels.astype(int)]})


def waves(count, seed, swapped=False):
    """A boundary that takes some hundreds of labels to learn."""
    values = np.random.default_rng(seed).uniform(-3, 3, (count, 4))
    return table_of(values, (values[:, 1] > 2 * np.sin(2 * values[:, 0])) ^ swapped)


def two_regions(count, seed, right_in=None):
    """Two regions along x0, each with a cluster of either class along x1.

    A source is right in one region. In the other it goes by x2, which cuts through both clusters.
    """
    random = np.random.default_rng([seed, 2 if right_in is None else right_in])
    region, labels = random.integers(2, size=(2, count))
    values = random.normal(size=(count, 3)) + 5 * np.c_[region, labels, np.zeros(count)]
    return table_of(
        values, labels if right_in is None else np.where(region == right_in, labels, values[:, 2] > 0)
    )


def shifted(count, seed, by):
    """Two classes four deviations apart along x0, both moved along it `by` deviations."""
    random = np.random.default_rng([seed, round(10 * by)])
    labels, values = random.integers(2, size=count), random.normal(size=(count, 3))
    values[:, 0] += 4 * labels + by
    return table_of(values, labels)


def blobs(count, seed):
    """Six clusters of three classes, which no one feature tells apart."""
    random = np.random.default_rng(seed)
    cluster = random.integers(6, size=count)
    return table_of(random.normal(size=(6, 20))[cluster] + random.normal(size=(count, 20)), cluster % 3)


def opinions(count, seed):
    """Three systems' predictions, each random four times in ten, and two noisy clusterings."""
    random = np.random.default_rng(seed)
    cluster = random.integers(6, size=count)

    def noisy(values, share, choices):
        return np.where(random.random(count) < share, random.integers(choices, size=count), values)

    names = np.array(["no", "yes", "maybe"])
    columns = {name: names[noisy(cluster % 3, 0.4, 3)] for name in "abc"}
    columns |= {name: random.permutation(6)[noisy(cluster, 0.1, 6)] for name in "st"}
    return pa.table(columns | {"label": names[cluster % 3]})


def checkpoint_of(table, path, **settings):
    """Learn a stream, and give the path of its checkpoint."""
    engine = Engine(load_config(None, {"label": "label", **QUIET, **settings}))
    engine.step(table, np.arange(table.num_rows))
    path.write_bytes(pack([engine.snapshot()], {}, engine.config))
    return str(path)


def hits(table, fraction, seed=0, **predict):
    """For each record, whether it was predicted rightly when that fraction of the labels is learnt."""
    pipeline = Pipeline(label="label", seed=seed, labels={"fraction": fraction}, predict=predict, **QUIET)
    return np.array(pipeline.process(table).table["prediction"].to_pylist()) == table["label"].to_numpy()


def accuracy(table, fraction, seed=0, **predict):
    return hits(table, fraction, seed, **predict).mean()
