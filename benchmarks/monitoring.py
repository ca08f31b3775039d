"""What monitoring adds to the pipeline's own time, by the size of a step.

Usage: python -m benchmarks.monitoring [RECORDS]
"""

import sys
from time import thread_time

import numpy as np

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.run.metrics.monitor import Monitor
from streamens.run.metrics.observer import Restored, Step
from streamens_connectors.messages import table_from_dicts
from tests.broker.stream import payments

WARM_UP = 2000  # records after which every kernel is loaded


def measure(records: int, size: int) -> None:
    config = load_config(None, {"label": "fraud", "id": "id"})
    engine, monitor, table = Engine(config), Monitor(config), table_from_dicts(payments(WARM_UP + records))
    engine.step(table.slice(0, WARM_UP), np.arange(WARM_UP))
    monitor.owned(0, engine.status, Restored(0.0, 0, 0, 0))
    starts = range(WARM_UP, len(table), size)
    scoring = watching = 0.0
    for start in starts:
        batch, began = table.slice(start, size), thread_time()
        outcome = engine.step(batch, np.arange(start, start + len(batch)))
        step = Step(
            [outcome], len(batch), 0, 0, 0, 0, np.full(len(batch), 0.1), {"decode": 0, "serialise": 0}
        )
        scored = thread_time()
        monitor.lag(0, 0, 0)
        monitor.committed({0: step}, 0.01)
        monitor.heartbeat()
        scoring, watching = scoring + scored - began, watching + thread_time() - scored
    print(f"steps of {size:>5,}: {watching / scoring:.1%} more, {watching / len(starts) * 1e6:.0f} µs a step")


if __name__ == "__main__":
    for size in (100, 1000, 10_000):
        measure(int(sys.argv[1]) if len(sys.argv) > 1 else 200_000, size)
