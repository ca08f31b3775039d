"""Keys, feedback, changes of layout and of configuration."""

import re
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from streamens.config.loading import load_config
from streamens.errors import ConfigError
from streamens.schema.features import Features
from streamens.snapshot.envelope import pack, unpack
from streamens.stream.operations import Lessons
from tests.detect.driving import gaussian, make_stage, numbers, run

HALF_SPACE = "river:anomaly.HalfSpaceTrees"
RULES = {"high": {"when": "x0 > 108"}}


def restored(stage, **settings):
    fresh = make_stage(**settings)
    fresh.restore(unpack(pack(stage.state(), load_config()), "test").state)
    return fresh


@pytest.mark.parametrize(
    "settings",
    [
        {"horizon": 1000},
        {"per": "host", "max_keys": 2, "rules": RULES},
        {"votes": True, "rules": RULES, "waiting": 50},
        {"detectors": ["z-score", HALF_SPACE], "parameters": {HALF_SPACE: {"n_trees": 2, "height": 3}}},
    ],
)
def test_batches_and_restores_change_nothing(settings):
    rng = np.random.default_rng(0)
    values = gaussian(2500, 4)
    values[:, 1] += 40 * np.sin(np.arange(2500) / 9)
    values[:, 3] = (values[:, 3] - 100).cumsum()
    values[rng.random(values.shape) < 0.02] = np.nan
    values[1500:1520, 2] = 200
    hosts = rng.choice(list("abcd"), 2500)
    after = np.sort(rng.integers(100, 2500, 200))
    lessons = Lessons(after, after - rng.integers(1, 50, 200), rng.integers(2, size=200))
    whole = run(make_stage(**settings), values, feedback=lessons, host=hosts)

    stage, parts = make_stage(**settings), []
    cuts = [0, 1, 1, 127, 128, 256, 257, 700, 701, 1024, 1510, 2024, 2500]
    for start, stop in pairwise(cuts):
        due = lessons.between(*np.searchsorted(after, [start + 1, stop + 1]))
        due = due._replace(after=due.after - start)
        parts.append(run(stage, values[start:stop], feedback=due, host=hosts[start:stop]))
        stage = restored(stage, **settings)
    np.testing.assert_array_equal(np.concatenate([part.score for part in parts]), whole.score)
    assert [text for part in parts for text in part.reasons] == whole.reasons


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
    assert 1000 <= stage.over_cap()["anomaly_keys"] <= 1400
    assert list(stage.state()["baselines"]["by_key"]) == ["new"]


def test_new_columns_join_quietly():
    stage, values = make_stage(), gaussian(12_000)
    values[-1, 9] = 200
    run(stage, values[:5000, :2].copy())
    found = run(stage, values[5000:])
    assert found.alert.sum() <= 20
    assert found.reasons[-1].startswith("x9=200")


def test_a_stream_with_no_features_is_never_scored():
    nothing = Features(np.empty((1500, 0)), ())
    found = make_stage().run(nothing, pa.table({"id": np.arange(1500)}), Lessons.none())
    assert np.isnan(found.score).all()
    assert not found.alert.any()


def test_peeking_gives_the_next_score_and_changes_nothing():
    values = gaussian(1502, 2) + 40 * np.sin(np.arange(1502) / 9)[:, None]
    values[:, 1] += np.arange(1502)
    stage = make_stage()
    run(stage, values[:1500])
    peeked = stage.peek(numbers(values[[1501, 1500]]))
    later = run(stage, values[1500:]).score
    assert peeked[1] == later[0]
    np.testing.assert_array_equal(later, run(make_stage(), values).score[1500:])


def test_voters_may_change_at_a_restore():
    stage, values = make_stage(rules=RULES), gaussian(5000)
    values[2100, 3] = 200
    run(stage, values[:2100])
    stage = restored(stage, detectors=["tail", "z-score"], rules={"low": {"when": "x0 < 90"}}, waiting=10)
    found = run(stage, values[2100:])
    assert found.alert[0]
    assert found.alert.mean() < 0.01  # the threshold has yet to see the new rule fire
    assert {voter.name for voter in stage.voters()} == {"tail", "z-score", "low"}


def test_per_may_not_change_at_a_restore():
    with pytest.raises(ConfigError, match=r"anomaly\.per was None"):
        restored(make_stage(), per="host")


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
