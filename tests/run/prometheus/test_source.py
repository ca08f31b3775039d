"""Reading real servers."""

import json
import struct
import subprocess
import time
from contextlib import closing, suppress
from urllib.request import Request, urlopen

import numpy as np
import pyarrow as pa
import pytest
import snappy
from hypothesis import given, settings
from hypothesis import strategies as st

from streamens import labelsets
from streamens.cli import main
from streamens.config.loading import load_config
from streamens.errors import ConfigError, InputError
from streamens.evaluation.times import iso_time
from streamens.run import backoff
from streamens.run.prometheus import defaults
from streamens.run.prometheus import source as sources
from streamens.run.prometheus.source import PrometheusSource
from tests.broker.server import free_ports, make_certificate
from tests.broker.site import eventually
from tests.run.metrics.scraping import get, tool
from tests.run.prometheus.servers import PODS, SCRAPE, Fleet, Prometheus, Proxy, hours_ago

START, END = hours_ago(6), hours_ago(6) + 4 * 3600
GAP = START + 3600  # for three minutes, Prometheus itself is down
POD, ODD = "checkout-0", '"},x="é\\\n<b>'


def fleet():
    made = Fleet(START, END + 1)
    steps = np.arange(len(made.times)) * 1.0
    for limit, share in {"0.1": 0.25, "0.5": 0.75, "1": 1, "+Inf": 1}.items():
        made.values[made.name("rpc_seconds_bucket", POD, le=limit)] = steps * 60 * share
    made.values[made.name("rpc_seconds_count", POD)] = steps * 60
    made.values[made.name("rpc_seconds_sum", POD)] = steps * 20
    made.values[made.name("restarting_total", POD)] = steps % 100 * 30
    made.values[made.name("odd", POD, path=ODD)] = np.where(steps % 2, np.inf, 1)
    for values in made.values.values():
        values[made.between(GAP, GAP + 180)] = np.nan
    return made


@pytest.fixture(autouse=True)
def no_proxy_and_short_waits(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(backoff, "LONGEST_SECONDS", 0.01)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    options = ["--query.max-samples=20000"]
    with closing(Prometheus(tmp_path_factory.mktemp("prometheus"), fleet().lines(), options=options)) as own:
        yield own


@pytest.fixture
def proxy(server):
    with closing(Proxy(server.url, "/tenant/prometheus")) as own:
        yield own


def source_for(url, *queries, since=END - 600, until=END, **table):
    span = {"since": iso_time(since), "until": iso_time(until), "step": "15s"}
    return PrometheusSource(
        load_config(None, {"prometheus": {"url": url, "queries": queries} | span | table})
    )


def table_of(source):
    return pa.concat_tables(batch.table for batch in source)


def read(*arguments, **table):
    """The values of each series."""
    series = {}
    for row in table_of(source_for(*arguments, **table)).to_pylist():
        series.setdefault(row["series"], []).append(row["value"])
    return series


def names(series):
    return {labelsets.parse(each)["__name__"] for each in series}


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.dictionaries(st.text() | st.just("__name__"), st.text() | st.just("a:b")))
def test_any_labels_come_back_from_their_text(labels):
    assert labelsets.parse(labelsets.text(labels)) == labels


@pytest.mark.parametrize("text", ["web", "a{b}", 'a{b="c"} ', r'a{b="\q"}'])
def test_other_text_is_no_label_set(text):
    assert labelsets.parse(text) is None


def test_gauges_come_as_they_are_and_counters_as_rates_through_a_reset(server):
    series = read(server.url, "queue_latency_seconds", 'restarting_total{team="payments"}', since=END - 3000)
    name = Fleet.name("queue_latency_seconds", POD)
    assert series[name] == fleet().values[name][-201:].tolist()
    rates = series[Fleet.name("restarting_total:rate", POD)]
    assert np.median(rates) == 2 and min(rates) > 0 and max(rates) < 2.01
    assert len(series) == len(PODS) + 1


@pytest.mark.parametrize("query", ["rpc_seconds", "rpc_seconds_bucket", '{__name__=~"rpc_.*"}'])
def test_a_classic_histogram_becomes_quantiles_and_a_rate(server, query):
    last = {name.partition("{")[0]: values[-1] for name, values in read(server.url, query).items()}
    assert last == pytest.approx(
        {"rpc_seconds:p50": 0.3, "rpc_seconds:p99": 0.98, "rpc_seconds_count:rate": 4}
    )


def test_odd_labels_stay_text_and_an_infinity_is_no_value(server):
    ((name, values),) = read(server.url, f"odd{{path={labelsets.quoted(ODD)}}}").items()
    assert labelsets.parse(name)["path"] == ODD
    assert set(values) == {1, None} and len(values) == 41


