"""The river estimator and `Pipeline.process_one` beside river's 10-tree forest, one record at a time.

    python -m benchmarks.one_at_a_time [FOLDER]

Each record is predicted and then learnt, with anomaly detection off. FOLDER holds CSV files whose last
column is `label`, such as Electricity. Without it, streams from river are used.
"""

import sys
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter

from pyarrow import csv

from benchmarks import peers
from benchmarks.streams import load, samples
from streamens import ChunkEnsembleClassifier, Pipeline

ROWS = 5000
ORDERS = Path(__file__).parents[1] / "replay_data/orders.csv"
WARM_UP_ROWS = 600  # past the first chunk, so that every kernel is loaded


def estimator(table):
    return peers.river_loop(ChunkEnsembleClassifier(), table)[1]


def process_one(table):
    pipeline = Pipeline(label="label", anomaly={"enabled": False})
    records = [features | {"label": label} for features, label in samples(table)]
    began = perf_counter()
    for record in records:
        pipeline.process_one(record)
    return perf_counter() - began


def score_one():
    """Microseconds for an order, with ids, a date and free text."""
    orders = csv.read_csv(ORDERS).to_pylist()
    settings = {"predict": {"positive": "fraud"}, "anomaly": {"enabled": False}}
    pipeline = Pipeline(label="outcome", id="order_id", time="time", **settings)
    pipeline.process(orders[:-ROWS])
    pipeline.score_one(orders[-1])
    began = perf_counter()
    for order in orders[-ROWS:]:
        pipeline.score_one(order)
    return (perf_counter() - began) * 1e6 / ROWS


def main(folder=None):
    ratios = {estimator: [], process_one: []}
    print(f"{'microseconds a record':22}{'river':>8}", *(f"{way.__name__:>13}{'speed':>8}" for way in ratios))
    for name, whole in load(folder).items():
        table, cells = whole[:ROWS], []
        theirs = peers.river_forest(table)[1] * 1e6 / table.num_rows
        for way, speeds in ratios.items():
            way(table[:WARM_UP_ROWS])
            ours = way(table) * 1e6 / table.num_rows
            speeds.append(theirs / ours)
            cells.append(f"{ours:13.0f}{speeds[-1]:7.1f}x")
        print(f"{name:22}{theirs:8.0f}", *cells, flush=True)
    print(f"{'geometric mean':30}", *(f"{geometric_mean(speeds):20.1f}x" for speeds in ratios.values()))
    print(f"score_one on orders: {score_one():.0f} microseconds")


if __name__ == "__main__":
    main(*sys.argv[1:2])
