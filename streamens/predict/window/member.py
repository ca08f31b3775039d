"""One frozen model in the window."""

import numpy as np

from streamens.predict.history import Chunk
from streamens.predict.members.kind import Floats, Ints, Kind
from streamens.records.design import varying
from streamens.state import State


class Member:
    """Its model knows only the classes of its own chunk. Here they are put back in the stream's order."""

    def __init__(self, kind: Kind, state: State) -> None:
        self.name: str = state["name"]
        self.born: int = state["born"]  # how many labels had been learnt by then
        self.merit: float = state["merit"]  # for the combiner to set
        self._state = state
        self._model = None if state["fitted"] is None else kind.load(state["fitted"])

    @classmethod
    def trained(cls, name: str, kind: Kind, chunk: Chunk, born: int, random: np.random.Generator) -> "Member":
        """A chunk of one class, or with nothing to tell its records apart, gives its class shares."""
        classes, labels, counts = np.unique(chunk.labels, return_inverse=True, return_counts=True)
        fitted = None
        if len(classes) > 1 and len(varying(chunk.values)):
            fitted = kind.fit(chunk._replace(labels=labels, classes=len(classes)), random)
        model = {"classes": classes, "shares": counts / len(labels), "fitted": fitted}
        return cls(kind, {"name": name, "born": born, "merit": 1.0, **model})

    def predict(self, values: Floats, rows: Ints, outputs: int) -> Floats:
        """As [row, output]. A class that it never saw gets nothing."""
        said = np.zeros((len(rows), outputs))
        own = self._state["shares"] if self._model is None else self._model.predict(values, rows)
        said[:, self._state["classes"]] = own
        return said

    def state(self) -> State:
        return self._state | {"merit": self.merit}