def test_expressions_are_named_and_get_a_rate_interval(proxy):
    traffic = "traffic = sum by (team) (rate(http_requests_total[$__rate_interval]))  # of each team"
    series = read(proxy.url, traffic, "sum(up) == 6")
    assert set(series) == {'traffic{team="payments"}', 'traffic{team="discovery"}', "sum_up_6{}"}
    assert np.mean(series['traffic{team="payments"}']) == pytest.approx(120, rel=0.05)
    assert any("http_requests_total[45s]" in asked.get("query", "") for asked, _ in proxy.requests)


def test_a_step_shorter_than_the_scrape_still_has_rates(server):
    rates = read(server.url, "http_requests_total", step="1s")[Fleet.name("http_requests_total:rate", POD)]
    assert len(rates) == 601 and min(rates) > 30


def test_rows_do_not_depend_on_how_time_is_divided_or_where_it_was_resumed(server, monkeypatch):
    def everything():
        return source_for(server.url, '{team=~".+"}', since=START - 50 * 3600)  # more than 11,000 steps

    whole = table_of(everything())  # and more samples than this server gives at once
    assert whole["time"].to_pylist() == sorted(whole["time"].to_pylist()) and len(whole) > 25_000
    monkeypatch.setattr(sources, "BATCH_ROWS", 700)
    first, second, before = everything(), everything(), []
    for batch in first:
        before.append(batch)
        if first.position["row"] > 9000:
            break
    second.seek(json.loads(json.dumps(first.position)))
    batches = [*before, *second]
    assert pa.concat_tables(batch.table for batch in batches) == whole
    assert np.concatenate([batch.rows for batch in batches]).tolist() == [*range(len(whole))]


def test_while_prometheus_was_down_no_series_seems_to_be_there(server):
    table = table_of(source_for(server.url, "up", "http_requests_total", since=GAP - 60, until=GAP + 165))
    counts = table.group_by("time").aggregate([([], "count_all")])
    assert set(counts["count_all"].to_pylist()) == {2 * len(PODS)}
    assert max(table["time"].to_pylist()).timestamp() == GAP


@pytest.mark.parametrize("mark", [{"warnings": ["store 2 is away"]}, {"isPartial": True}])
def test_a_series_left_out_of_a_partial_answer_is_not_absent(proxy, monkeypatch, mark):
    def without_a_pod(asked, answer):
        if "latency" in asked.get("query", "") and END - 300 < int(asked["start"]) < END:
            answer["data"]["result"].pop(0)
            return 200, answer | mark
        return 200, answer

    monkeypatch.setattr(sources, "MOST_STEPS", 10)
    proxy.spoil = without_a_pod
    values = read(proxy.url, "queue_latency_seconds")[Fleet.name("queue_latency_seconds", POD)]
    assert [value is None for value in values] == [False] * 30 + [True] * 10 + [False]


def test_a_declared_type_is_remembered_when_its_target_is_down(proxy):
    declared = {"data": {"queue_latency_seconds": [{"type": "counter"}]}}
    proxy.spoil = lambda asked, answer: (200, answer if asked else declared)
    table_of(first := source_for(proxy.url, "queue_latency_seconds", until=END - 300))
    proxy.mend()
    (second := source_for(proxy.url, "queue_latency_seconds")).seek(first.position)
    assert names(table_of(second)["series"].to_pylist()) == {"queue_latency_seconds:rate"}


def test_a_brief_failure_or_a_remark_changes_nothing(server, proxy):
    spoilt = iter([(503, "starting"), (200, {"data": {"result": []}, "warnings": ["away"]})])

    def spoil(asked, answer):
        is_history = "__name__" in asked.get("query", "") and asked["start"] != asked["end"]
        remarked = 200, answer | {"warnings": ["PromQL info: metric might not be a counter"]}
        return next(spoilt, remarked) if is_history else remarked

    proxy.spoil = spoil
    source = source_for(proxy.url, "up")
    assert table_of(source) == table_of(source_for(server.url, "up"))
    assert (source.notes, source.failures) == ([], 1)


def test_an_expression_that_fails_for_a_while_holds_up_no_other(server):
    clash = f"clash = up * on (job) (up and on () vector(time()) < {END - 300})"
    source = source_for(server.url, clash, "http_requests_total")
    assert names(table_of(source)["series"].to_pylist()) == {"http_requests_total:rate"}
    assert "duplicate series" in source.notes[0]


def test_the_default_set_is_bounded_said_and_kept(server, monkeypatch, caplog):
    monkeypatch.setattr(defaults, "MOST_SERIES", 19)
    monkeypatch.setattr(sources.log, "handlers", [caplog.handler])
    with caplog.at_level("INFO", "streamens"):
        series = table_of(source := source_for(server.url))["series"].to_pylist()
    assert names(series) == {"up", "process_resident_memory_bytes", "http_requests_total:rate"}
    assert "6 series  http_requests_total" in caplog.text
    assert source.notes == ["Left out, since its 6 series would be too many: queue_latency_seconds"]
    monkeypatch.setattr(defaults, "MOST_SERIES", 100)
    (later := source_for(server.url)).seek(source.position | {"next": END})
    assert names(table_of(later)["series"].to_pylist()) == names(series)


