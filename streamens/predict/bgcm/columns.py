"""Other systems' predictions and cluster ids, as they stand among the features."""

import numpy as np

from streamens.config.predict import PredictSettings
from streamens.outcome import NO_CLASS
from streamens.predict.members.kind import Floats, Ints
from streamens.predict.names import Names
from streamens.records.features import MAX_CATEGORIES


class Columns:
    """The encoder reads these fields as categories. A record with no value is in no group."""

    def __init__(self, settings: PredictSettings, names: Names) -> None:
        self._settings = settings
        self._names = names

    def predictions(self, values: Floats) -> list[Ints]:
        """For each field of predictions, each record's class."""
        said = []
        for name in self._settings.predictions:
            codes, categories = self._codes(values, name)
            found, places = np.unique(codes, return_inverse=True)
            classes = [NO_CLASS if code < 0 else self._names.class_of(categories[code]) for code in found]
            said.append(np.array(classes, dtype=np.int64)[places])
        return said

    def clusters(self, values: Floats) -> list[Ints]:
        return [self._codes(values, name)[0] for name in self._settings.cluster_ids]

    def without(self, values: Floats) -> Floats:
        """The records with these fields missing."""
        layout, own = self._names.layout()[: values.shape[1]], self._settings.opinions
        values = values.copy()
        values[:, [column for column, feature in enumerate(layout) if feature.name in own]] = np.nan
        return values

    def _codes(self, values: Floats, name: str) -> tuple[Ints, list[str]]:
        for feature, cells in zip(self._names.layout(), values.T, strict=False):
            if feature.name == name and feature.categories is not None:
                return np.where(cells < MAX_CATEGORIES, cells, -1).astype(np.int64), feature.categories
        return np.full(len(values), -1), []
