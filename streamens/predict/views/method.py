"""The streaming part that the two-view methods share."""

from collections.abc import Callable
from functools import partial

import numpy as np

from streamens.config.predict import PredictSettings
from streamens.libraries import repeatably
from streamens.outcome import NO_CLASS
from streamens.predict.counts import running_counts
from streamens.predict.history import Chunk, History
from streamens.predict.members.kind import Ints, normalised
from streamens.predict.members.linear import Linear
from streamens.predict.method import Method, Steps
from streamens.predict.recent import Recent
from streamens.predict.views.cca import cca
from streamens.predict.views.co_em import co_em
from streamens.predict.views.co_regularization import DISAGREEMENTS, co_regularization
from streamens.predict.views.co_training import co_training
from streamens.predict.views.sample import Rule, Sample
from streamens.predict.views.split import Split
from streamens.records.design import Design, varying
from streamens.records.receipts import Receipts
from streamens.state import State

MOST_COLUMNS = 256  # in a view, since a fit takes time in proportion to their cube

Fit = Callable[[Sample], Rule]
FITS: dict[str, Callable[[PredictSettings], Fit]] = {
    "co-training": lambda _: co_training,
    "co-em": lambda _: co_em,
    "cca": lambda _: cca,
    "co-regularization": lambda settings: partial(
        co_regularization, disagreement=DISAGREEMENTS[settings.disagreement]
    ),
}


class TwoViews(Method[Steps]):
    """A linear model, fitted afresh at each refit on the latest labels and the latest unlabelled records.

    Until there are two classes and a feature that varies, it predicts from the counts of the labels.
    `use_unlabelled=False` gives the supervised form, to measure what the unlabelled records add.
    """

    def __init__(
        self, settings: PredictSettings, seed: int, receipts: Receipts, use_unlabelled: bool = True
    ) -> None:
        self.split = Split(settings.views, seed)
        self._fit = FITS[settings.method](settings)
        self._use_unlabelled = use_unlabelled
        self._counts = np.zeros(0)
        self._model: Linear | None = None

    def run(self, steps: Steps) -> None:
        if self._model is None:
            support, self._counts = running_counts(self._counts, steps)
            steps.probabilities[steps.scored] = normalised(support)
            return
        scored, known = steps.scored, len(self._model.bias)
        steps.probabilities[scored, :known] = self._model.predict(steps.values, scored)
        steps.probabilities[scored, known:] = 0

    def refit(self, recent: Recent, history: History) -> None:
        labelled, latest = history.latest(history.chunk_size), recent.latest()
        if labelled.classes < 2 or not len(labelled.labels):
            return
        unlabelled = latest.values[(latest.labels == NO_CLASS) & self._use_unlabelled]
        both = labelled._replace(values=np.vstack([labelled.values, unlabelled]))
        if not len(varying(both.values)):
            return
        designs = _designs(both, self.split.sides(recent.layout))
        matrices = [design.matrix(both.values) for design in designs]
        centres = [matrix.mean(axis=0) for matrix in matrices]
        views = [matrix - centre for matrix, centre in zip(matrices, centres, strict=True)]
        count = len(labelled.labels)
        targets = np.eye(labelled.classes)[labelled.labels]
        with repeatably():
            weights, bias = self._fit(Sample([v[:count] for v in views], targets, [v[count:] for v in views]))
            bias = bias - np.concatenate(centres) @ weights
        design = Design(*map(np.concatenate, zip(*designs, strict=True)))
        self._model = Linear(design, np.ascontiguousarray(weights.T), bias)

    def state(self) -> State:
        return {"counts": self._counts, "model": self._model and self._model.state()}

    def restore(self, state: State) -> None:
        self._counts, self._model = state["counts"], state["model"] and Linear.restored(state["model"])


def _designs(chunk: Chunk, sides: Ints) -> list[Design]:
    """Each view's columns. Past the cap, those that vary least are left out: the rarest categories first."""
    design = Design.of(chunk)
    by_spread = np.argsort(-design.matrix(chunk.values).var(axis=0), kind="stable")
    chosen = (
        np.sort(by_spread[sides[design.feature[by_spread]] == view][:MOST_COLUMNS]) for view in range(2)
    )
    return [Design(*(array[columns] for array in design)) for columns in chosen]
