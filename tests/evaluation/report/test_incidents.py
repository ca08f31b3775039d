import pickle
import re

import numpy as np
import pytest

from streamens.evaluation.report import incident_log, traces
from streamens.evaluation.report.incident_plot import Line, _visible
from streamens.evaluation.report.plots import without_strays
from streamens.evaluation.report.traces import SIGNS, Traces
from tests.cli.running import run
from tests.evaluation.faults import readings, stamp, written
from tests.evaluation.report.browser import look_at
from tests.evaluation.report.test_pages import assert_sound, headings, plotted_text, report

BY_HOST = "--time", "time", "--per", "host", "--anomaly-truth", "bad", "--apart", "host"


def page(folder, records, *flags):
    data = written(folder / "hosts.csv", records)
    return report(folder, "replay", data, "--incidents", folder / "i.jsonl", *flags)


@pytest.mark.parametrize("split", [(), ("--key", "host", "--partitions", 2)])
def test_the_page_leads_with_the_incidents_and_plots_each_key(tmp_path, split):
    path = page(
        tmp_path, readings(hosts=["fine", "<script>$x$", "absent", "empty", "frozen"]), *BY_HOST, *split
    )
    seen = look_at(path)
    assert_sound(seen)
    assert re.findall("<h2>(.*?)</h2>", path.read_text(encoding="utf-8"))[0] == "Incidents"
    assert "4 of 4 true incidents" in seen["text"]
    listed = re.findall(r"^(\S+)\s+(anomaly|absent|empty|frozen)\t(\w+)\t", seen["text"], re.MULTILINE)
    assert listed[0] == ("<script>$x$", "anomaly", "critical")
    for host in ("absent", "empty", "frozen"):
        assert (host, host) in [row[:2] for row in listed]
        assert seen["text"].count(f"load, host={host}") == 1
    assert {"expected", "incident", "threshold"} <= {*plotted_text(path)}
    assert "from 2025-02-19 21:20:00 UTC" in plotted_text(path)


def test_without_times_it_plots_rows_and_a_kept_field_may_have_any_name(tmp_path):
    names = "truth", "position", "cluster"
    records = ({"load": each["load"]} | dict.fromkeys(names, "x") for each in readings(750, ["spike"]))
    path = page(tmp_path, records, *(f"--keep={name}" for name in names))
    assert "row" in plotted_text(path)
    assert "from 700" in path.read_text() and "still open" in path.read_text()


def test_an_incident_with_no_number_behind_it_is_plotted_on_the_score(tmp_path):
    (config := tmp_path / "c.toml").write_text(
        "[rules.down]\nwhen = \"state == 'down'\"\nalways_alert = true"
    )
    records = ({"state": "down" if row == 400 else "up"} for row in range(500))
    assert "anomaly score" in headings(page(tmp_path, records, "-c", config))


def test_only_the_worst_keys_are_plotted(tmp_path, monkeypatch):
    monkeypatch.setattr(incident_log, "MOST_PLOTS", 1)
    monkeypatch.setattr(traces, "MOST_CELLS", 5000)
    path = page(tmp_path, readings(), *BY_HOST)
    assert {each for each in headings(path) if "host=" in each} == {"load, host=spike"}
    assert "keys with the worst incidents are plotted" in path.read_text()


def test_a_resumed_replay_lists_what_was_open_at_the_checkpoint(tmp_path):
    data, flags = written(tmp_path / "hosts.csv", readings()), (*BY_HOST, "--checkpoint", tmp_path / "saved")
    run("replay", data, *flags, "--incidents", tmp_path / "i.jsonl", "--limit", 3650)
    text = page(tmp_path, readings(), *flags, "--limit", 3700).read_text()
    assert text.count(">still open<") == 4 and "has stopped reporting" in text


@pytest.mark.parametrize("stray", ["9999-12-31T00:00:00Z", "0001-01-02T00:00:00Z", ""])
def test_a_stray_time_does_not_squeeze_the_plot(tmp_path, stray):
    records = (
        each | {"time": stray} if each["time"] == stamp(700) else each for each in readings(800, ["spike"])
    )
    assert any(text.startswith("from 2025-02-20") for text in plotted_text(page(tmp_path, records, *BY_HOST)))
    assert without_strays(np.r_[0:50, 1e9, np.nan, 52:100]).tolist() == list(range(100))


def test_a_long_stream_keeps_its_spikes_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(traces, "MOST_CELLS", 80_000)
    kept, random, spikes = Traces(), np.random.default_rng(0), {50_007: 90.0, 300_007: -70.0}
    keys = [f"key {row % 100}" for row in range(5000)]
    for start in range(0, 500_000, 5000):
        rows, values = start + np.arange(5000), random.random(5000)
        for row, value in spikes.items():
            values[rows == row] = value
        kept.add(keys, rows, rows * 1.0, {"x": (values, values * 0, values * 0 + 1)})
        if kept.is_full:
            kept.merge([("key 7", 300_007)] if start >= 300_000 else [])
        assert len(pickle.dumps(kept)) < 2.1 * 8 * 80_000
    points = kept.of("key 7")
    assert {300_007 + 100 * step for step in range(-20, 200)} <= {*points.rows}
    x, (least, most, _, _) = _visible(Line(points.times, points.ages, points.extremes[:, 0]), 0, 500_000, 100)
    assert (most.max(), least.min()) == (90, -70)
    assert x[least.argmin()] == 300_007
    assert 0 <= 50_007 - x[most.argmax()] < 500_000 / traces.FEWEST_POINTS  # merged before it was featured
    assert (kept.of("key 8").extremes * SIGNS).max() <= 1


def test_keys_past_the_cap_are_not_kept(monkeypatch):
    monkeypatch.setattr(traces, "MOST_KEYS", 2)
    kept, values = Traces(), np.arange(4.0)
    kept.add(["a", "b", "c", "a"], np.arange(4), values, {"x": (values,) * 3})
    assert kept.of("a").rows.tolist() == [0, 3] and kept.of("c") is None
