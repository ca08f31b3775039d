"""Time and memory over a very long stream of generated orders, with entities, text and incidents on.

python -m benchmarks.endurance [MILLIONS]
"""

import resource
import sys
from time import process_time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamens import Pipeline

BATCH, STRETCHES = 20_000, 10
WORDS = np.array([f"w{number:x}" for number in range(5000)])
NOTES = pa.array([" ".join(words) for words in np.random.default_rng(0).choice(WORDS, (50_000, 5))])


def orders(batch):
    """A third of the customers come only once, so the entity table fills. One order in twenty has a note."""
    random, rows = np.random.default_rng(batch), batch * BATCH + np.arange(BATCH)
    shop = random.integers(20_000, size=BATCH)
    customer = np.where(random.random(BATCH) < 1 / 3, 10**6 + rows, random.integers(500_000, size=BATCH))
    is_fraud = ((shop + batch // 50) % 200 == 0) | (random.random(BATCH) < 0.001)
    note = NOTES.take(random.integers(len(NOTES), size=BATCH))
    columns = {"time": 1_700_000_000 + rows // 100, "customer": customer, "shop": shop, "label": 1 * is_fraud}
    columns["amount"] = random.lognormal(3, 1, BATCH).round(2)
    return pa.table(columns | {"note": pc.if_else(random.random(BATCH) < 0.05, note, None)})


def main(millions=100):
    pipeline = Pipeline(
        label="label",
        time="time",
        fields={"category": ["customer", "shop"], "text": ["note"]},
        labels={"delay": "10m"},
        predict={"positive": "1"},
        incidents={"enabled": True},
    )
    print("records, microseconds of processor time a record, peak megabytes")
    for batches in np.split(np.arange(int(millions) * 10**6 // BATCH), STRETCHES):
        spent = 0.0
        for table in map(orders, batches.tolist()):
            began = process_time()
            pipeline.process(table)
            spent += process_time() - began
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"{(batches[-1] + 1) * BATCH:12,} {1e6 * spent / len(batches) / BATCH:6.1f} {peak:6.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
