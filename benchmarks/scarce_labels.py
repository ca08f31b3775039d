"""Accuracy with few labels: the default beside river's forest, asking, and the two-view methods.

    python -m benchmarks.scarce_labels [FOLDER] [--share 0.02] [--seeds 5] [--only NAME]...

FOLDER holds CSV files whose last column is `label`. Without it, streams from river are used.
"""

import argparse
from functools import partial

import numpy as np

from benchmarks import peers
from benchmarks.streams import accuracies, load
from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.methods.choice import make_model
from streamens.methods.views.method import TwoViews
from streamens.stream.sampling import uniforms


def ours(table, share, seed, key="fraction", make=make_model, **predict):
    settings = {"label": "label", "seed": seed, "labels": {key: share}, "predict": predict}
    engine = Engine(load_config(None, settings | {"anomaly": {"enabled": False}}), make)
    return engine.step(table, np.arange(table.num_rows)).table["prediction"].combine_chunks()


def river_forest(table, share, seed):
    """The very labels that `labels.fraction` reveals."""
    return peers.river_forest_given(table, uniforms(np.arange(table.num_rows), seed) < share, seed)[0]


labels_only = partial(TwoViews, use_unlabelled=False)
LEARNERS = {"river forest": river_forest, "default": ours, "default, asking": partial(ours, key="ask_rate")}
for method in ("co-training", "co-em", "cca", "svm-2k"):
    LEARNERS[method] = partial(ours, method=method)
    LEARNERS[f"{method}, labels only"] = partial(ours, method=method, make=labels_only)
for loss in ("squared", "exponential", "bhattacharyya"):
    LEARNERS[f"co-regularization, {loss}"] = partial(ours, method="co-regularization", disagreement=loss)
LEARNERS["co-regularization, labels only"] = partial(ours, method="co-regularization", make=labels_only)
for method in ("bgcm", "vote"):
    LEARNERS[method] = partial(ours, method=method)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--share", type=float, default=0.02, help="of the labels, to learn from")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", action="append", choices=LEARNERS, metavar="NAME", help="a row to run")
    options = parser.parse_args()

    streams = load(options.folder)
    print("Accuracy % / balanced accuracy %, as means over the seeds")
    print(f"{'':32}", *(f"{name[:12]:>12}" for name in [*streams, "mean"]))
    for name in options.only or LEARNERS:
        runs = [
            [accuracies(table, LEARNERS[name](table, options.share, seed)) for table in streams.values()]
            for seed in range(options.seeds)
        ]
        figures = np.mean(runs, axis=0)
        cells = (f"{plain:5.1f} / {balanced:4.1f}" for plain, balanced in [*figures, figures.mean(axis=0)])
        print(f"{name:32}", *cells, flush=True)


if __name__ == "__main__":
    main()
