"""Keys, feedback, changes of layout and of configuration."""

import re
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from streamens.anomaly.keys import MEMORY_BUDGET, Keys
from streamens.anomaly.series.detector import BYTES_PER_SERIES
from streamens.errors import ConfigError
from tests.anomaly.driving import gaussian, make_stage, run, times
from tests.contract.streams import engine_for, reopened

HALF_SPACE = "river:anomaly.HalfSpaceTrees"
RULES = {"high": {"when": "x0 > 108"}}


@pytest.mark.parametrize(
    "settings",
    [
        {"anomaly": {"horizon": 1000}},
        {
            "anomaly": {"per": "host", "max_keys": 2},
            "rules": RULES,
            "time": "at",
            "incidents": {"enabled": True},
        },
        {"anomaly": {"votes": True, "feedback": "seen"}, "rules": RULES, "labels": {"delay": 30}},
        {"anomaly": {"detectors": ["z-score", HALF_SPACE], "parameters": {HALF_SPACE: {"n_trees": 2}}}},
    ],
)
def test_batches_and_restores_change_nothing(settings):
    rng = np.random.default_rng(0)
    values = gaussian(2500, 4)
    values[:, 1] += 40 * np.sin(np.arange(2500) / 9)
    values[:, 3] = (values[:, 3] - 100).cumsum()
    values[rng.random(values.shape) < 0.02] = np.nan
    values[1500:1520, 2] = 200
    seen = rng.choice([np.nan, 0, 1], 2500, p=[0.9, 0.05, 0.05])
    cells = {"host": rng.choice(list("abcd"), 2500), "seen": seen, "at": times(2500)}
    whole = run(engine_for(settings), values, **cells)

    engine, parts = engine_for(settings), []
    for start, stop in pairwise([0, 1, 127, 128, 256, 257, 700, 701, 1024, 1510, 2024, 2500]):
        parts.append(
            run(engine, values[start:stop], **{name: each[start:stop] for name, each in cells.items()})
        )
        engine = reopened(engine, settings)
    np.testing.assert_array_equal(np.concatenate([part.score for part in parts]), whole.score)
    assert [text for part in parts for text in part.reasons] == whole.reasons
    assert [event for part in parts for event in part.events] == whole.events


def test_each_key_is_judged_against_its_own_past():
    hosts = np.random.default_rng(1).choice(["small", "large"], 4000)
    hosts[3000] = "small"
    values = gaussian(4000, 2) * np.where(hosts == "small", 1, 3)[:, None]
    values[3000] = 300
    found = run(make_stage(per="host"), values, host=hosts)
    assert re.match(r"x\d=300 \(usual [89]\d\.?\d* to 11", found.reasons[3000])
    for host in ("small", "large"):
        empty = np.isnan(found.score[hosts == host])
        assert empty[:256].all()
        assert not empty[300:].any()
    assert not run(make_stage(), values).alert[3000]


def test_keys_past_the_cap_are_counted_until_a_silent_key_makes_room():
    stage = make_stage(per="host", max_keys=1, horizon=1000)
    run(stage, gaussian(3000, 2), host=["old"] * 100 + ["new"] * 2900)
    assert 1000 <= stage.status().over_cap["anomaly_keys"] <= 1400
    assert stage.snapshot()["anomaly"].state["stage"]["keys"]["names"][2:] == ["new"]


def test_the_default_cap_follows_the_memory_budget():
    keys = Keys(None, 10_000)
    keys.budget(10 * BYTES_PER_SERIES)
    keys.assign([str(key) for key in range(20_000)], 20_000, 0)
    assert 10_000 < 20_000 - keys.over_cap == MEMORY_BUDGET // (10 * BYTES_PER_SERIES)
    assert BYTES_PER_SERIES <= 12_000


def test_new_columns_join_quietly():
    stage, values = make_stage(), gaussian(12_000)
    values[-1, 9] = 200
    run(stage, values[:5000, :2].copy())
    found = run(stage, values[5000:])
    assert found.alert.sum() <= 20
    assert found.reasons[-1].startswith("x9=200")


def test_a_stream_with_no_features_is_never_scored():
    table = engine_for({"id": "id"}).step(pa.table({"id": np.arange(1500)}), np.arange(1500)).table
    assert table["anomaly_score"].null_count == 1500
    assert not any(table["alert"].to_pylist())


def test_voters_may_change_at_a_restore():
    stage, values = make_stage(rules=RULES), gaussian(5000)
    values[2100, 3] = 200
    run(stage, values[:2100])
    changed = {"anomaly": {"detectors": ["tail", "z-score"]}, "rules": {"low": {"when": "x0 < 90"}}}
    stage = reopened(stage, changed)
    found = run(stage, values[2100:])
    assert found.alert[0]
    assert found.alert.mean() < 0.01  # the calibration has yet to see the new rule fire
    assert {voter.name for voter in stage.status().voters} == {"tail", "z-score", "low"}


def test_per_may_not_change_at_a_restore():
    with pytest.raises(ConfigError, match=r"anomaly\.per was None"):
        reopened(make_stage(), {"anomaly": {"per": "host"}})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"detectors": ["zscore"]}, "Did you mean 'z-score'"),
        ({"detectors": []}, "nothing would vote"),
        ({"detectors": ["river:anomaly.Nothing"]}, "cannot import"),
        ({"detectors": ["river:tree.HoeffdingTreeClassifier"]}, "not an unsupervised"),
        ({"detectors": [HALF_SPACE], "parameters": {HALF_SPACE: {"trees": 1}}}, "trees"),
        ({"parameters": {"tail": {}}}, "not a river detector"),
        ({"rules": {"tail": {"when": "x0 > 1"}}}, "rules.tail"),
        ({"votes": True, "per": "host"}, "choose one"),
    ],
)
def test_mistakes_are_refused_at_start(settings, message):
    with pytest.raises(ConfigError, match=message):
        make_stage(**settings)
