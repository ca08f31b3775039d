"""The streaming part that the two-view methods share."""

from collections.abc import Callable
from functools import partial

import numpy as np

from streamens.arrays import Ints, Singles, grown
from streamens.config.predict import PredictSettings
from streamens.features.design import Design, varying
from streamens.features.matrix import Schema
from streamens.libraries import repeatably
from streamens.methods.counts import running_counts
from streamens.methods.members.kind import normalised
from streamens.methods.members.linear import LinearModel
from streamens.methods.views.cca import cca
from streamens.methods.views.co_em import co_em
from streamens.methods.views.co_regularization import DISAGREEMENTS, co_regularization
from streamens.methods.views.co_training import co_training
from streamens.methods.views.sample import Rule, Views
from streamens.methods.views.split import Split
from streamens.methods.views.svm_2k import svm_2k
from streamens.models.history import Chunk, History
from streamens.models.recent import Recent
from streamens.models.stepwise import Steps, Stepwise
from streamens.outcome import NO_CLASS
from streamens.state import checks
from streamens.state.state import State
from streamens.stream.pending import Pending

MOST_COLUMNS = 256  # in a view, since a fit takes time in proportion to their cube

Fit = Callable[[Views], Rule]
FITS: dict[str, Callable[[PredictSettings], Fit]] = {
    "co-training": lambda _: co_training,
    "co-em": lambda _: co_em,
    "cca": lambda _: cca,
    "co-regularization": lambda settings: partial(
        co_regularization, disagreement=DISAGREEMENTS[settings.disagreement]
    ),
    "svm-2k": lambda _: svm_2k,
}


class TwoViews(Stepwise):
    """A linear model, fitted afresh at each refit on the latest labels and the latest unlabelled records.

    Until there are two classes and a feature that varies, it predicts from the counts of the labels.
    `use_unlabelled=False` gives the supervised form, to measure what the unlabelled records add.
    """

    def __init__(
        self, settings: PredictSettings, seed: int, pending: Pending, use_unlabelled: bool = True
    ) -> None:
        self.recent = Recent(settings.chunk_size)
        self._split = Split(settings.views, seed)
        self._fit = FITS[settings.method](settings)
        self._use_unlabelled = use_unlabelled
        self._counts = np.zeros(0)
        self._model: LinearModel | None = None

    def grow(self, schema: Schema) -> None:
        super().grow(schema)
        self._counts = grown(self._counts, (schema.outputs,))

    def run(self, steps: Steps, out: Singles) -> None:
        if self._model is None:
            out[steps.is_score] = normalised(running_counts(self._counts, steps))
        else:
            scored, values = steps.scored()
            predictions = self._model.predict(values, scored["serial"])
            out[steps.is_score] = grown(predictions, (len(scored), self.schema.outputs))

    def warnings(self) -> list[str]:
        return self._split.warnings(self.schema.layout)

    def refit(self, recent: Recent, history: History) -> None:
        labelled, latest = history.latest(history.chunk_size), recent.latest()
        if labelled.classes < 2 or not len(labelled.labels):
            return
        unlabelled = latest.values[(latest.labels == NO_CLASS) & self._use_unlabelled]
        both = labelled._replace(values=np.vstack([labelled.values, unlabelled]))
        if not len(varying(both.values)):
            return
        designs = _designs(both, self._split.sides(self.schema.layout))
        matrices = [design.matrix(both.values) for design in designs]
        centres = [matrix.mean(axis=0) for matrix in matrices]
        views = [matrix - centre for matrix, centre in zip(matrices, centres, strict=True)]
        count = len(labelled.labels)
        targets = np.eye(labelled.classes)[labelled.labels]
        with repeatably():
            weights, bias = self._fit(Views([v[:count] for v in views], targets, [v[count:] for v in views]))
            bias = bias - np.concatenate(centres) @ weights
        design = Design(*map(np.concatenate, zip(*designs, strict=True)))
        self._model = LinearModel(design, np.ascontiguousarray(weights.T), bias)

    def state(self) -> State:
        return {"counts": self._counts, "model": self._model and self._model.state()}

    def restore(self, state: State) -> None:
        self._counts = checks.array(state, "counts", np.float64, self.schema.outputs)
        self._model = state["model"] and LinearModel.restored(state["model"], len(self.schema.layout), None)


def _designs(chunk: Chunk, sides: Ints) -> list[Design]:
    """Each view's columns. Past the cap, those that vary least are left out: the rarest categories first."""
    design = Design.of(chunk)
    by_spread = np.argsort(-design.matrix(chunk.values).var(axis=0), kind="stable")
    chosen = (
        np.sort(by_spread[sides[design.feature[by_spread]] == view][:MOST_COLUMNS]) for view in range(2)
    )
    return [Design(*(array[columns] for array in design)) for columns in chosen]
