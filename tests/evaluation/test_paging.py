import json
import statistics

import numpy as np
import pyarrow as pa
import pytest

from streamens.config.loading import load_config
from streamens.evaluation import paging
from streamens.evaluation.incidents import IncidentScores
from streamens.outcome import Outcome, Status
from tests.evaluation.outcomes import NO_WAITS, event

CONFIG = load_config(
    None, {"time": "t", "anomaly": {"per": "k", "truth": "y"}, "incidents": {"enabled": True}}
)
STATUS = Status(0, [], {}, {}, 0, [], {}, {}, {}, [])


def figures_of(keys, truth, pages, batch, absences=()):
    """A record's time is its row. The scores are saved and restored between batches."""
    scores = IncidentScores(CONFIG)
    for start in range(0, len(keys), batch):
        rows = np.arange(start, min(start + batch, len(keys)))
        ids = pa.array([str(row) if pages[row] else None for row in rows], pa.string())
        events = [event(str(row), key=keys[row], time=float(row)) for row in rows[pages[rows]]]
        events += [each for each in absences if each.time in rows]
        outcome = Outcome(pa.table({"incident": ids}), [], None, [], NO_WAITS, truth[rows] * 1.0, {})
        scores.add(outcome._replace(records=pa.table({"k": keys[rows]}), incidents=events, times=rows * 1.0))
        state, scores = json.loads(json.dumps(scores.state())), IncidentScores(CONFIG)
        scores.restore(state)
    found = scores.figures(STATUS)
    return found.true_incidents, found.found, found.false_pages, found.median_seconds_to_detect


def with_hindsight(keys, truth, pages):
    runs, delays, false = 0, [], 0
    for key in set(keys):
        rows = np.flatnonzero(keys == key)
        true, own = np.flatnonzero(truth[rows]), np.flatnonzero(pages[rows])
        false += len(own)
        for run in np.split(true, np.flatnonzero(np.diff(true) > 31) + 1):
            near = own[(own >= run[0] - 10) & (own <= run[-1] + 10)]
            runs, false = runs + 1, false - len(near)
            delays += [max(rows[first] - rows[run[0]], 0) for first in near[:1]]
    return runs, len(delays), false, statistics.median(delays)


@pytest.mark.parametrize("batch", [7, 500, 9000])
@pytest.mark.parametrize("seed", range(3))
def test_the_figures_are_those_of_the_whole_stream_however_it_is_batched(seed, batch):
    random = np.random.default_rng(seed)
    stream = random.choice(["a", "b", "c"], 6000), random.random(6000) < 0.03, random.random(6000) < 0.02
    assert figures_of(*stream, batch) == with_hindsight(*stream)


@pytest.mark.parametrize(
    ("true", "page", "expected"),
    [
        ([50], 40, (1, 1, 0, 0)),
        ([50], 39, (1, 0, 1, None)),
        ([50], 60, (1, 1, 0, 10)),
        ([50], 61, (1, 0, 1, None)),
        ([50, 81], 65, (1, 1, 0, 15)),
        ([50, 82], 65, (2, 0, 1, None)),
    ],
)
def test_the_limits_of_a_gap_and_of_a_near_miss(true, page, expected):
    rows = np.arange(100)
    assert figures_of(np.full(100, "a"), np.isin(rows, true), rows == page, 100) == expected


@pytest.mark.parametrize("batch", [9, 300])
@pytest.mark.parametrize(("true", "found"), [(89, 0), (90, 1), (210, 1), (211, 0)])
def test_a_page_for_an_absent_key_stands_at_its_next_record(batch, true, found):
    rows = np.arange(300)
    keys = np.where((rows < 100) | (rows >= 200), "away", "other")
    page = event("gone", kind="absent", key="away", time=150.0, peak_time=99.0)
    assert figures_of(keys, rows == true, rows < 0, batch, [page])[:3] == (1, found, 1 - found)


def test_keys_that_never_return_do_not_fill_memory(monkeypatch):
    monkeypatch.setattr(paging, "MOST_KEYS", 10)
    pages = paging.Paging(in_time=False)
    for key in range(100):
        pages.page(str(key), 0.0)
    assert (len(pages.state()["keys"]), pages.over_cap, pages.false_pages) == (10, 90, 100)
