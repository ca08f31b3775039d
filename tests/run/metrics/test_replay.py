import json
import re
import subprocess
import sys

from streamens.config.loading import load_config
from streamens.run.metrics.replay import watch
from streamens.run.replay.session import Plan, play, prepare
from tests.broker.site import eventually
from tests.broker.stream import payments
from tests.run.metrics.scraping import Scrape, get, route


def watched(source, limit=None, checkpoints=None):
    """The summary, and a scrape at the end."""
    plan = Plan([str(source)], outputs={}, limit=limit)
    replay = prepare(plan, load_config(None, {"label": "fraud", "anomaly": {"enabled": False}}))
    with watch(replay, 0, lambda: False) as watcher:
        summary = play(replay, plan, checkpoints, [watcher.observe], watcher.stopped)
        # The models are surveyed on a heartbeat, and at most once a second.
        records = replay.engine.status().records
        eventually(lambda: watcher.stopped() or Scrape.of(watcher.url).total("model_records") == records)
        return summary, Scrape.of(watcher.url)


def write(path, lines):
    path.write_text("\n".join(lines) + "\n")
    return path


def test_the_metrics_agree_with_the_summary(tmp_path):
    summary, scrape = watched(write(tmp_path / "in.jsonl", [*map(json.dumps, payments(600)), "not JSON"]))
    assert scrape.by("outcome", "records_total") == {"scored": 600, "rejected": 1, "tombstone": 0, "lost": 0}
    assert scrape.total("correct_total", predictor="model") / 600 == summary.prediction.accuracy
    assert scrape.total("labels_total", outcome="learnt") == 600


def test_a_resumed_replay_counts_nothing_from_its_checkpoint(tmp_path):
    source = write(tmp_path / "in.jsonl", map(json.dumps, payments(600)))
    watched(source, 400, tmp_path / "saved")
    _, scrape = watched(source, None, tmp_path / "saved")
    assert scrape.total("records_total") == scrape.total("labels_total", outcome="learnt") == 200
    assert scrape.total("model_records") == 600


def test_the_flag_serves_while_a_replay_waits_for_input(tmp_path):
    command = [sys.executable, "-m", "streamens", "replay", "-", "--label", "fraud", "--no-anomaly"]
    log = tmp_path / "stderr"
    with (
        log.open("w") as stderr,
        subprocess.Popen([*command, "--metrics-port", "0"], stdin=subprocess.PIPE, stderr=stderr) as replay,
    ):
        replay.stdin.write("".join(json.dumps(record) + "\n" for record in payments(300)).encode())
        replay.stdin.flush()
        url = eventually(lambda: re.search(r"(http://\S+)\n", log.read_text()))[1]
        eventually(lambda: get(route(url, "readyz"))[0] == 200)
        assert Scrape.of(url).by("partition", "partition_ready") == {"0": 1}
    assert replay.returncode == 0


def test_a_replay_shows_its_open_incidents(tmp_path):
    plan = Plan([str(write(tmp_path / "in.jsonl", ['{"host": "web", "load": 500}']))], outputs={})
    rules = {"overload": {"when": "load > 100", "always_alert": True}}
    settings = {"anomaly": {"per": "host"}, "incidents": {"enabled": True}, "rules": rules}
    replay = prepare(plan, load_config(None, settings))
    with watch(replay, 0, lambda: False) as watcher:
        play(replay, plan, None, [watcher.observe], watcher.stopped)
        eventually(lambda: watcher.stopped() or Scrape.of(watcher.url).total("open_incidents"))
        assert Scrape.of(watcher.url).total("incidents_opened_total") == 1
