"""Other systems' predictions and cluster ids, as they stand among the features."""

import numpy as np

from streamens.arrays import Floats, Ints
from streamens.config.predict import PredictSettings
from streamens.features.matrix import Schema
from streamens.outcome import NO_CLASS


class ForeignColumns:
    """The encoder reads these fields as categories. A record with no value is in no group."""

    def __init__(self, settings: PredictSettings, schema: Schema) -> None:
        self._settings = settings
        self._schema = schema

    def predictions(self, values: Floats) -> list[Ints]:
        """For each field of predictions, each record's class."""
        predictions = []
        for name in self._settings.predictions:
            codes, categories = self._codes(values, name)
            found, places = np.unique(codes, return_inverse=True)
            classes = [NO_CLASS if code < 0 else self._schema.class_of(categories[code]) for code in found]
            predictions.append(np.array(classes, dtype=np.int64)[places])
        return predictions

    def clusters(self, values: Floats) -> list[Ints]:
        return [self._codes(values, name)[0] for name in self._settings.cluster_ids]

    def without(self, values: Floats) -> Floats:
        """The records with these fields missing."""
        layout, own = self._schema.layout, self._settings.opinions
        values = values.copy()
        values[:, [column for column, feature in enumerate(layout) if feature.name in own]] = np.nan
        return values

    def _codes(self, values: Floats, name: str) -> tuple[Ints, list[str]]:
        for feature, cells in zip(self._schema.layout, values.T, strict=True):
            if feature.name == name and feature.categories is not None:
                return np.where(cells < len(feature.categories), cells, -1).astype(
                    np.int64
                ), feature.categories
        return np.full(len(values), -1), []
