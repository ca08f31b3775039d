"""Consensus regularisation (Luo, Zhuang, Xiong, Xiong and He, 2008)."""

from typing import NamedTuple

import numpy as np

from streamens.arrays import Floats, Ints
from streamens.features.design import Design
from streamens.libraries import repeatably
from streamens.methods.members.kind import softmax
from streamens.methods.members.linear import LinearModel
from streamens.methods.transfer.panel import Panel
from streamens.models.history import Chunk
from streamens.outcome import NO_CLASS
from streamens.state.state import State

THETA = 1.0  # for each source: what full agreement on the stream is worth, in nats of its mean log loss
MOST_ITERATIONS = 60  # bounds the time that one chunk can take


class SourceProblem(NamedTuple):
    """One source's part of the problem. Both matrices end in a column of ones."""

    own: Floats  # [its labelled record, column]
    labels: Ints
    target: Floats  # [the stream's record, column]
    classes: Floats  # [its class, the stream's class]: 1 where they are the same


def loss(flat: Floats, tasks: list[SourceProblem], theta: float) -> tuple[float, Floats]:
    """The sources' penalised log losses, less their agreement on the stream; and the gradient.

    Agreement is the squared length of their mean prediction. With two classes that is (P(+) - P(-))^2, but
    for a constant and the factor 2.
    """
    models = _unflattened(flat, tasks)
    predictions = [softmax(task.target @ weights.T) for task, weights in zip(tasks, models, strict=True)]
    mean = np.mean([own @ task.classes for task, own in zip(tasks, predictions, strict=True)], axis=0)
    worth = 2 * theta / max(len(mean), 1)
    total, gradients = -worth * len(tasks) * (mean**2).sum(), []
    for task, weights, own in zip(tasks, models, predictions, strict=True):
        errors, truth = softmax(task.own @ weights.T), (np.arange(len(task.labels)), task.labels)
        total += ((weights**2).sum() / 2 - np.log(errors[truth] + 1e-300).sum()) / len(errors)
        errors[truth] -= 1
        pull = mean @ task.classes.T
        pull = own * (pull - (own * pull).sum(axis=1, keepdims=True))
        gradients.append((weights + errors.T @ task.own) / len(errors) - 2 * worth * pull.T @ task.target)
    return float(total), np.concatenate([gradient.ravel() for gradient in gradients])


def fitted(tasks: list[SourceProblem], theta: float) -> list[Floats]:
    """Each source's weights, as [class, column]. Agreement is not convex, so each first learns alone."""
    from scipy.optimize import minimize

    flat = np.zeros(sum(len(task.classes) * task.own.shape[1] for task in tasks))
    with repeatably():
        for worth in (0.0, theta):
            options = {"maxiter": MOST_ITERATIONS}
            flat = minimize(loss, flat, (tasks, worth), "L-BFGS-B", jac=True, options=options).x
    return _unflattened(flat, tasks)


def _unflattened(flat: Floats, tasks: list[SourceProblem]) -> list[Floats]:
    ends = np.cumsum([len(task.classes) * task.own.shape[1] for task in tasks])[:-1]
    return [
        part.reshape(len(task.classes), -1) for part, task in zip(np.split(flat, ends), tasks, strict=True)
    ]


class Agreeing(Panel):
    """One logistic regression on each source's records, trained together to agree on the stream's.

    They use only the fields that the stream has. Until the first refit the sources' trees are averaged.
    """

    _models: tuple[LinearModel, ...] = ()

    @property
    def experts(self) -> list[str]:
        return ["sources"]

    def predict(self, values: Floats, classes: int) -> Floats:
        if self._models:
            rows, pairs = np.arange(len(values)), zip(self.sources, self._models, strict=True)
            own = [model.predict(source.translated(values, self._layout), rows) for source, model in pairs]
            predictions = self._in_common(own, classes)
        else:
            predictions = super().predict(values, classes)
        totals = np.cumsum(predictions, axis=0)[-1:]  # unlike `sum`, adds in one order whatever the shape
        return totals / len(predictions)

    def refit(self, chunk: Chunk, random: np.random.Generator) -> None:
        layout, designs, tasks = self._layout, [], []
        for source, numbers in zip(self.sources, self._classes, strict=True):
            records, shared = source.records, source.shared(layout)
            values = np.full_like(records.values, np.nan)
            values[:, shared] = records.values[:, shared]
            designs.append(design := Design.of(records._replace(values=values)))
            own, target = (
                np.c_[design.matrix(each), np.ones(len(each))]
                for each in (values, source.translated(chunk.values, layout))
            )
            same = np.eye(chunk.classes)[numbers] * (numbers != NO_CLASS)[:, None]
            tasks.append(SourceProblem(own, records.labels, target, same))
        self._models = tuple(
            LinearModel(design, weights[:, :-1].copy(), weights[:, -1] + np.log(source.class_weights))
            for source, design, weights in zip(self.sources, designs, fitted(tasks, THETA), strict=True)
        )

    def state(self) -> State:
        return {"models": [model.state() for model in self._models]}

    def restore(self, state: State) -> None:
        pairs = zip(state["models"], self.sources, strict=bool(state["models"]))
        self._models = tuple(
            LinearModel.restored(own, len(each.layout), len(each.classes)) for own, each in pairs
        )
