"""The one thing that entity history and the boosted trees follow, and how it joins the other predictions."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import Floats
from streamens.models.long_term.blend import BIAS, STACK, TERMS, TREES
from streamens.models.long_term.entities import LARGEST

LEAST_LOG = -12.0  # no expert has a veto


class Target(NamedTuple):
    """The number, or whether the class is the `focus`."""

    is_numeric: bool
    focus: int  # negative while no label has named it

    def of_labels(self, labels: Floats) -> Floats:
        if self.is_numeric:
            return labels.clip(-LARGEST, LARGEST)
        return np.where(np.isnan(labels), np.nan, labels == self.focus)

    def of_stack(self, out: NDArray[Any]) -> Floats:
        """Numbers, or log probabilities."""
        return out if self.is_numeric else np.log(np.maximum(out, 1e-30), dtype=np.float64)

    def figures(self, predictions: Floats) -> Floats:
        """One expert's predictions of the target: the number, or the log odds of the focus."""
        if self.is_numeric:
            return predictions[:, 0]
        if not self._is_among(predictions.shape[1]):
            return np.full(len(predictions), np.nan)
        others = np.delete(predictions, self.focus, axis=1)
        others[np.isnan(others)] = -np.inf
        return np.asarray(predictions[:, self.focus] - np.logaddexp.reduce(others, axis=1))

    def terms(self, predictions: Floats, figures: Floats) -> Floats:
        """The blend's, from the stack's and the sparse model's predictions and the trees' figures."""
        terms = np.zeros((len(predictions), TERMS, predictions.shape[2]))
        terms[:, :TREES], terms[:, TREES] = predictions, predictions[:, STACK]
        if self.is_numeric:
            terms[:, TREES, 0] = figures
            return terms
        if self._is_among(predictions.shape[2]):
            # The trees set the odds of the focus, and leave the other classes as the stack has them.
            gaps = figures - self.figures(predictions[:, STACK])
            terms[:, TREES, self.focus] += np.nan_to_num(gaps, posinf=0, neginf=0)
            terms[:, BIAS, self.focus] = 1
        logs = terms[:, :BIAS]
        logs[:] = np.maximum(logs - np.fmax.reduce(logs, axis=2, keepdims=True), LEAST_LOG)
        return terms

    def _is_among(self, classes: int) -> bool:
        return classes > max(self.focus, 1) and self.focus >= 0
