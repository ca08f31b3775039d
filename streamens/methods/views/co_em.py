"""Co-EM (Nigam and Ghani, 2000)."""

import numpy as np

from streamens.methods.members.kind import softmax
from streamens.methods.views.sample import Rule, Views, discriminant, independent

ROUNDS = 3


def co_em(sample: Views) -> Rule:
    """In turn, each view labels every unlabelled record softly, and the other learns from that."""
    everything = [np.vstack(pair) for pair in zip(sample.labelled, sample.unlabelled, strict=True)]
    rules = [discriminant(matrix, sample.targets) for matrix in sample.labelled]
    for teacher, pupil in [(0, 1), (1, 0)] * ROUNDS:
        targets = np.vstack([sample.targets, softmax(rules[teacher].logits(sample.unlabelled[teacher]))])
        rules[pupil] = discriminant(everything[pupil], targets)
    return independent(rules, targets)
