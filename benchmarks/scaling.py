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
    print("Both stages: records, microseconds a record, peak megabytes")
    for start in range(0, 10 * STRETCH, STRETCH):
        each = microseconds(pipeline, range(start // BATCH, (start + STRETCH) // BATCH))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"{start + STRETCH:10,} {each:7.2f} {peak / 1024:6.0f}")

    print("Prediction alone: microseconds a record")
    for key, sizes in {"features": (10, 100, 1000), "classes": (2, 10, 100)}.items():
        for size in sizes:
            pipeline = Pipeline(label="label", anomaly={"enabled": False})
            microseconds(pipeline, [0], **{key: size})
            print(f"{size:10,} {key:9} {microseconds(pipeline, [1, 2], **{key: size}):7.2f}")


if __name__ == "__main__":
    main()
