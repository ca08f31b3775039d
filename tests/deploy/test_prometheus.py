"""Prometheus itself scrapes `streamens run` on a real broker."""

import json
import re
import socket
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.error import URLError
from urllib.parse import urlencode, urlsplit

import pytest
import yaml

from streamens.config.loading import load_config
from streamens.run.metrics.catalogue import METRICS
from streamens.run.metrics.server import serve
from tests.broker.server import free_ports
from tests.broker.site import Site, eventually
from tests.broker.stream import REGRESSION_AND_CLUSTERS, payments, split_labels
from tests.run.metrics.scraping import Scrape, get, promtool, route, tool
from tests.run.serve.service import Service

DEPLOY = Path(__file__).parents[2] / "deploy"
RULES = DEPLOY / "prometheus/rules.yaml"
GRAFANA_VARIABLES = {
    'job="$job"': 'job=~"streamens-.+"',
    "$job|$challenger": "streamens-classes|streamens-numbers",
    "$service": "streamens-service",
    "$__rate_interval": "10m",
    "$window": "10m",
}
PIPELINE = 'label = "fraud"\nid = "id"\n[labels]\nask_rate = 0.1\n[anomaly]\nfeedback = "confirmed"\n'
REVIEW = '[predict]\npositive = "yes"\nreview_rate = 0.05\n'
OPEN_INCIDENT = '[incidents]\nenabled = true\n[rules.always]\nwhen = "x1 < 1000"\nalways_alert = true\n'
REPORTS_ONLY = (
    'label = "fraud"\nid = "id"\ntime = "at"\nlabels.final_after = "1m"\npredict.positive = "yes"\n'
)
PARTITIONS, ROUNDS, RECORDS = 2, 3, 1200


class Prometheus:
    def __init__(self, directory, urls):
        jobs = [
            {"job_name": f"streamens-{name}", "static_configs": [{"targets": [urlsplit(url).netloc]}]}
            for name, url in urls.items()
        ]
        timing = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        settings = {"global": timing, "rule_files": [str(RULES)], "scrape_configs": jobs}
        (directory / "prometheus.yml").write_text(yaml.safe_dump(settings))
        self._address = f"127.0.0.1:{free_ports(1)[0]}"
        command = [
            "prometheus",
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            "--log.level=warn",
        ]
        self._process = subprocess.Popen([*command, f"--web.listen-address={self._address}"], cwd=directory)

    def is_ready(self):
        assert self._process.poll() is None
        with suppress(URLError):
            return get(f"http://{self._address}/-/ready")[0] == 200

    def api(self, path, **parameters):
        status, text = get(f"http://{self._address}/api/v1/{path}?{urlencode(parameters)}")
        assert status == 200, (parameters, text)
        return json.loads(text)["data"]

    def values(self, query):
        """NaN is left out: it draws nothing."""
        results = self.api("query", query=query)["result"]
        return [float(each["value"][1]) for each in results if each["value"][1] != "NaN"]

    def without_data(self, queries):
        """Asks again for a while, because a scrape that times out hides every series until the next."""
        with suppress(AssertionError):
            eventually(lambda: all(map(self.values, queries)), 60)
            return []
        return [query for query in queries if not self.values(query)]

    def close(self):
        self._process.kill()
        self._process.wait()


class Watched(NamedTuple):
    site: Site
    urls: dict[str, str]
    prometheus: Prometheus


@pytest.fixture(scope="module")
def watched(request, tmp_path_factory):
    """Two pipelines, which between them have every metric but the ages of silence."""
    tool("prometheus")
    broker, directory = request.getfixturevalue("broker"), tmp_path_factory.mktemp("watched")
    with (
        Site(broker, directory) as site,
        Site(broker, directory) as other,
        serve(
            load_config(other_config := other.write_config(REGRESSION_AND_CLUSTERS + OPEN_INCIDENT))
        ) as served,
    ):
        site.create(partitions=PARTITIONS)
        topics = {"labels": f"{site.input}.labels", "alerts": f"{site.input}.alerts"}
        daemon = site.spawn("run", site.write_config(PIPELINE + REVIEW, **topics))
        other.create()
        other.thread(other_config, served.monitor)
        urls = {"classes": eventually(lambda: daemon.logged("metrics"))[0]["url"], "numbers": served.url}
        service = site.closing(Service(directory / "service.log", other_config)).await_ready()
        prometheus = site.closing(Prometheus(directory, urls | {"service": service.url}))
        eventually(lambda: get(route(urls["classes"], "readyz"))[0] == 200 and prometheus.is_ready())
        # A rate needs a scrape before and after a rise, and a class has no series until it is predicted.
        # So one round teaches, the next starts every series, and the last raises it.
        for rounds in range(1, ROUNDS + 1):
            assert service.score(payments(1))[0] == 200
            eventually(partial(prometheus.values, f"streamens_serve_records_total == {rounds}"))
            other.send(payments(RECORDS, rounds, f"r{rounds}-"))
            for partition in range(PARTITIONS):
                records, labels = split_labels(payments(RECORDS, 10 * rounds + partition, f"r{rounds}-"))
                site.send([*records, b"not JSON", None], partition=partition)
                site.send(
                    [{"id": records[0]["id"], "confirmed": 0}, *labels], None, partition, topics["labels"]
                )
            for name, count in (("classes", PARTITIONS * RECORDS), ("numbers", RECORDS)):
                learnt = f'streamens_labels_total{{job="streamens-{name}", outcome="learnt"}}'
                eventually(partial(prometheus.values, f"{learnt} == {rounds * count}"))
        yield Watched(site, urls, prometheus)


