"""Data frames as river's records."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from streamens.records.encoder import Encoder

if TYPE_CHECKING:
    import pandas as pd


def records_of(frame: "pd.DataFrame") -> list[dict[Any, Any]]:
    """One dict a row, with None for each of pandas' ways to say missing."""
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    names = list(frame.columns)
    return [dict(zip(names, row, strict=True)) for row in rows]


def peeked(encoder: Encoder, frame: "pd.DataFrame") -> NDArray[np.float64]:
    """The rows as [record, feature], leaving the encoder as it is."""
    rows = [encoder.peek_one(record) for record in records_of(frame)]
    return np.array(rows).reshape(len(rows), len(encoder.layout))
