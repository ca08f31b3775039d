"""What a warm start, lwe, consensus regularisation and bgcm gain, on generated streams.

    python benchmarks/transfer.py [--records 3000] [--seeds 5]

Each figure is the accuracy over the whole stream, as the mean and the standard deviation over the seeds.
A record with no prediction counts as wrong.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))  # the streams are those of the tests

from tests.models import generated
from tests.models.generated import accuracy, checkpoint_of

FEW = 0.02


def conflicting(records, seed, folder):
    """Two sources whose concepts conflict, no labels"""
    sources = [
        checkpoint_of(generated.two_regions(records, seed, right_in=side), folder / f"{side}")
        for side in (0, 1)
    ]
    stream = generated.two_regions(records, seed)
    methods = ("average", "lwe", "consensus-regularization")
    return {method: accuracy(stream, 0, seed, method=method, warm_start=sources) for method in methods}


def shifted(records, seed, folder):
    """Two sources whose boundaries lie to one side of the stream's, no labels"""
    sources = [checkpoint_of(generated.shifted(records, seed, by), folder / f"{by}") for by in (0.8, 1.4)]
    stream = generated.shifted(records, seed, 0)
    methods = ("average", "lwe", "consensus-regularization")
    return {method: accuracy(stream, 0, seed, method=method, warm_start=sources) for method in methods}


def warm_or_cold(records, seed, folder):
    """The default method, 2% of labels"""
    stream = generated.waves(records, seed)
    sources = {"a like source": generated.waves(records, seed + 1000)}
    sources["a source with its classes swapped"] = generated.waves(records, seed + 1000, swapped=True)
    return {"no source": accuracy(stream, FEW, seed)} | {
        name: accuracy(stream, FEW, seed, warm_start=[checkpoint_of(source, folder / name)])
        for name, source in sources.items()
    }


def clustered(records, seed, folder):
    """Each cluster is of one class, 2% of labels"""
    stream = generated.blobs(records, seed)
    return {method: accuracy(stream, FEW, seed, method=method) for method in ("vote", "bgcm", "adaptive")}


def other_systems(records, seed, folder):
    """Three systems' predictions and two's cluster ids, no features or labels"""
    stream, settings = generated.opinions(records, seed), {"method": "bgcm", "predictions": ["a", "b", "c"]}
    return {
        "the best system": max(
            np.mean(stream[name].to_numpy() == stream["label"].to_numpy()) for name in "abc"
        ),
        "bgcm, predictions alone": accuracy(stream.drop_columns(["s", "t"]), 0, seed, **settings),
        "bgcm, with the clusters": accuracy(stream, 0, seed, **settings, cluster_ids=["s", "t"]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=3000)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    print("| Stream | Method | Accuracy, % |\n|---|---|---:|")
    for scenario in (warm_or_cold, conflicting, shifted, clustered, other_systems):
        with TemporaryDirectory() as folder:
            runs = [scenario(options.records, seed, Path(folder)) for seed in range(options.seeds)]
        for at, name in enumerate(runs[0]):
            figures = [100 * run[name] for run in runs]
            title = "" if at else scenario.__doc__
            print(f"| {title} | {name} | {np.mean(figures):.1f} ± {np.std(figures):.1f} |", flush=True)


if __name__ == "__main__":
    main()
