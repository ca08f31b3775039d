"""The river estimator beside river's forest, one record at a time.

python -m benchmarks.one_at_a_time [FOLDER]
"""

import sys
from statistics import geometric_mean

from benchmarks import peers
from benchmarks.streams import load
from streamens import ChunkEnsembleClassifier

ROWS = 5000


def main(folder=None):
    ratios = []
    print(f"{'microseconds a record':22}{'streamens':>10}{'river':>10}{'speed':>8}")
    for name, whole in load(folder).items():
        table = whole[:ROWS]
        peers.river_loop(ChunkEnsembleClassifier(), table[:600])  # loads the kernels
        ours = peers.river_loop(ChunkEnsembleClassifier(), table)[1] * 1e6 / table.num_rows
        theirs = peers.river_forest(table)[1] * 1e6 / table.num_rows
        ratios.append(theirs / ours)
        print(f"{name:22}{ours:10.0f}{theirs:10.0f}{ratios[-1]:7.1f}x", flush=True)
    print(f"{'geometric mean':42}{geometric_mean(ratios):7.1f}x")


if __name__ == "__main__":
    main(*sys.argv[1:2])
