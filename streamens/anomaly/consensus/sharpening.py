"""Weights corrected by feedback: a logistic regression that starts from the weights learnt without it.

People mostly review alerts, so the cases are no fair sample, and a voter's hit rate among them would
mislead. The odds of a confirmation given the votes do not depend on how the cases were picked.
"""

from typing import NamedTuple

import numpy as np

from streamens.anomaly.consensus.cases import Cases
from streamens.anomaly.consensus.votes import Floats
from streamens.compiled.kernel import kernel

STRONGEST_EVIDENCE = 12.0  # so that one wild case cannot decide a weight
EVEN_ODDS = 2.0  # before feedback, a record that scores this far above the usual is as likely real as not
WEIGHT_VARIANCE = 0.12  # of the prior; any looser, and a few cases lend weight to useless voters by luck
OFFSET_VARIANCE = 4.0  # loose, yet not so loose that dismissals alone teach nothing
STEEPEST = 3.0  # log odds for each unit of score, in the prior
LEAST_KEPT = 0.01  # of a voter's weight, so that firing always raises the score
LEAST_CURVATURE = 0.05  # damps Newton's step on cases that the model is sure of
STEPS, SWEEPS = 8, 4


class Problem(NamedTuple):
    inputs: Floats  # [coefficient, case]
    confirmed: Floats
    importance: Floats  # of each case
    prior: Floats  # each coefficient's mean; then its variance and its lower bound
    variance: Floats
    least: Floats


def sharpened(weights: Floats, originality: Floats, usual: Floats, cases: Cases) -> Floats:
    """Positive weights, on any scale."""
    prior = weights * min(1, STEEPEST / weights.sum())
    surprise = np.nan_to_num(np.minimum(cases.votes.evidence, STRONGEST_EVIDENCE) - usual)
    problem = Problem(
        inputs=np.ascontiguousarray(np.vstack([surprise.T, np.ones(len(cases))])),
        confirmed=cases.confirmed,
        importance=cases.freshness,
        prior=np.append(prior, -EVEN_ODDS * prior.sum()),
        variance=np.append(WEIGHT_VARIANCE * originality, OFFSET_VARIANCE),
        least=np.append(LEAST_KEPT * prior, -np.inf),
    )
    coefficients = problem.prior.copy()
    fit(problem, coefficients, np.empty((2, len(cases))))
    return coefficients[:-1]


@kernel
def fit(problem: Problem, coefficients: Floats, scratch: Floats) -> None:
    """Newton's method on the log posterior, each step solved one bounded coordinate at a time."""
    inputs, errors, curvatures = problem.inputs, scratch[0], scratch[1]
    for _ in range(STEPS):
        for case in range(len(errors)):
            log_odds = 0.0
            for index in range(len(inputs)):
                log_odds += coefficients[index] * inputs[index, case]
            chance = 1 / (1 + np.exp(-log_odds))
            errors[case] = problem.importance[case] * (chance - problem.confirmed[case])
            curvatures[case] = problem.importance[case] * max(chance * (1 - chance), LEAST_CURVATURE)
        for turn in range(SWEEPS * len(inputs)):
            index = turn % len(inputs)
            curvature = 1 / problem.variance[index]
            slope = curvature * (coefficients[index] - problem.prior[index])
            for case in range(len(errors)):
                slope += errors[case] * inputs[index, case]
                curvature += curvatures[case] * inputs[index, case] ** 2
            moved = max(coefficients[index] - slope / curvature, problem.least[index])
            for case in range(len(errors)):
                errors[case] += (moved - coefficients[index]) * curvatures[case] * inputs[index, case]
            coefficients[index] = moved
