"""Anomaly detection's speed beside river's half-space trees, in one run on one core.

    python -m benchmarks.anomaly_speed [FOLDER] [--rows 100000]

FOLDER holds http.csv.gz and shuttle.csv.gz, whose last column is `label`. The default is river's Shuttle.
Both sides start from records in memory. Ours is the whole pipeline: encoding, refits, alerts and reasons.
"""

import argparse
import os
import time
from pathlib import Path

import pyarrow as pa
from pyarrow import csv
from river import anomaly, datasets, preprocessing

from streamens import Pipeline

BATCH = 8192
RIVER_ROWS = 10_000  # its cost per record is steady, so a sample will do
REPEATS = 3  # the sides take turns, and each keeps its best time


def streams(folder):
    if folder is None:
        return {"shuttle": pa.Table.from_pylist([record for record, _ in datasets.Shuttle()])}
    return {
        name: csv.read_csv(Path(folder, f"{name}.csv.gz")).drop_columns("label")
        for name in ("http", "shuttle")
    }


def our_rate(table):
    pipeline, started = Pipeline(), time.process_time()
    for start in range(0, table.num_rows, BATCH):
        pipeline.process(table[start : start + BATCH])
    return table.num_rows / (time.process_time() - started)


def river_rate(records):
    model, started = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), time.process_time()
    for record in records:
        model.score_one(record)
        model.learn_one(record)
    return len(records) / (time.process_time() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--rows", type=int, help="use only the first rows of each stream")
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    print(f"{'records a second':18}{'streamens':>12}{'river':>12}{'ratio':>8}")
    for name, whole in streams(options.folder).items():
        table = whole[: options.rows]
        records = table[:RIVER_ROWS].to_pylist()
        rates = [(our_rate(table), river_rate(records)) for _ in range(REPEATS)]
        ours, theirs = map(max, zip(*rates, strict=True))
        print(f"{name:18}{ours:12,.0f}{theirs:12,.0f}{ours / theirs:7.1f}x")


if __name__ == "__main__":
    main()
