"""Drives the anomaly stage with plain arrays."""

import numpy as np
import pyarrow as pa

from streamens.config.loading import load_config
from streamens.detect.stage import AnomalyStage, Detections
from streamens.schema.features import Feature, Features
from streamens.stream.operations import Lessons


def make_stage(rules=None, waiting=0, **anomaly):
    return AnomalyStage(load_config(None, {"anomaly": anomaly, "rules": rules or {}}), waiting)


def numbers(values):
    return Features(values, tuple(Feature(f"x{index}") for index in range(values.shape[1])))


def run(stage, values, layout=None, feedback=None, **cells):
    features = Features(values, layout) if layout else numbers(values)
    table = pa.table({"x0": values[:, 0], **cells})
    found = stage.run(features, table, feedback or Lessons.none())
    return Detections(found.score, found.alert, found.reasons.to_pylist())


def gaussian(rows, columns=10, seed=0):
    return np.random.default_rng(seed).normal(100, 5, (rows, columns))
