import re

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from streamens.config.loading import load_config
from streamens.evaluation.report.alerts import MOST_ALERTS, AlertSample
from tests.cli.running import SAMPLES, run
from tests.evaluation.report.browser import look_at


def sampled(records, is_alert, **settings):
    sample = AlertSample(load_config(None, settings))
    rows = np.arange(len(is_alert))
    results = pa.table({"row": rows, "position": rows, "alert": is_alert, "reasons": pa.nulls(len(rows))})
    for start in range(0, len(rows), 1000):
        sample.add(records[start : start + 1000], results[start : start + 1000])
    return sample


def incidents(sizes, seed):
    """Normal records, and among them latency spikes, low memory, a new country and lost readings."""
    random = np.random.default_rng(seed)
    truth = random.permutation(np.repeat(np.arange(5), [5000, *sizes]))
    latency, memory, disk, noise = random.normal(size=(4, len(truth)))
    columns = {
        "latency": np.where(truth == 1, 3 + random.lognormal(4, 1, len(truth)), latency),
        "memory": memory - 8 * (truth == 2),
        "country": np.where(truth == 3, "XX", random.choice(["GB", "FR", "DE"], len(truth))),
        "disk": pa.array(disk, mask=truth == 4),
        "noise": noise,
        "shop": random.choice([f"shop {at}" for at in range(40)], len(truth)),
    }
    return pa.table(columns), truth


@pytest.mark.parametrize("seed", range(3))
def test_a_thousand_alerts_read_as_their_four_incidents(seed):
    records, truth = incidents([700, 200, 80, 20], seed)
    kinds = sampled(records, truth > 0).kinds()
    assert [kind.traits[0].partition(":")[0] for kind in kinds] == [
        *("latency high", "memory low", "country=XX", "disk missing")
    ]
    for incident, kind in enumerate(kinds, 1):
        assert [each["row"] for each in kind.alerts] == np.flatnonzero(truth == incident).tolist()


@pytest.mark.parametrize("seed", range(10))
def test_a_category_that_a_few_alerts_share_by_chance_parts_no_kind(seed):
    records, truth = incidents([30, 10, 5, 3], seed)
    assert [len(kind.alerts) for kind in sampled(records, truth > 0).kinds()] == [30, 10, 5, 3]


def test_a_flood_of_alerts_is_sampled_evenly_in_bounded_memory():
    records, truth = incidents([24_000, 6000, 0, 0], 0)
    sample = sampled(records, truth > 0)
    sizes = [len(kind.alerts) for kind in sample.kinds()]
    assert sample.alerts == 30_000 and sum(sizes) == MOST_ALERTS and len(sample._rows) <= 2 * MOST_ALERTS
    assert sizes == pytest.approx([0.8 * MOST_ALERTS, 0.2 * MOST_ALERTS], rel=0.15)


@pytest.mark.parametrize("records", [pa.table({"x": np.ones(9)}), pa.table({"x": pa.nulls(9)})])
@pytest.mark.parametrize("alerts", [1, 9])
def test_alerts_that_nothing_tells_apart_are_one_kind(records, alerts):
    [kind] = sampled(records, np.arange(9) < alerts).kinds()
    assert len(kind.alerts) == alerts and not kind.traits


def test_a_field_counts_as_a_cause_only_where_the_reasons_blame_it():
    sample = sampled(pa.table({"shape": np.arange(9.0), "a b!": np.arange(9.0)}), np.ones(9, bool))
    reasons = [
        "'a b!'=3 (usual 1 to 4, but its latest values have an unusual shape); detectors: series",
        "shape=9 (usual 1 to 4); detectors: series",
        "votes: 'a b!', shape",
    ]
    names = [feature.name for feature in sample._encoder.layout]
    named = sample._causes([{"reasons": each} for each in reasons])[:, ::2]
    assert named[:, [names.index("shape"), names.index("a b!")]].tolist() == [[0, 1], [1, 0], [1, 1]]


def test_the_page_tells_each_hosts_incident_and_each_cluster(tmp_path):
    text = (SAMPLES / "host_metrics.csv").read_text().replace(",web,", ",<script>$web$,")
    (data := tmp_path / "hosts.csv").write_text(text)
    arguments = "--config", SAMPLES / "host_metrics.toml", "--clusters", 3, "--report", tmp_path / "r.html"
    assert run("replay", data, *arguments).status == 0
    seen = look_at(tmp_path / "r.html")
    assert seen["scripts"] == 0 and all(seen["pictures"]) and not seen["overflows"]
    for host, feature in (("<script>$web$", "memory"), ("database", "latency"), ("batch", "cpu")):
        assert re.search(rf"host={re.escape(host)}: all\s+{feature}\w+ high", seen["text"])
    for host, share in (("<script>$web$", 100), ("database", 99), ("batch", 100)):
        assert f"host={host}: {share}% (others 0%)" in seen["text"]