def test_every_default_query_is_one_that_prometheus_runs(server):
    assert names(read(server.url, *defaults.USUAL.values())) == {"up", "process_resident_memory_bytes"}


@pytest.mark.parametrize(
    ("queries", "table", "message"),
    [
        (["sum(up"], {}, r"the query 'sum\(up'.*parse error"),
        (["up{job=}"], {}, "the query 'up{job=}'.*parse error"),
        (["up[5m]"], {}, r"the query 'up\[5m\]'.*range vector"),
        (["a=up + 1", "a=up + 2"], {}, "two queries have the name a"),
        (["nothing"], {}, "has no samples for these queries.*'nothing' matches no series"),
        (["up"], {"max_series": 5}, "6 series, and prometheus.max_series is 5"),
        (["up"], {"step": "15"}, "step: '15' is not a time"),
        (["up"], {"headers": {"X": "a\nb"}}, "the header X must be one line"),
        (["up"], {"ca_file": "nowhere"}, "prometheus.ca_file: No such file"),
    ],
)
def test_a_mistake_is_named(server, queries, table, message):
    with pytest.raises((ConfigError, InputError), match=message):
        read(server.url, *queries, **table)


def test_headers_and_secrets_are_sent_under_a_prefix(proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    (key := tmp_path / "key").write_text("sesame\n")
    read(proxy.url, "up", token_env="TOKEN", headers={"X-Scope-OrgID": "a"}, header_files={"X-Key": str(key)})
    sent = {(each["Authorization"], each["X-Scope-Orgid"], each["X-Key"]) for _, each in proxy.requests}
    assert sent == {("Bearer hunter2", "a", "sesame")}


def test_an_answer_may_be_compressed(server):
    assert read(server.url, "up", headers={"Accept-Encoding": "gzip"}) == read(server.url, "up")


def test_tls_with_a_private_authority(tmp_path):
    tool("openssl", package="openssl")
    certificate, key = map(str, make_certificate(tmp_path))
    tls = {"cert_file": certificate, "key_file": key}
    asks = {"client_auth_type": "RequireAndVerifyClientCert", "client_ca_file": certificate}
    (web := tmp_path / "web.yml").write_text(json.dumps({"tls_server_config": tls | asks}))
    with closing(
        Prometheus(tmp_path, Fleet(END - 60, END).lines(), options=[f"--web.config.file={web}"])
    ) as own:
        secure = f"https://{own.address}"
        assert len(read(secure, "up", ca_file=certificate, **tls)) == len(PODS)
        for url, table, message in (
            (own.url, {}, "begin the URL with https://"),
            (secure, {}, "TLS: CERTIFICATE_VERIFY_FAILED"),
            (secure, {"ca_file": certificate}, "TLS|reset|pipe"),
        ):
            with pytest.raises(InputError, match=message):
                read(url, "up", **table)


def field(number, value):
    """Protocol buffers: a whole number, a float or bytes."""

    def varint(whole):
        return bytes([whole]) if whole < 128 else bytes([whole & 127 | 128]) + varint(whole >> 7)

    if isinstance(value, bytes):
        return varint(number << 3 | 2) + varint(len(value)) + value
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    return varint(number << 3) + varint(value)


def test_a_native_histogram_becomes_quantiles_and_a_rate(tmp_path):
    now = int(time.time()) - 60
    series = field(1, field(1, b"__name__") + field(2, b"wait_seconds"))
    for scrape in range(1, 41):  # 30 more each time, all in the bucket from 1 to 2
        buckets = field(11, field(1, 2) + field(2, 1)) + field(12, 2 * 30 * scrape)
        when = field(15, 1000 * (now - SCRAPE * (40 - scrape)))
        series += field(4, field(1, 30 * scrape) + field(3, 45.0 * scrape) + buckets + when)
    options = ["--web.enable-remote-write-receiver", "--enable-feature=native-histograms"]
    with closing(Prometheus(tmp_path, options=options)) as own:
        urlopen(Request(f"{own.url}/api/v1/write", snappy.compress(field(1, series)))).close()
        last = {
            name: each[-1] for name, each in read(own.url, "wait_seconds", since=now - 200, until=now).items()
        }
    assert last["wait_seconds_count:rate{}"] == pytest.approx(2)
    assert (
        1.4 < last["wait_seconds:p50{}"] <= 1.5 and 1.98 < last["wait_seconds:p99{}"] < 2 and len(last) == 3
    )


def test_all_of_a_real_node_exporter_by_its_declared_types(tmp_path):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    collectors = [
        "--collector.disable-defaults",
        "--collector.cpu",
        "--collector.meminfo",
        "--log.level=error",
    ]
    program = tool("prometheus-node-exporter", package="prometheus-node-exporter")
    job = {"job_name": "node", "scrape_interval": "1s", "static_configs": [{"targets": [address]}]}
    with subprocess.Popen([program, *collectors, f"--web.listen-address={address}"]) as exporter:
        try:
            with closing(Prometheus(tmp_path, settings={"scrape_configs": [job]})) as own:
                eventually(lambda: own.query("count_over_time(node_memory_MemTotal_bytes[1m]) > 3"))
                span = {"since": time.time() - 60, "until": time.time(), "step": "1s", "lag": "0s"}
                everything, chosen = (
                    names(read(own.url, '{job="node"}', **span)),
                    names(read(own.url, **span)),
                )
        finally:
            exporter.kill()
    assert {
        "node_cpu_seconds_total:rate",
        "node_memory_MemTotal_bytes",
        "go_gc_duration_seconds",
    } <= everything
    assert "go_gc_duration_seconds_count:rate" in everything and "node_cpu_seconds_total" not in everything
    assert "scrape_series_added" not in everything | chosen  # it leaps whenever Prometheus restarts
    assert {"up", "node_cpu_busy_ratio", "node_memory_used_ratio"} <= chosen


def test_victoriametrics_gives_the_same_series(server, tmp_path):
    url = f"http://{(address := f'127.0.0.1:{free_ports(1)[0]}')}"
    options = [f"-httpListenAddr={address}", f"-storageDataPath={tmp_path}", "-loggerLevel=ERROR"]

    def is_up():
        with suppress(OSError):
            return get(f"{url}/health")[0] == 200

    with subprocess.Popen([tool("victoria-metrics", package="victoria-metrics"), *options]) as process:
        try:
            eventually(is_up)
            lines = "".join(f"{line}000\n" for line in fleet().lines() if not line.startswith("odd"))
            urlopen(Request(f"{url}/api/v1/import/prometheus", lines.encode())).close()
            get(f"{url}/internal/force_flush")
            queries = "queue_latency_seconds", "http_requests_total", "rpc_seconds", "all=sum(up)"
            theirs, ours = (read(each, *queries, since=END - 3000) for each in (url, server.url))
        finally:
            process.kill()
    assert theirs.keys() == ours.keys()
    for name, values in ours.items():
        assert theirs[name] == pytest.approx(values, rel=0.1 if ":rate" in name else 1e-6)


def test_check_tries_each_query_and_receiver(server, tmp_path, capsys):
    dead = f"http://127.0.0.1:{free_ports(1)[0]}"
    config = tmp_path / "watch.toml"
    table = f'url = "{server.url}"\nqueries = ["up", "nothing"]\nlag = "{int(time.time() - END + 60)}s"'
    config.write_text(f'[prometheus]\n{table}\n[notify]\nalertmanager = ["{dead}"]')
    with pytest.raises(SystemExit, match="2"):
        main(["check", str(config)])
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()] == [
        f"ok prometheus {server.url} answers",
        "ok query 6 series now: up",
        "MEND query 0 series now: nothing",
        f"MEND alertmanager {dead}: Connection refused",
    ]


