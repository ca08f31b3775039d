"""Another stream's model, and how this stream's records look to it."""

from zlib import crc32

import numpy as np

from streamens.arrays import Floats, Ints
from streamens.features.design import varying
from streamens.features.matrix import MAX_CATEGORIES, Feature, Schema
from streamens.methods.members.forests import RandomForest
from streamens.methods.members.kind import normalised
from streamens.methods.members.tree_kinds import Trees
from streamens.models.history import Chunk
from streamens.models.trees.forest import Forest
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.parsing.cells import to_float

STAND_IN = RandomForest(trees=20, min_leaf=3)
SMOOTHING = 0.1  # of each leaf goes by the classes' overall shares: a few records cannot rule a class out


class SourceModel:
    """Frozen trees and some labelled records, both in the source's own numbering of features and classes.

    The records may hold more of a rare class than the stream did. `class_weights` undo that.
    """

    def __init__(
        self,
        name: str,
        classes: list[str],
        layout: tuple[Feature, ...],
        records: Chunk,
        trees: Trees,
        class_weights: Floats,
    ) -> None:
        self.name, self.classes, self.layout, self.records = name, classes, layout, records
        self._trees, self.class_weights = trees, class_weights
        self._codes = [{text: code for code, text in enumerate(f.categories or ())} for f in self.layout]
        self._columns: dict[str, list[int]] = {}
        for column, feature in enumerate(self.layout):
            self._columns.setdefault(feature.name.casefold(), []).append(column)

    @classmethod
    def restored(cls, state: State) -> "SourceModel":
        classes, layout = state["classes"], tuple(Feature(*feature) for feature in state["layout"])
        labels = checks.indices(state["records"], "labels", None, below=len(classes))
        values = checks.array(state["records"], "values", np.float64, len(labels), len(layout))
        records = Chunk(values, labels, Schema.of(layout).is_category, len(classes))
        trees = Trees.restored(state["trees"], len(layout), len(classes))
        weights = checks.array(state, "class_weights", np.float64, len(classes))
        checks.within("class_weights", weights, below=np.inf)
        return cls(state["name"], classes, layout, records, trees, weights)

    def predict(self, values: Floats, layout: tuple[Feature, ...]) -> Floats:
        """Its probabilities for this stream's records, as [record, class of its own]."""
        shares = self._trees.predict(self.translated(values, layout), np.arange(len(values)))
        return normalised(shares * self.class_weights)

    def class_shares(self) -> Floats:
        """As they were in its stream."""
        counts = np.bincount(self.records.labels, minlength=len(self.classes)) * self.class_weights
        return np.asarray(counts / counts.sum())

    def shared(self, layout: tuple[Feature, ...]) -> Ints:
        """Its columns that this stream has too."""
        found = {column for feature in layout for column in self._columns.get(feature.name.casefold(), ())}
        return np.array(sorted(found), dtype=np.int64)

    def translated(self, values: Floats, layout: tuple[Feature, ...]) -> Floats:
        """This stream's records in the source's columns and codes. A field that it lacks is missing.

        A field that changed kind has several columns of one name, and a value in only one of them.
        """
        result = np.full((len(values), len(self.layout)), np.nan)
        for feature, cells in zip(layout, values.T, strict=False):
            for column in self._columns.get(feature.name.casefold(), ()):
                result[:, column] = np.fmax(result[:, column], self._recoded(cells, feature, column))
        return result

    def _recoded(self, cells: Floats, feature: Feature, column: int) -> Floats:
        """The two streams may even differ on whether a field such as `grade` is a number or a category."""
        is_category, codes = self.layout[column].categories is not None, self._codes[column]
        if feature.categories is None and not is_category:
            return cells
        found, places = np.unique(cells, return_inverse=True)
        recoded = np.full(len(found), np.nan)
        for at, value in enumerate(found[~np.isnan(found)].tolist()):
            if feature.categories is None:
                text = repr(value).removesuffix(".0")
            elif value == len(feature.categories) < MAX_CATEGORIES:
                continue  # a new category that is only being scored: a further column has its text
            else:
                text = feature.categories[int(value)] if value < len(feature.categories) else ""
            recoded[at] = codes.get(text, len(codes)) if is_category else to_float(text)
        return np.where(np.isfinite(recoded), recoded, np.nan)[places]

    def state(self) -> State:
        return {
            "name": self.name,
            "classes": self.classes,
            "layout": [list(feature[:3]) for feature in self.layout],
            "records": {"values": self.records.values, "labels": self.records.labels},
            "trees": {"forest": self._trees.forest._asdict(), "shares": self._trees.shares},
            "class_weights": self.class_weights,
        }


def stand_in(records: Chunk) -> Trees:
    """Trees grown on its records. Other methods give these too: a checkpoint must never decide an import."""
    overall = np.bincount(records.labels, minlength=records.classes) / len(records.labels)
    if len(varying(records.values)):
        fitted = STAND_IN.fit(records, np.random.default_rng(crc32(records.labels.tobytes())))
        forest, shares, _ = Trees.restored(fitted, len(records.is_category), records.classes)
        return Trees(forest, shares + SMOOTHING * (overall - shares))
    return Trees(Forest.empty(1, 1), overall[None, None])
