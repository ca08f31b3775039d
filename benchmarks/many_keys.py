"""What a sample costs as series multiply, and the memory and snapshot of many warm series.

    python -m benchmarks.many_keys [--series 10000] [--step 15] [--warm 300]

The series are ten metrics of each host, one sample a row, with incidents on. Times are the processor's.
"""

import argparse
import resource
from time import process_time

import numpy as np
import pyarrow as pa

from streamens import Pipeline

METRICS = 10
TIMED_SAMPLES = 600_000
BATCH = 100_000


def batches(series, step, first, rounds):
    rng, each = np.random.default_rng(first), max(BATCH // series, 1)
    hosts = pa.array([f"host-{number // METRICS}" for number in range(series)])
    metrics = pa.array([f"metric-{number % METRICS}" for number in range(series)])
    for start in range(first, first + rounds, each):
        turns = np.arange(start, min(start + each, first + rounds))
        places = np.tile(np.arange(series), len(turns))
        labels = {"host": hosts.take(places), "metric": metrics.take(places)}
        yield pa.table(
            {"at": 1.7e9 + step * turns.repeat(series), **labels, "value": rng.normal(50, 2, len(places))}
        )


def measure(series, step, warm):
    pipeline = Pipeline(time="at", anomaly={"per": ["host", "metric"]}, incidents={"enabled": True})
    for batch in batches(series, step, 0, warm):
        pipeline.process(batch)
    seconds = samples = 0
    for batch in batches(series, step, warm, TIMED_SAMPLES // series):
        began = process_time()
        pipeline.process(batch)
        seconds, samples = seconds + process_time() - began, samples + len(batch)
    return pipeline, samples / seconds


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--series", type=int, default=10_000, help="the most")
    parser.add_argument("--step", type=float, default=15, help="seconds between a series' samples")
    parser.add_argument(
        "--warm", type=int, default=300, help="samples of each series before the clock starts"
    )
    options = parser.parse_args()
    print(f"{'series':>8}{'samples/s':>12}{'of a core':>11}{'peak MB':>9}{'snapshot MB':>13}{'peak MB':>9}")
    for series in sorted({1000, options.series}):
        pipeline, speed = measure(series, options.step, options.warm)
        line = f"{series:8,}{speed:12,.0f}{series / options.step / speed:11.1%}{peak_megabytes():9.0f}"
        _, (snapshot, _) = pipeline.__reduce__()
        print(f"{line}{len(snapshot) / 1e6:13.1f}{peak_megabytes():9.0f}")


if __name__ == "__main__":
    main()
