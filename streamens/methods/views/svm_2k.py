"""SVM-2K (Farquhar and others, 2005). Outputs are [class, record], as in co-regularisation."""

import numpy as np

from streamens.arrays import Floats
from streamens.methods.views.co_regularization import co_regularization, log_loss
from streamens.methods.views.sample import Rule, Views

MARGIN = 0.25  # that outputs may differ by for nothing; the best where the views meet their assumption
MOST_SCALE = 10.0  # of the outputs, as logits: labels that are all fitted would ask for an infinite one


def hinge(outputs: Floats, targets: Floats) -> tuple[float, Floats]:
    """Each class against the rest."""
    signs = 2 * targets - 1
    shortfall = np.maximum(1 - signs * outputs, 0)
    return shortfall.sum(), -signs * (shortfall > 0)


def beyond_margin(first: Floats, second: Floats) -> tuple[float, Floats, Floats]:
    gap = first - second
    excess = np.maximum(np.abs(gap) - MARGIN, 0)
    slopes = np.sign(gap) * (excess > 0)
    return excess.sum(), slopes, -slopes


def svm_2k(sample: Views) -> Rule:
    """An SVM for each view, held close on every record, labelled or not. The rule is their mean.

    One factor, fitted to the labels, turns it into logits.
    """
    from scipy.optimize import minimize_scalar

    everything = [np.vstack(pair) for pair in zip(sample.labelled, sample.unlabelled, strict=True)]
    rule = co_regularization(sample._replace(unlabelled=everything), beyond_margin, hinge)
    outputs, targets = rule.logits(np.hstack(sample.labelled)).T, sample.targets.T
    scale = minimize_scalar(lambda each: log_loss(each * outputs, targets)[0], bounds=(0, MOST_SCALE)).x
    return Rule(scale * rule.weights, scale * rule.bias)
