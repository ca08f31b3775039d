import numpy as np
import pytest

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.methods.window.ensemble import ChunkEnsemble
from streamens.models.recent import Recent
from streamens.outcome import NO_CLASS
from tests.contract.streams import feed


@pytest.mark.parametrize("batch", [1, 37, 400])
def test_refits_come_at_fixed_counts_of_records_with_the_labels_learnt_so_far(batch):
    seen = {}

    class Watcher(ChunkEnsemble):
        def __init__(self, settings, seed, pending):
            super().__init__(settings, seed, pending)
            self.recent = Recent(settings.chunk_size)

        def refit(self, recent, history):
            seen[recent.scored] = recent.latest()

    settings = {"label": "y", "labels": {"delay": 5}, "predict": {"method": "vote", "chunk_size": 100}}
    engine = Engine(load_config(None, settings | {"anomaly": {"enabled": False}}), Watcher)
    records = [{"x": row + 0.5, "y": "a" if row in (0, 150, 293, 294) else None} for row in range(400)]
    for start in range(0, 400, batch):
        feed(engine, records[start : start + batch], start)

    assert list(seen) == [32, 64, 100, 200, 300, 400]
    np.testing.assert_equal(seen[300].values[:, 0], np.arange(100, 300) + 0.5)
    assert seen[300].values[seen[300].labels != NO_CLASS, 0].tolist() == [150.5, 293.5]
