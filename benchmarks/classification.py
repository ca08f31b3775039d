"""Accuracy and speed beside river, and MOA if capymoa and Java are installed, in one run on one core.

    python -m benchmarks.classification [FOLDER] [--delay 1000] [--rows 10000]

FOLDER holds CSV files whose last column is `label`.
Without it, river's bundled and generated streams are used.
"""

import argparse
import os
from statistics import geometric_mean

import numpy as np

from benchmarks import peers
from benchmarks.streams import accuracies, load

REPEATS = 3  # our runs last a fraction of a second, so take the median of a few


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--delay", type=int, default=0, help="records that each label is late")
    parser.add_argument("--rows", type=int, help="run every learner on only the first rows of each stream")
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    def ours(table):
        return sorted(
            (peers.streamens(table, options.delay) for _ in range(REPEATS)), key=lambda run: run[1]
        )[REPEATS // 2]

    learners = {
        "streamens": ours,
        "river forest": lambda table: peers.river_forest(table, options.delay),
        "river tree": lambda table: peers.river_tree(table, options.delay),
    }
    if peers.HAS_MOA and not options.delay:
        learners["MOA forest"] = peers.moa_forest

    print("Accuracy %, balanced accuracy %, records a second, and speed over river's forest")
    print(f"{'':18}", *(f"{name:>32}" for name in learners))
    figures = []
    for name, whole in load(options.folder).items():
        table = whole[: options.rows]
        runs = [learner(table) for learner in learners.values()]
        figures.append([(*accuracies(table, said), table.num_rows / seconds) for said, seconds in runs])
        show(name, figures[-1])
    by_learner = np.array(figures).transpose(1, 2, 0)
    show(
        "mean",
        [(plain.mean(), balanced.mean(), geometric_mean(rates)) for plain, balanced, rates in by_learner],
    )


def show(name, figures):
    forest_rate = figures[1][2]
    cells = (
        f"{plain:5.1f} {balanced:5.1f} {rate:9,.0f} {rate / forest_rate:6.1f}x"
        for plain, balanced, rate in figures
    )
    print(f"{name:18}", *(f"{cell:>32}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