def test_the_counts_are_those_of_the_topics(watched):
    site, scrape = watched.site, Scrape.of(watched.urls["classes"])
    results, batches = [message.json for message in site.read(site.results)], ROUNDS * PARTITIONS
    outcomes = {"scored": batches * RECORDS, "rejected": batches, "tombstone": batches, "lost": 0}
    assert scrape.by("outcome", "records_total") == outcomes
    assert scrape.total("latency_seconds_count") == scrape.total("judged_total") == len(results)
    assert scrape.total("feedback_total", outcome="learnt") == batches
    alerts = sum(result["alert"] for result in results)
    assert scrape.total("anomaly_verdicts_total", verdict="alert") == alerts > 0
    assert scrape.total("alert_messages_total") == alerts
    assert scrape.total("alert_messages_total", outcome="sent") == len(site.read(f"{site.input}.alerts"))
    reviewed = [result for result in results if result["review"]]
    assert [message.json for message in site.read(f"{site.group}.reviews")] == reviewed
    assert scrape.total("reviews_total") == len(reviewed) > 0
    judged = scrape.by("result", "review_results_total")
    assert judged["true_positive"] + judged["false_positive"] == len(reviewed)
    assert scrape.by("partition", "partition_ready") == {"0": 1, "1": 1}
    assert [sample.value for sample in scrape.series("lag_offsets")] == [0] * 2 * PARTITIONS


def metrics_of_a_pipeline_that_reads_silence(broker, directory):
    with (
        Site(broker, directory) as site,
        serve(load_config(config := site.write_config(REPORTS_ONLY))) as served,
    ):
        site.create()
        site.thread(config, served.monitor)
        records = [each | {"at": 1_700_000_000 + place} for place, each in enumerate(payments(RECORDS))]
        site.send([each if each["fraud"] == "yes" else each | {"fraud": None} for each in records])
        eventually(lambda: "streamens_silence_age{" in get(served.url)[1])
        return get(served.url)[1]


def test_every_metric_is_exported_and_promtool_finds_no_fault(watched, broker, tmp_path):
    texts = [get(url)[1] for url in watched.urls.values()]
    texts.append(metrics_of_a_pipeline_that_reads_silence(broker, tmp_path))
    exported = set(re.findall(r"^# TYPE (streamens_\w+) (\w+)$", "".join(texts), re.MULTILINE))
    assert exported == {(metric.name, metric.kind) for metric in METRICS}
    for text in texts:
        promtool("check", "metrics", text=text)


def test_every_query_of_the_dashboard_returns_data(watched):
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", [])]
    for name, value in GRAFANA_VARIABLES.items():
        queries = [query.replace(name, value) for query in queries]
    assert queries
    assert watched.prometheus.without_data(queries) == []
    side_by_side = [
        query for query in queries if "streamens-classes|" in query and "anomaly_verdicts" in query
    ]
    assert [len(watched.prometheus.values(query)) for query in side_by_side] == [2]


def test_every_rule_evaluates_on_series_that_exist_and_nothing_pages(watched):
    prometheus = watched.prometheus
    eventually(lambda: prometheus.values("job_field:streamens_unusable_cells:ratio_rate5m"))
    (group,) = prometheus.api("rules")["groups"]
    for rule in group["rules"]:
        assert rule["health"] == "ok", rule
        assert rule["type"] == "alerting" or not prometheus.without_data([rule["query"]])
        # An alert that is quiet because it names no real series would look the same as a sound one.
        selectors = re.findall(r"(?:[\w:]*streamens_[\w:]+|\bup)(?:\{.*?\})?", rule["query"])
        assert selectors and not prometheus.without_data(selectors)
    assert prometheus.values('ALERTS{alertstate="firing", severity="critical"}') == []


def test_the_daemon_refuses_a_port_in_use(site):
    site.create()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        daemon = site.spawn("run", site.write_config(f"[metrics]\nport = {port}"))
        assert daemon.wait() == 2
    assert f"port {port}: Address already in use" in daemon.errors_text
    assert "Traceback" not in daemon.errors_text
