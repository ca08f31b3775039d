"""Co-regularisation (Sindhwani, Niyogi and Belkin, 2005), with three measures of disagreement.

Logits are [class, record] here, so that sums over a few classes run along whole rows.
"""

from collections.abc import Callable

import numpy as np

from streamens.arrays import Floats
from streamens.methods.views.sample import Rule, Views

PENALTY = 1.0  # on squared weights, as in scikit-learn's logistic regression
BIAS_PENALTY = 0.01  # keeps the bias of a class with no label finite
AGREEMENT = 50.0  # the unlabelled records together count as at most this many labels
MOST_ITERATIONS = 30  # bounds the time that one refit can take
STEEPEST = 3.0  # the exponential goes on as a straight line from here, so that no record outweighs the rest

# From both views' logits: the sum over the records, and its gradient for each view.
Disagreement = Callable[[Floats, Floats], tuple[float, Floats, Floats]]
# From one view's logits and the one-hot targets: the sum over the records, and its gradient.
Loss = Callable[[Floats, Floats], tuple[float, Floats]]


def log_loss(logits: Floats, targets: Floats) -> tuple[float, Floats]:
    logs = _log_softmax(logits)
    return -(targets * logs).sum(), np.exp(logs) - targets


def squared(first: Floats, second: Floats) -> tuple[float, Floats, Floats]:
    """The squared distance between the views' logits."""
    gap = first - second
    gap -= gap.mean(axis=0)
    return float((gap * gap).sum()), 2 * gap, -2 * gap


def exponential(first: Floats, second: Floats) -> tuple[float, Floats, Floats]:
    """Co-boosting's: exp(-margin) of each view, on the label that the other gives it, softly."""
    total, gradients = 0.0, [np.zeros_like(first), np.zeros_like(first)]
    for own, (pupil, teacher) in enumerate([(first, second), (second, first)]):
        shares, shortfall = np.exp(_log_softmax(teacher)), pupil.mean(axis=0) - pupil
        slope = np.exp(np.minimum(shortfall, STEEPEST))
        loss = slope * (1 + np.maximum(shortfall - STEEPEST, 0))
        expected = (shares * loss).sum(axis=0)
        total += expected.sum()
        gradients[own] += (shares * slope).mean(axis=0) - shares * slope
        gradients[1 - own] += shares * (loss - expected)
    return total, gradients[0], gradients[1]


def bhattacharyya(first: Floats, second: Floats) -> tuple[float, Floats, Floats]:
    """-log of the sum over classes of sqrt(p1 p2)."""
    first, second = _log_softmax(first), _log_softmax(second)
    mean = (first + second) / 2
    shared = _log_softmax(mean)
    overlap = np.exp(shared)
    return float((shared - mean)[0].sum()), (np.exp(first) - overlap) / 2, (np.exp(second) - overlap) / 2


DISAGREEMENTS: dict[str, Disagreement] = {
    each.__name__: each for each in (squared, exponential, bhattacharyya)
}


def co_regularization(sample: Views, disagreement: Disagreement, loss: Loss = log_loss) -> Rule:
    """A linear model for each view, fitted together. The rule is the mean of their logits."""
    from scipy.optimize import minimize

    labelled = [np.c_[view, np.ones(len(view))] for view in sample.labelled]
    # No bias here, or the views could agree by giving every record one class. The columns are centred.
    unlabelled = [np.c_[view, np.zeros(len(view))] for view in sample.unlabelled]
    targets, split = sample.targets.T, [labelled[0].shape[1]]
    penalty = np.concatenate(
        [np.r_[np.full(view.shape[1], PENALTY), BIAS_PENALTY] for view in sample.labelled]
    )
    each_unlabelled = AGREEMENT / max(len(unlabelled[0]), AGREEMENT)

    def objective(flat: Floats) -> tuple[float, Floats]:
        both = flat.reshape(len(targets), -1)
        views = np.split(both, split, axis=1)
        apart, *pulls = disagreement(views[0] @ unlabelled[0].T, views[1] @ unlabelled[1].T)
        value, gradients = each_unlabelled * apart + (penalty * both * both).sum() / 2, []
        for weights, known, unknown, pull in zip(views, labelled, unlabelled, pulls, strict=True):
            own, slopes = loss(weights @ known.T, targets)
            value += own
            gradients.append(slopes @ known + each_unlabelled * (pull @ unknown))
        return value, (np.hstack(gradients) + penalty * both).ravel()

    start = np.zeros(len(targets) * len(penalty))
    best = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": MOST_ITERATIONS}).x
    first, second = np.split(best.reshape(len(targets), -1).T / 2, split)
    return Rule(np.vstack([first[:-1], second[:-1]]), first[-1] + second[-1])


def _log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(axis=0)
    return shifted - np.log(np.exp(shifted).sum(axis=0))  # type: ignore[no-any-return]
