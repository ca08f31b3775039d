"""One frozen model in the window."""

import numpy as np

from streamens.arrays import Floats, Ints, standardised
from streamens.features.design import varying
from streamens.features.matrix import Schema
from streamens.methods.members.kind import Kind
from streamens.models.history import Chunk
from streamens.state import checks
from streamens.state.state import State


class Member:
    """Its model knows only the classes of its own chunk. Here they are put back in the stream's order.

    A number is learnt as its standard score in the chunk, so that no kind depends on the label's unit.
    """

    def __init__(self, kind: Kind, state: State, features: int) -> None:
        self.name: str = state["name"]
        self.born: int = state["born"]  # how many labels had been learnt by then
        self.merit: float = state["merit"]  # for the combiner to set
        self._state = state
        outputs = len(state["classes"]) if "classes" in state else 1
        self._model = None if state["fitted"] is None else kind.load(state["fitted"], features, outputs)

    @classmethod
    def restored(cls, kind: Kind, state: State, schema: Schema) -> "Member":
        if not schema.is_numeric:
            classes = checks.indices(state, "classes", None, below=schema.outputs)
            checks.array(state, "shares", np.float64, len(classes))
        return cls(kind, state, len(schema.layout))

    @classmethod
    def trained(cls, name: str, kind: Kind, chunk: Chunk, born: int, random: np.random.Generator) -> "Member":
        """If the labels or the records are all alike, it gives the chunk's class shares, or its mean."""
        model: State
        if chunk.is_numeric:
            scores, mean, deviation = standardised(chunk.labels)
            own, model = chunk._replace(labels=scores), {"mean": mean, "deviation": deviation, "shares": 0.0}
        else:
            classes, labels, counts = np.unique(chunk.labels, return_inverse=True, return_counts=True)
            own = chunk._replace(labels=labels, classes=len(classes))
            model = {"classes": classes, "shares": counts / len(labels)}
        can_learn = np.ptp(chunk.labels) > 0 and len(varying(chunk.values))
        fitted = kind.fit(own, random) if can_learn else None
        return cls(
            kind,
            {"name": name, "born": born, "merit": 1.0, "fitted": fitted, **model},
            len(chunk.is_category),
        )

    def predict(self, values: Floats, serials: Ints, outputs: int) -> Floats:
        """As [record, output]. A class that it never saw gets nothing."""
        predictions, state = np.zeros((len(values), outputs)), self._state
        own = state["shares"] if self._model is None else self._model.predict(values, serials)
        if "classes" in state:
            predictions[:, state["classes"]] = own
        else:
            predictions[:] = state["mean"] + state["deviation"] * own
        return predictions

    def state(self) -> State:
        return self._state | {"merit": self.merit}
