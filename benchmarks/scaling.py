"""How time and memory grow with records, features and classes, on generated data.

python -m benchmarks.scaling
"""

import resource
from time import perf_counter

import numpy as np
import pyarrow as pa

from streamens import Pipeline

BATCH = 10_000
STRETCH = 500_000
TIMED = 8  # batches at the end of each stretch


def batch(seed, features=10, classes=2):
    """Overlapping clouds, which move every ten batches."""
    centres = np.random.default_rng(seed // 10).normal(size=(classes, features)) * 2 / features**0.25
    random = np.random.default_rng([seed, 1])
    labels = random.integers(classes, size=BATCH)
    values = centres[labels].T + random.normal(size=(features, BATCH))
    return pa.table({f"x{n}": column for n, column in enumerate(values)} | {"label": labels})


def microseconds(pipeline, seeds, **shape):
    spent = 0.0
    for seed in seeds:
        table = batch(seed, **shape)
        began = perf_counter()
        pipeline.process(table)
        spent += perf_counter() - began
    return 1e6 * spent / (BATCH * len(seeds))


def main():
    pipeline = Pipeline(label="label")
    microseconds(pipeline, [0])
    print("Both stages: records, microseconds a record, the same over a young pipeline's, peak megabytes")
    for stop in range(STRETCH // BATCH, 11 * STRETCH // BATCH, STRETCH // BATCH):
        seeds, young = range(stop - STRETCH // BATCH, stop), Pipeline(label="label")
        microseconds(pipeline, seeds[:-TIMED])
        microseconds(young, seeds[-TIMED - 2 : -TIMED])
        # The two take turns, so that a change in the machine's speed falls on both.
        each, control = np.mean(
            [[microseconds(one, [seed]) for one in (pipeline, young)] for seed in seeds[-TIMED:]], axis=0
        )
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"{stop * BATCH:10,} {each:7.2f} {each / control:5.2f} {peak / 1024:6.0f}")

    print("Prediction alone: microseconds a record")
    for key, sizes in {"features": (10, 100, 1000), "classes": (2, 10, 100)}.items():
        for size in sizes:
            pipeline = Pipeline(label="label", anomaly={"enabled": False})
            microseconds(pipeline, [0], **{key: size})
            print(f"{size:10,} {key:9} {microseconds(pipeline, [1, 2], **{key: size}):7.2f}")


if __name__ == "__main__":
    main()
