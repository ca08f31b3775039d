"""Rule ensembles (Friedman and Popescu, 2008)."""

from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from streamens.arrays import Floats, Ints
from streamens.features.design import Design
from streamens.libraries import repeatably
from streamens.methods.members.conjunctions import Conjunctions, tree_rules
from streamens.methods.members.kind import Fitted, Kind, Positive, TreeCount, softmax
from streamens.methods.members.linear import MOST_ITERATIONS, logits
from streamens.models.history import Chunk
from streamens.state import checks
from streamens.state.state import State

TOLERANCE = 0.01  # of liblinear: its default takes longer, and is no more accurate


class WeightedRules(NamedTuple):
    """A weighted sum of the rules that hold and of the features: a number, or each class's logit."""

    rules: Conjunctions
    design: Design
    weights: Floats  # [output, term]: the rules, then the design's columns
    bias: Floats

    def predict(self, values: Floats, serials: Ints) -> Floats:
        sums = logits(_terms(self.rules, self.design, values), self.weights, self.bias)
        return softmax(sums) if len(self.bias) > 1 else sums


class RuleEnsemble(Kind, frozen=True):
    """Short rules from boosted trees, beside linear terms. A lasso keeps few: the lower `C`, the fewer."""

    trees: TreeCount = 30
    max_depth: Annotated[int, Meta(ge=1, le=6)] = 3
    C: Positive = 1.0

    @property
    def regresses(self) -> bool:
        return True

    def fit(self, chunk: Chunk, random: np.random.Generator) -> State:
        rules, design = tree_rules(chunk, self.trees, self.max_depth, random), Design.of(chunk)
        with repeatably():
            weights, bias = self._lasso(_terms(rules, design, chunk.values), chunk, random)
        kept = weights.any(axis=0)
        kept_rules, kept_columns = np.split(kept, [len(rules.lengths)])
        return {
            "rules": rules.at(kept_rules)._asdict(),
            "design": {name: array[kept_columns] for name, array in design._asdict().items()},
            "weights": np.ascontiguousarray(weights[:, kept]),
            "bias": bias,
        }

    def load(self, fitted: State, features: int, outputs: int) -> Fitted:
        rules = Conjunctions.restored(fitted["rules"], features)
        design = Design.restored(fitted["design"], features)
        weights = checks.array(
            fitted, "weights", np.float64, outputs, len(rules.lengths) + len(design.feature)
        )
        return WeightedRules(rules, design, weights, checks.array(fitted, "bias", np.float64, outputs))

    def _lasso(self, terms: Floats, chunk: Chunk, random: np.random.Generator) -> tuple[Floats, Floats]:
        from sklearn.linear_model import Lasso, LogisticRegression

        if chunk.is_numeric:
            records, columns = terms.shape
            lasso = Lasso(1 / (self.C * records), precompute=records > columns, max_iter=MOST_ITERATIONS)
            lasso.fit(terms, chunk.labels)
            return lasso.coef_[None], np.array([lasso.intercept_])
        seed = int(random.integers(2**31))
        model = LogisticRegression(C=self.C, l1_ratio=1, solver="liblinear", tol=TOLERANCE, random_state=seed)
        weights, bias = np.zeros((chunk.classes, terms.shape[1])), np.zeros(chunk.classes)
        for label in range(chunk.classes == 2, chunk.classes):  # each against the rest; two need only one
            model.fit(terms, chunk.labels == label)
            weights[label], bias[label] = model.coef_[0], model.intercept_[0]
        return weights, bias


def _terms(rules: Conjunctions, design: Design, values: Floats) -> Floats:
    return np.hstack([rules.hold(values), design.matrix(values)])
