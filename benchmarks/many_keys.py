"""What a record costs as keys multiply, and the memory and snapshot of many warm keys.

    python -m benchmarks.many_keys [--fields 1] [--keys 10000]

Keys report in turn, with incidents on. Each has 2,100 records before the clock starts.
"""

import argparse
import resource
from time import perf_counter

import numpy as np
import pyarrow as pa

from streamens import Pipeline

WARM_RECORDS = 2100  # enough to fill a key's past values and its week
TIMED_RECORDS = 200_000


def batches(keys, fields, first, rounds):
    rng, step = np.random.default_rng(first), max(TIMED_RECORDS // keys, 1)
    names = np.char.add("host-", np.arange(keys).astype(str))
    for start in range(first, first + rounds, step):
        turns = np.arange(start, min(start + step, first + rounds))
        numbers = {f"x{field}": rng.normal(size=keys * len(turns)) for field in range(fields)}
        yield pa.table({"at": 1.7e9 + 300 * turns.repeat(keys), "host": np.tile(names, len(turns))} | numbers)


def measure(keys, fields):
    anomaly = {"per": "host", "max_keys": keys}
    pipeline = Pipeline(time="at", anomaly=anomaly, incidents={"enabled": True})
    for batch in batches(keys, fields, 0, WARM_RECORDS):
        pipeline.process(batch)
    (timed,) = batches(keys, fields, WARM_RECORDS, TIMED_RECORDS // keys)
    began = perf_counter()
    pipeline.process(timed)
    return pipeline, (perf_counter() - began) / len(timed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--fields", type=int, default=1)
    parser.add_argument("--keys", type=int, default=10_000, help="the most")
    options, costs = parser.parse_args(), []
    print(f"{'keys':>8}{'records/s':>12}{'cost':>7}{'snapshot MB':>13}{'in seconds':>12}{'peak MB':>9}")
    for keys in sorted({1, 1000, options.keys}):
        pipeline, cost = measure(keys, options.fields)
        costs.append(cost)
        began = perf_counter()
        _, (snapshot, _) = pipeline.__reduce__()
        seconds, peak = perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        speed = f"{keys:8,}{1 / cost:12,.0f}{cost / costs[0]:7.1f}"
        print(f"{speed}{len(snapshot) / 1e6:13.1f}{seconds:12.2f}{peak:9.0f}")


if __name__ == "__main__":
    main()
