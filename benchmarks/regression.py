"""Error, speed and coverage of the default regressor beside river's forest, in one run on one core.

    python -m benchmarks.regression [FILE:COLUMN ...] [--delay 1000] [--rows 10000]

It runs on river's three kinds of FriedmanDrift, and on each CSV file named, with that column as the label.
"""

import argparse
from collections import deque
from itertools import islice
from pathlib import Path
from time import process_time

import numpy as np
import pyarrow as pa
import pyarrow.csv
from river import forest
from river.datasets import synth

from benchmarks.streams import categories, samples, table_of
from streamens import Pipeline

FRIEDMAN_ROWS = 20_000


def friedman(kind, rows):
    """The drifts are spread evenly over the rows."""
    drifts = 3 if kind == "lea" else 2
    position = tuple(rows * (number + 1) // (drifts + 1) for number in range(drifts))
    stream = synth.FriedmanDrift(kind, position, transition_window=rows // 10, seed=1)
    return table_of(({f"x{name}": value for name, value in x.items()}, y) for x, y in islice(stream, rows))


def from_file(path, column):
    """river's forest cannot take text, so both get each category as its number."""
    table = pyarrow.csv.read_csv(path)
    table = table.rename_columns({"label": "class"} if "label" in table.column_names else {})
    table = table.rename_columns({column: "label"})
    coded = {name: table[name].combine_chunks().dictionary_encode().indices for name in categories(table)}
    return pa.table({name: coded.get(name, table[name]) for name in table.column_names})


def ours(table, delay, **predict):
    settings = {"labels": {"delay": delay}, "anomaly": {"enabled": False}}
    pipeline = Pipeline(label="label", predict={"task": "regression", **predict}, **settings)
    began = process_time()
    results = pipeline.process(table).table
    return [results[name].to_numpy() for name in ("prediction", "lower", "upper")], process_time() - began


def theirs(table, delay):
    model, stream, waiting, predictions = forest.ARFRegressor(seed=1), samples(table), deque(), []
    began = process_time()
    for sample in stream:
        predictions.append(model.predict_one(sample[0]))
        waiting.append(sample)
        if len(waiting) > delay:
            model.learn_one(*waiting.popleft())
    return np.array(predictions), process_time() - began


def compare(name, table, delay):
    ours(table[:2000], delay)  # loads the kernels
    (predicted, lower, upper), seconds = ours(table, delay)
    (unordered, _, _), _ = ours(table, delay, last_label=False)
    rivers, river_seconds = theirs(table, delay)
    truth = table["label"].to_numpy()
    guesses = predicted, unordered, rivers, np.roll(truth, delay + 1)
    errors = (np.abs(each - truth)[delay + 1 :].mean() for each in guesses)  # from the first label on
    coverage = ((lower <= truth) & (truth <= upper))[~np.isnan(lower)].mean()
    speed = f"{len(truth) / seconds:9,.0f} {river_seconds / seconds:6.0f}x"
    print(f"{name:24}", *(f"{each:10.4g}" for each in errors), f"{coverage:9.1%}", speed, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", metavar="FILE:COLUMN")
    parser.add_argument("--delay", type=int, default=0, help="records that each label is late")
    parser.add_argument("--rows", type=int, help="use only so many rows of each stream")
    options = parser.parse_args()
    print("MAE of the default, of it without the last label, of river's forest and of the last value;")
    print("then the default's coverage, its records a second, and its speed over river's forest")
    for kind in ("lea", "gra", "gsg"):
        compare(f"FriedmanDrift {kind}", friedman(kind, options.rows or FRIEDMAN_ROWS), options.delay)
    for path, _, column in (each.rpartition(":") for each in options.files):
        name = f"{Path(path).name.split('.')[0]} {column}"
        compare(name, from_file(path, column)[: options.rows], options.delay)


if __name__ == "__main__":
    main()
