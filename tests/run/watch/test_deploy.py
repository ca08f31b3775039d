"""The files in deploy/ that are for `watch`, and its page of the manual."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import yaml

from streamens import labelsets
from streamens.config.loading import load_config
from tests.broker.server import free_ports
from tests.broker.site import PATIENCE, eventually
from tests.run.metrics.scraping import Scrape, get, promtool, tool
from tests.run.prometheus.servers import Fleet, Prometheus
from tests.run.watch.story import CHECKOUT, minute

ROOT = Path(__file__).parents[3]
DEPLOY = ROOT / "deploy"


def test_promtool_accepts_the_rules_and_their_unit_tests():
    promtool("check", "config", DEPLOY / "prometheus/watch.yml")
    promtool("test", "rules", DEPLOY / "prometheus/watch_rules_test.yaml")


def test_the_dashboard_and_the_rules_find_their_series_in_a_prometheus_that_scrapes_it(start, tmp_path):
    watch = start(minute(30)).at(minute(30))
    _, job = yaml.safe_load((DEPLOY / "prometheus/watch.yml").read_text())["scrape_configs"]
    job |= {"scrape_interval": "1s", "static_configs": [{"targets": [watch.url.split("/")[2]]}]}
    with closing(Prometheus(tmp_path / "scraper", settings={"scrape_configs": [job]})) as scraper:
        (series,) = eventually(lambda: scraper.query('streamens_observed{metric="up",instance="search-0"}'))
        chosen = labelsets.text(series["metric"]).removeprefix("streamens_observed")
        for panel in json.loads((DEPLOY / "grafana/watch.json").read_text())["panels"]:
            for target in panel["targets"]:
                assert scraper.query(target["expr"].replace("${series:raw}", chosen)), target
        for name in re.findall(r"streamens_\w+", (DEPLOY / "prometheus/watch_rules.yaml").read_text()):
            assert scraper.query(name), name


def test_the_manifest_fits_its_configuration(start):
    stateful_set, service = yaml.safe_load_all((DEPLOY / "kubernetes/watch/watch.yaml").read_text())
    (container,) = stateful_set["spec"]["template"]["spec"]["containers"]
    settings = load_config(DEPLOY / "kubernetes/watch/watch.toml").prometheus
    assert (
        container["ports"][0]["containerPort"] == service["spec"]["ports"][0]["port"] == settings.listen.port
    )
    used = {
        str(Path(each).parent)
        for each in (settings.checkpoint, settings.listen.token_file, container["args"][-1])
    }
    assert used < {mount["mountPath"] for mount in container["volumeMounts"]}
    watch = start(minute(0)).at(minute(0))
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert get(watch.url + container[probe]["httpGet"]["path"][1:])[0] == 200


def test_the_manual_lists_every_metric_and_rule(start):
    manual = (ROOT / "docs/watch.md").read_text() + (ROOT / "docs/paging.md").read_text()
    scrape = Scrape.of(f"{start(minute(0)).at(minute(0)).url}metrics")
    names = {
        sample.name for family in scrape.families for sample in family.samples if "streamens" in sample.name
    }
    names |= {*re.findall(r"alert: (\w+)", (DEPLOY / "prometheus/watch_rules.yaml").read_text())}
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_the_walk_through_runs_as_it_is_written(alertmanager, tmp_path):
    tool("curl", package="curl")
    now, (port,) = int(time.time()), free_ports(1)
    fleet = Fleet(now - 6 * 3600, now + 600)
    fleet.slow_down(CHECKOUT, now - 600, now + 600)
    (program := tmp_path / "streamens").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m streamens "$@"\n')
    program.chmod(0o755)
    with closing(Prometheus(tmp_path / "prometheus", fleet.lines())) as server:
        manual = (ROOT / "docs/watch.md").read_text().replace("9464", str(port))
        manual = manual.replace("http://localhost:9090", server.url).replace(
            "http://localhost:9093", alertmanager.url
        )
        script = "".join(re.findall(r"```sh\n(.*?)```", manual, re.DOTALL))
        done = subprocess.run(
            ["sh", "-ec", f"trap 'kill $!; wait' EXIT\n{script}"],
            cwd=tmp_path,
            env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"},
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
    assert done.returncode == 0, done.stderr
    (alert,) = alertmanager.alerts()
    assert alert["labels"]["team"] == "payments"
    for text in (done.stdout, (tmp_path / "pages.jsonl").read_text()):
        assert alert["labels"]["incident"] in text
