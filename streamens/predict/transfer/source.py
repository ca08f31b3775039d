"""Another stream's model, and how this stream's records look to it."""

from zlib import crc32

import numpy as np

from streamens.predict.adaptive.pairs import SLOW, lane
from streamens.predict.history import Chunk
from streamens.predict.members.forests import RandomForest
from streamens.predict.members.grove import Trees
from streamens.predict.members.kind import Floats, Ints
from streamens.records.arrays import grown
from streamens.records.cells import to_float
from streamens.records.design import varying
from streamens.records.features import MAX_CATEGORIES, Feature
from streamens.state import State
from streamens.trees.forest import Forest
from streamens_connectors.errors import ConfigError

RECORDS_KEPT = 2000  # of the source's latest labelled ones, however large its chunks were
STAND_IN = RandomForest(trees=20, min_leaf=3)


class Source:
    """Frozen trees and some labelled records, both in the source's own numbering of features and classes."""

    def __init__(self, state: State) -> None:
        self.name: str = state["name"]
        self.classes: list[str] = state["classes"]
        self.layout = tuple(Feature(*feature) for feature in state["layout"])
        self.records = Chunk(**state["records"])
        self._trees = Trees(Forest(**state["trees"]["forest"]), state["trees"]["shares"])
        self._state = state
        self._codes = [{text: code for code, text in enumerate(f.categories or ())} for f in self.layout]
        self._columns: dict[str, list[int]] = {}
        for column, feature in enumerate(self.layout):
            self._columns.setdefault(feature.name.casefold(), []).append(column)

    @classmethod
    def of(cls, name: str, engine: State) -> "Source | None":
        """From what `Engine.state` gave. None if that engine had learnt no label."""
        if not engine["predict"] or not (stage := engine["predict"]["stage"])["history"]["learnt"]:
            return None
        if stage["settings"]["task"] != "classification":
            raise ConfigError(f"predict.warm_start: {name} predicts a number, and has no classes to lend")
        method = stage["method"]["own"] if engine["predict"].get("warm_start") else stage["method"]
        layout, names = engine["encoder"]["layout"], engine["intake"]["classes"]["names"]
        classes = [names[code] for code in stage["codes"]]
        kept = [stage["history"]]
        if "exemplars" in method:
            kept.append(method["exemplars"])
        values = [each["values"][-RECORDS_KEPT:] for each in kept]
        records = Chunk(
            np.vstack([grown(each, (len(each), len(layout)), np.nan) for each in values]),
            np.concatenate([each["labels"][-RECORDS_KEPT:] for each in kept]),
            np.array([categories is not None for _, categories, _ in layout], dtype=np.bool_),
            len(classes),
        )
        trees = _own_trees(method, len(classes)) or _stand_in(records)
        return cls(
            {"name": name, "classes": classes, "layout": layout, "records": records._asdict(), "trees": trees}
        )

    def predict(self, values: Floats, layout: tuple[Feature, ...]) -> Floats:
        """Its probabilities for this stream's records, as [record, class of its own]."""
        return self._trees.predict(self.translated(values, layout), np.arange(len(values)))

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
            else:
                text = feature.categories[int(value)] if value < MAX_CATEGORIES else ""
            recoded[at] = codes.get(text, len(codes)) if is_category else to_float(text)
        return np.where(np.isfinite(recoded), recoded, np.nan)[places]

    def state(self) -> State:
        return self._state


def _own_trees(method: State, classes: int) -> State | None:
    """The default method's trees, with their slow leaves."""
    trees = method.get("experts", {}).get("trees")
    if not trees or not (count := trees["grown"]):
        return None
    slow = [lane(label) + SLOW for label in range(classes)]
    return {
        "forest": {name: array[:count] for name, array in trees["forest"].items()},
        "shares": trees["live"]["shares"][:count, :, slow].astype(np.float64, order="C"),
    }


def _stand_in(records: Chunk) -> State:
    """For any other method, trees grown on its records: a checkpoint must never decide what is imported."""
    if len(varying(records.values)):
        return STAND_IN.fit(records, np.random.default_rng(crc32(records.labels.tobytes())))
    counts = np.bincount(records.labels, minlength=records.classes).astype(np.float64)
    return {"forest": Forest.empty(1, 1)._asdict(), "shares": counts[None, None]}
