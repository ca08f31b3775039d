"""Generated votes, and the loop that scores a block and then learns from it."""

import numpy as np

from streamens.anomaly.consensus import VoteColumns

BLOCK = 500


def verdicts(seed=0, rows=8000, prevalence=0.03, good=5, useless=20, clones=0, flip=0.005):
    """The good voters come first, and the clones, which copy the last useless one, last."""
    rng = np.random.default_rng(seed)
    truth = rng.random(rows) < prevalence
    chances = [np.where(truth, rng.uniform(0.6, 0.9), rng.uniform(0.02, 0.1)) for _ in range(good)]
    chances += [rng.uniform(0.1, 0.4) for _ in range(useless)]
    columns = [rng.random(rows) < chance for chance in chances]
    columns += [columns[-1] ^ (rng.random(rows) < flip) for _ in range(clones)]
    return np.column_stack(columns).astype(float), truth


def names_of(values):
    return tuple(f"v{index}" for index in range(values.shape[1]))


def as_votes(values):
    columns = VoteColumns()
    columns.learn(names_of(values), values)
    return columns.votes(names_of(values), values)


def rows_of(votes, rows):
    return votes._replace(evidence=votes.evidence[rows], fired=votes.fired[rows])


def replay(consensus, values, feedback=None):
    """The scores after the first block. `feedback` holds 1, 0 or NaN for each record."""
    names, columns, scores = names_of(values), VoteColumns(), []
    for start in range(0, len(values), BLOCK):
        block = values[start : start + BLOCK]
        scores.append(consensus.score(columns.votes(names, block)))
        columns.learn(names, block)
        votes = columns.votes(names, block)
        if feedback is not None:
            answers = feedback[start : start + BLOCK]
            known = ~np.isnan(answers)
            consensus.confirm(rows_of(votes, known), answers[known].astype(np.int64))
        consensus.learn(votes)
    return np.concatenate(scores[1:])


def weights(consensus):
    return np.array([voter.weight for voter in consensus.voters()])
