"""What `--explain` adds to the processor time, under a review budget of 1% and with none.

    python -m benchmarks.explanations FILE --delay 7d --category customer terminal

FILE is CSV with the columns `time` and `label`, whose positive class is 1.
"""

import argparse
from time import process_time

import pyarrow.csv

from streamens import Pipeline

BATCH = 8192
ROWS_WITH_NO_BUDGET = 100_000


def compare(table, options, anomaly, **predict):
    """The two take turns, so that a change in the machine's speed falls on both."""
    common = {"label": "label", "time": "time", "anomaly": {"enabled": anomaly}}
    common |= {"fields": {"category": options.category}, "labels": {"delay": options.delay}}
    pipelines = [
        Pipeline(**common, predict=predict | {"positive": "1", "explain": each}) for each in (False, True)
    ]
    spent, wanted, explained = [0.0, 0.0], 0, 0
    for start in range(0, len(table), BATCH):
        for at, pipeline in enumerate(pipelines):
            began = process_time()
            results = pipeline.process(table[start : start + BATCH]).table
            spent[at] += (process_time() - began) * (start > 0)  # the first loads the kernels
        results = results.filter(results["review"]) if predict else results
        wanted, explained = wanted + len(results), explained + len(results) - results["because"].null_count
    print(f"{predict}, {anomaly=}: {spent[1] / spent[0] - 1:+.0%}; {explained / wanted:.0%} had a reason")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--delay", default=0)
    parser.add_argument("--category", nargs="*", default=[])
    given = parser.parse_args()
    records = pyarrow.csv.read_csv(given.file)
    compare(records, given, True, review_rate=0.01)
    compare(records, given, False, review_rate=0.01)
    compare(records[:ROWS_WITH_NO_BUDGET], given, False)
