"""Accuracy and speed beside river, and MOA if capymoa and Java are installed, in one run on one core.

    python -m benchmarks.classification [FOLDER] [--delay 1000] [--rows 10000]

FOLDER holds CSV files whose last column is `label`.
Without it, river's bundled and generated streams are used.
"""

import argparse
import os
from statistics import fmean, geometric_mean

import numpy as np

from benchmarks import peers
from benchmarks.streams import accuracies, load


def side_by_side(table, delay):
    """Our runs are short, so they are spread through the forest's: a slow spell of the machine hits both."""
    runs = []
    peers.streamens(table, delay)  # loads the kernels
    forest = peers.river_forest(table, delay, pause=lambda: runs.append(peers.streamens(table, delay)))
    ours = runs[0][0], fmean(seconds for _, seconds in runs)
    return {"streamens": ours, "river forest": forest, "river tree": peers.river_tree(table, delay)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--delay", type=int, default=0, help="records that each label is late")
    parser.add_argument("--rows", type=int, help="run every learner on only the first rows of each stream")
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    print("Accuracy %, balanced accuracy %, records a second, and speed over river's forest")
    figures = []
    for name, whole in load(options.folder).items():
        table = whole[: options.rows]
        runs = side_by_side(table, options.delay)
        if peers.HAS_MOA and not options.delay:
            runs["MOA forest"] = peers.moa_forest(table)
        if not figures:
            print(f"{'':18}", *(f"{learner:>32}" for learner in runs))
        figures.append(
            [(*accuracies(table, said), table.num_rows / seconds) for said, seconds in runs.values()]
        )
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
