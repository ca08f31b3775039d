"""Whether the sources have anything to do with this stream."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from streamens.arrays import Floats
from streamens.errors import first_few
from streamens.features.matrix import Feature
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.parsing.classes import MAX_CLASSES, Classes

if TYPE_CHECKING:
    from streamens.methods.transfer.source import SourceModel

ENOUGH = 32  # records or labels to judge by: the first few may well have only a rare field or a new class
MOST_LISTED = 12


class Overlap:
    """Counts the stream's labels, learnt or withheld, since the sources' classes have codes there too."""

    def __init__(self, classes: Classes) -> None:
        self._classes = classes
        self._counts = np.zeros(MAX_CLASSES, dtype=np.int64)

    def watch(self, labels: Floats) -> None:
        self._counts += np.bincount(labels[labels >= 0].astype(np.int64), minlength=MAX_CLASSES)

    def faults(
        self, sources: list["SourceModel"], layout: tuple[Feature, ...], records: int, ended: bool
    ) -> Iterator[str]:
        """One for each source that shares no field or no class. Before the end, only if that is sure."""
        seen = np.flatnonzero(self._counts).tolist()
        fields_are_known = records > 0 if ended else records >= ENOUGH
        classes_are_known = bool(seen) if ended else len(seen) > 1 and self._counts.sum() >= ENOUGH
        for source in sources:
            its, ours = _telling(source.layout), _telling(layout)
            if fields_are_known and not len(source.shared(ours)):
                yield _fault(source, "field", [f.name for f in its], [f.name for f in ours])
            elif classes_are_known and {*map(self._classes.code_of, source.classes)}.isdisjoint(seen):
                yield _fault(source, "class", source.classes, [self._classes.names[code] for code in seen])

    def state(self) -> State:
        return {"counts": self._counts}

    def restore(self, state: State) -> None:
        self._counts = checks.array(state, "counts", np.int64, MAX_CLASSES)


def _telling(layout: tuple[Feature, ...]) -> tuple[Feature, ...]:
    """Nearly every stream has a time, so sharing one shows nothing, unless there is nothing else."""
    return tuple(feature for feature in layout if not feature.from_time) or layout


def _fault(source: "SourceModel", what: str, its: list[str], ours: list[str]) -> str:
    return (
        f"the warm start {source.name} shares no {what} with the stream: "
        f"it has {_listed(its)}, and the stream has {_listed(ours)}"
    )


def _listed(names: list[str]) -> str:
    return first_few([*map(repr, dict.fromkeys(names))], MOST_LISTED) or "none"
