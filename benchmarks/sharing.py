"""What partitions lose by learning alone, what sharing wins back, and what it costs.

    python -m benchmarks.sharing accuracy FILE...
    python -m benchmarks.sharing ranking FILE --key customer --delay 7d --category customer terminal
    python -m benchmarks.sharing cost FILE

Each FILE is CSV with a column `label`. For a ranking it has `time` too, and its positive class is 1.
"""

import argparse
from pathlib import Path
from time import process_time

import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.metrics import average_precision_score

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.run.partitions.engines import Partitioned

BATCH = 16_384
RANDOM_KEY = "(key)"


def replayed(table, partitions, key, **settings):
    """The results, and the seconds of processor time."""
    config = load_config(None, {"label": "label", "anomaly": {"enabled": False}} | settings)
    engine = Partitioned(config, key, partitions) if partitions > 1 else Engine(config)
    began, rows = process_time(), np.arange(len(table))
    steps = (engine.step(table[at : at + BATCH], rows[at : at + BATCH]) for at in rows[::BATCH])
    return pa.concat_tables(outcome.table for outcome in steps), process_time() - began


def at_random(table, partitions, delay, share):
    keyed = table.append_column(RANDOM_KEY, pa.array(np.random.default_rng(0).permutation(len(table))))
    labels = {"delay": delay, "share": share}
    return replayed(keyed, partitions, RANDOM_KEY, labels=labels, fields={"ignore": [RANDOM_KEY]})


def accuracy(files, _):
    print(f"{'':24}{'one':>8}{'16 alone':>10}{'16 sharing':>12}")
    figures = []
    for file in files:
        table = pyarrow.csv.read_csv(file)
        truth = table["label"].cast(pa.string()).to_numpy()
        runs = (at_random(table, *each)[0] for each in ((1, 1024, False), (16, 64, False), (16, 64, True)))
        figures.append([100 * np.mean(run["prediction"].to_numpy() == truth) for run in runs])
        print("{:24}{:8.2f}{:10.2f}{:12.2f}".format(file.name.partition(".")[0], *figures[-1]), flush=True)
    print("{:24}{:8.2f}{:10.2f}{:12.2f}".format("mean", *np.mean(figures, axis=0)))


def ranking(files, arguments):
    table = pyarrow.csv.read_csv(files[0])
    settings = {"time": "time", "fields": {"category": arguments.category}, "predict": {"positive": "1"}}
    counted = slice(len(table) // 3, None)
    for partitions, share in (1, False), (arguments.partitions, False), (arguments.partitions, True):
        labels = {"delay": arguments.delay, "share": share}
        results, _ = replayed(table, partitions, arguments.key, labels=labels, **settings)
        truth, scores = table["label"].to_numpy()[counted], results["score"].fill_null(0).to_numpy()[counted]
        precision, bias = average_precision_score(truth, scores), scores.mean() / truth.mean()
        print(f"{partitions=}, {share=}: average precision {precision:.3f}, mean score over rate {bias:.2f}")


def cost(files, _):
    """Each partition gets 64 records a second, so 16 a round."""
    table, each = pyarrow.csv.read_csv(files[0]), 640
    at_random(table[:2000], 2, 64, True)  # loads the kernels
    for partitions in 4, 16, 64, 256:
        rows = np.arange(partitions * each) % len(table)
        alone, sharing = (at_random(table.take(rows), partitions, 16, share)[1] for share in (False, True))
        rounds = len(rows) / max(256, 16 * partitions)
        spent = 1000 * (sharing - alone) / partitions / rounds
        print(f"{partitions:4} partitions: {spent:.1f} ms a round for each")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("figure", choices=["accuracy", "ranking", "cost"])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--key")
    parser.add_argument("--delay")
    parser.add_argument("--partitions", type=int, default=8)
    parser.add_argument("--category", nargs="*", default=[])
    given = parser.parse_args()
    globals()[given.figure](given.files, given)
