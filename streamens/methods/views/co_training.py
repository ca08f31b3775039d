"""Co-training (Blum and Mitchell, 1998)."""

import numpy as np

from streamens.arrays import Floats, Ints
from streamens.methods.views.sample import Rule, Views, discriminant, independent

ROUNDS = 5
SHARE_A_ROUND = 0.05  # of the unlabelled records, for each view: the less sure half is never labelled


def co_training(sample: Views) -> Rule:
    """Each view's classifier labels the records that it is surest of, in class proportion, for both."""
    known, targets, pool = sample
    quotas = np.round(SHARE_A_ROUND * len(pool[0]) * targets.mean(axis=0)).astype(np.int64)
    for _ in range(ROUNDS if quotas.any() else 0):
        for view in range(2):
            rows, labels = surest(discriminant(known[view], targets).logits(pool[view]), quotas)
            known = [np.vstack([old, new[rows]]) for old, new in zip(known, pool, strict=True)]
            targets = np.vstack([targets, np.eye(len(quotas))[labels]])
            pool = [np.delete(matrix, rows, axis=0) for matrix in pool]
    return independent([discriminant(matrix, targets) for matrix in known], targets)


def surest(logits: Floats, quotas: Ints) -> tuple[Ints, Ints]:
    """Rows and their labels: for each class, up to its quota of the rows that favour it by the most."""
    labels, ordered = logits.argmax(axis=1), np.sort(logits, axis=1)
    by_margin = np.argsort(ordered[:, -2] - ordered[:, -1], kind="stable")
    rows = np.concatenate(
        [by_margin[labels[by_margin] == label][:quota] for label, quota in enumerate(quotas)]
    )
    return rows, labels[rows]
