"""Operations and histories made by hand, for testing one part of a model."""

import numpy as np

from streamens.features.matrix import Feature, Schema
from streamens.models.history import History
from streamens.stream.operations import LEARN, SCORE, scoring


def operations_of(rows, targets):
    """A target of NaN scores its row. Each row has the slot and the serial of its own number."""
    operations = scoring(len(rows))
    operations["row"] = operations["slot"] = operations["serial"] = rows
    operations["label"] = operations["target"] = targets
    operations["kind"] = np.where(np.isnan(targets), SCORE, LEARN)
    return operations


def score_then_learn(targets):
    rows = np.arange(len(targets))
    return operations_of(rows.repeat(2), np.c_[np.full(len(rows), np.nan), targets].ravel())


def schema_of(chunk):
    layout = tuple(Feature(f"x{at}", [] if flag else None) for at, flag in enumerate(chunk.is_category))
    return (
        Schema.of(layout, tuple(map(str, range(chunk.classes))))
        if chunk.classes
        else Schema.of_number(layout)
    )


def history_of(chunks, chunk_size):
    """Just after the last of these examples."""
    values, targets = np.vstack([each.values for each in chunks]), np.hstack([each.labels for each in chunks])
    fresh = len(chunks[-1].labels)
    return History(values, targets.astype(np.float64), len(targets), fresh, chunk_size, schema_of(chunks[-1]))
