"""How well cluster ensembles find known groups, and how their time grows with the chunk.

    python benchmarks/clusters.py [--seeds 5] [methods] [river] [time]

Each record is placed before it is learnt from. NMI is I / sqrt(H1 H2) against the true groups, over all
records but those of our warm-up, as the mean and the standard deviation over the seeds. "Base" is the mean
NMI of the default's base clusterings, each taken chunk by chunk since their ids do not last, and the
"default" beside it is taken the same way.
"""

import argparse
from itertools import pairwise, product
from time import perf_counter

import numpy as np
import pyarrow as pa
from river import cluster, datasets, preprocessing
from sklearn import datasets as generators
from sklearn.metrics import normalized_mutual_info_score

from streamens import Pipeline
from streamens.cluster.registry import METHODS
from streamens.cluster.stage import WARM_UP

RECORDS = 4000
CHUNK_SIZES = 1000, 2000, 4000, 16_000, 64_000
# Each river clusterer gets the best of its grid and of two scalers, chosen with the truth in hand.
SCALERS = {preprocessing.StandardScaler: 1, preprocessing.MinMaxScaler: 5}  # factors, so one grid suits both
GRIDS = {
    cluster.KMeans: {"n_clusters": [7], "halflife": [0.02, 0.1, 0.5], "sigma": [0.1, 1], "mu": [0, 1.5]},
    cluster.STREAMKMeans: {"n_clusters": [7], "chunk_size": [100], "halflife": [0.1, 0.5], "sigma": [0.1, 1]},
    cluster.CluStream: {
        "n_macro_clusters": [7],
        "max_micro_clusters": [30],
        "halflife": [0.5],
        "sigma": [0.1, 1],
    },
    cluster.DBSTREAM: {
        "clustering_threshold": [2, 2.5, 3, 4],
        "fading_factor": [0.001],
        "intersection_factor": [0.3, 0.9],
    },
    cluster.DenStream: {"epsilon": [1.5, 2, 3], "decaying_factor": [0.005], "n_samples_init": [100]},
}


def streams(seed):
    """Values and true groups. The seed draws the generated streams; ImageSegments keeps its order."""
    segments = list(datasets.ImageSegments())
    digits, order = generators.load_digits(), np.random.default_rng(seed).permutation(1797)
    blobs, truth = generators.make_blobs(RECORDS, 8, centers=5, cluster_std=2.5, random_state=seed)
    return {
        "ImageSegments": (np.array([[*x.values()] for x, _ in segments]), np.array([y for _, y in segments])),
        "half rings": generators.make_moons(RECORDS, noise=0.07, random_state=seed),
        "digits": (digits.data[order], digits.target[order]),
        "drifting blobs": (blobs + np.linspace(0, 5, RECORDS)[:, None], truth),
    }


def nmi(truth, found):
    return normalized_mutual_info_score(truth, found, average_method="geometric")


def pipeline_for(seed=0, **clusters):
    return Pipeline(seed=seed, anomaly={"enabled": False}, clusters=clusters)


def table_of(values):
    return pa.table({f"x{at:02}": column + 0.0 for at, column in enumerate(values.T)})


def ours(values, truth, seed, count=None, **clusters):
    pipeline = pipeline_for(seed, count=count or len(set(truth)), **clusters)
    return nmi(truth[WARM_UP:], pipeline.process(table_of(values)).table["cluster"][WARM_UP:])


def by_chunk(values, truth, seed):
    """The default's NMI and the mean of its base clusterings', on the records that follow each fit."""
    pipeline, table = pipeline_for(seed, count=len(set(truth))), table_of(values)
    pipeline.process(table[:WARM_UP])
    ends, scores = [128, 256, 512, *range(1000, len(values), 1000), len(values)], []
    for start, stop in pairwise(ends):
        base = pipeline._engine._clusters._placer.regions.find(values[start:stop])
        found = pipeline.process(table[start:stop]).table["cluster"]
        scores.append(
            [nmi(truth[start:stop], found), np.mean([nmi(truth[start:stop], each) for each in base])]
        )
    return np.average(scores, axis=0, weights=np.diff(ends))


def spread(figures):
    return f"{np.mean(figures):.3f} ± {np.std(figures):.3f}"


def methods(seeds):
    drawn = [streams(seed) for seed in seeds]

    def line(title, score):
        cells = [spread([score(*each[name], seed) for seed, each in enumerate(drawn)]) for name in drawn[0]]
        print("|", " | ".join([title, *cells]), "|", flush=True)

    print("| NMI |", " | ".join(drawn[0]), "|\n|---|" + "---:|" * len(drawn[0]))
    line("default, by chunk", lambda *run: by_chunk(*run)[0])
    line("base, by chunk", lambda *run: by_chunk(*run)[1])
    line("default, `auto`", lambda *run: ours(*run, count="auto"))
    line("default, 30 candidates", lambda *run: ours(*run, candidates=30))
    line("default, `auto`, 30 candidates", lambda *run: ours(*run, count="auto", candidates=30))
    line("`vote`, 30 candidates", lambda *run: ours(*run, method="vote", candidates=30))
    for method in METHODS:
        line(f"`{method}`", lambda *run, method=method: ours(*run, method=method))


def rivers_own(values, truth, scaler, model):
    found = []
    for row in values.tolist():
        scaler.learn_one(x := dict(enumerate(row)))
        x = {name: SCALERS[type(scaler)] * value for name, value in scaler.transform_one(x).items()}
        found.append(model.predict_one(x) if len(found) >= WARM_UP else -1)
        model.learn_one(x)
    return nmi(truth[WARM_UP:], found[WARM_UP:])


def river(seeds):
    values, truth = streams(0)["ImageSegments"]

    def scores(kind, scaler, settings):
        seeded = [{"seed": seed} for seed in seeds] if "sigma" in settings else [{}]
        return [rivers_own(values, truth, scaler(), kind(**settings, **each)) for each in seeded]

    print("| ImageSegments | NMI | Setting |\n|---|---:|---|")
    print(f"| streamens | {spread([ours(values, truth, seed) for seed in seeds])} | `--clusters 7` |")
    for kind, grid in GRIDS.items():
        choices = product(SCALERS, (dict(zip(grid, each, strict=True)) for each in product(*grid.values())))
        runs = ((scores(kind, *choice), *choice) for choice in choices)
        figures, scaler, settings = max(runs, key=lambda run: np.mean(run[0]))
        print(f"| {kind.__name__} | {spread(figures)} | {scaler.__name__}, {settings} |", flush=True)


def time(_):
    """Over one chunk and its fit, after a first that warms up."""
    print("| Microseconds a record |", " | ".join(f"{size:,}" for size in CHUNK_SIZES), "|")
    print("|---|" + "---:|" * len(CHUNK_SIZES))
    for name in ("hbgf", "cspa", "correlation"):
        cells = []
        for size in CHUNK_SIZES:
            if size > (METHODS[name].most_records or size):
                cells.append("refused")
                continue
            table = table_of(generators.make_blobs(2 * size, 10, centers=5, random_state=0)[0])
            pipeline = pipeline_for(count=5, method=name, chunk_size=size)
            pipeline.process(table[:size])
            began = perf_counter()
            pipeline.process(table[size:])
            cells.append(f"{(perf_counter() - began) / size * 1e6:.0f}")
        print("|", " | ".join([f"`{name}`", *cells]), "|", flush=True)


def main():
    parts = {part.__name__: part for part in (methods, river, time)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; all by default")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](range(options.seeds))
        print()


if __name__ == "__main__":
    main()