def test_produce_sends_samples_keyed_by_series(server, site):
    table = f'queries = ["up"]\nsince = "{iso_time(END - 60)}"\nuntil = "{iso_time(END)}"'
    config = site.write_config(f"[prometheus]\n{table}\n")
    with pytest.raises(SystemExit, match="0"):
        main(["produce", f"prometheus:{server.url}", "--config", str(config)])
    messages = site.read(site.input)
    assert len(messages) == 2 * len(PODS)
    assert messages[0].key.decode() == messages[0].json["series"] == Fleet.name("up", POD)
    assert messages[0].json["value"] == 1


def test_produce_follows_and_goes_on_from_its_place(server, site, tmp_path):
    for end in (END - 300, END - 60):
        table = f'queries = ["up"]\nsince = "{iso_time(END - 600)}"\nlag = "{int(time.time() - end)}s"'
        config = site.write_config(f"[prometheus]\n{table}\n")
        saved, before = tmp_path / "place" / "checkpoint", time.time()
        command = site.spawn("produce", f"prometheus:{server.url}", "-c", config, "--follow", saved.parent)
        eventually(lambda: saved.exists() and saved.stat().st_mtime > before)  # noqa: B023
        command.terminate()
        assert command.wait() == 0, command.errors_text
    samples = [(each.json["time"], each.key) for each in site.read(site.input)]
    assert len(samples) == len(set(samples)) == 10 * len(PODS)
