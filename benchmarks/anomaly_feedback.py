"""How much a little feedback sharpens the consensus, on generated votes.

    python benchmarks/anomaly_feedback.py [--records 20000] [--seeds 5]

A reviewer gives the true answer for some of the top-scoring records of the stream's first half. The figure
is the average precision on the second half, which has no feedback, as the mean over the seeds.
"""

import argparse

import numpy as np
import pyarrow as pa
from sklearn.metrics import average_precision_score

from streamens import Pipeline

PREVALENCE = 0.03
REVIEWS = (0, 10, 30, 100, 300)
ROUNDS = 10  # of reviewing
LOOKED_AT = 0.05  # the reviewer picks at random from this top share of the latest scores
GOOD = (0.75, 0.05)  # a good rule's hit rate and false-alarm rate


def rules_about(event, count, rng):
    return [rng.random(len(event)) < np.where(event, *GOOD) for _ in range(count)]


def random_rules(records, count, rng):
    return [rng.random(records) < rng.uniform(0.1, 0.4) for _ in range(count)]


def among_noise(truth, rng):
    """5 good rules, 20 random ones"""
    return rules_about(truth, 5, rng) + random_rules(len(truth), 20, rng)


def with_decoys(truth, rng):
    """4 good rules, 5 that agree on a harmless event, 6 random ones"""
    harmless = rng.random(len(truth)) < PREVALENCE
    return rules_about(truth, 4, rng) + rules_about(harmless, 5, rng) + random_rules(len(truth), 6, rng)


def with_a_loner(truth, rng):
    """3 good rules for half the anomalies, 1 for the other half, 6 random ones"""
    half = rng.random(len(truth)) < 0.5
    loner = rng.random(len(truth)) < np.where(truth & ~half, 0.9, 0.003)
    return [*rules_about(truth & half, 3, rng), loner, *random_rules(len(truth), 6, rng)]


def precision(scenario, records, reviews, seed):
    rng = np.random.default_rng(seed)
    truth = rng.random(records) < PREVALENCE
    votes = {f"rule{index}": column.astype(np.int8) for index, column in enumerate(scenario(truth, rng))}
    table = pa.table({"id": np.arange(records), **votes})
    pipeline = Pipeline(id="id", event="kind", anomaly={"votes": True, "feedback": "verdict"})

    def scores(rows):
        return np.nan_to_num(pipeline.process(table.take(rows)).table["anomaly_score"].to_numpy())

    first, second = np.array_split(np.arange(records), 2)
    for rows in np.array_split(first, ROUNDS):
        top = rows[np.argsort(-scores(rows))[: max(int(LOOKED_AT * len(rows)), reviews // ROUNDS)]]
        picked = rng.choice(top, reviews // ROUNDS, replace=False).tolist()
        pipeline.process([{"kind": "feedback", "id": row, "verdict": int(truth[row])} for row in picked])
    return average_precision_score(truth[second], scores(second))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=20_000)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    print("| Records reviewed |", " | ".join(map(str, REVIEWS)), "|")
    print("|---|" + "---:|" * len(REVIEWS))
    for scenario in (among_noise, with_decoys, with_a_loner):
        means = [
            np.mean([precision(scenario, options.records, reviews, seed) for seed in range(options.seeds)])
            for reviews in REVIEWS
        ]
        print(f"| {scenario.__doc__} |", " | ".join(f"{mean:.3f}" for mean in means), "|", flush=True)


if __name__ == "__main__":
    main()
