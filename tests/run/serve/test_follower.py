"""`streamens serve CONFIG`, beside a daemon on a real broker."""

import json
from zlib import crc32

from streamens import Pipeline
from streamens.run.kafka.state_topic import METADATA_KEY
from tests.broker.cards import PIPELINE, card_payments, outcomes, unlabelled, write_csv
from tests.broker.site import eventually
from tests.broker.stream import Run
from tests.cli.running import refusal, run
from tests.run.serve.service import Service, results_in, write_whole

RECORDS = card_payments(2100)
PROBES = unlabelled(RECORDS[2000:])


def send(site, config, records, labels):
    files = [write_csv(site.directory / name, rows) for name, rows in (("a.csv", records), ("b.csv", labels))]
    assert run("produce", files[0], "--labels", files[1], "--config", config).status == 0


def daemon_s_answers(site, config):
    site.read(site.state)  # until the last commit can be seen
    assert run("export", site.directory / "exported", "--config", config).status == 0
    results = Pipeline.load(site.directory / "exported", model_version=True).score(PROBES).table.to_pylist()
    return 200, [each | {"row": row, "stale": False} for row, each in enumerate(results)]


def agreed(service, site, config):
    """The daemon is asked anew each time: a partition goes on learning the others' examples after its own."""
    return eventually(
        lambda: (answers := daemon_s_answers(site, config)) == service.score(PROBES) and answers
    )


def test_it_takes_the_daemon_s_steps_through_snapshots_and_a_takeover_and_writes_nothing(either):
    site, top = either, "labels.share = false\n" * (either.client_name != "confluent-kafka") + PIPELINE
    config = site.write_config(top, key="card", labels=f"{site.input}.labels", snapshot_interval="1s")
    site.create(partitions=2)
    service = site.closing(Service(site.directory / "log", config))
    assert service.score(PROBES[0])[0] == service.ask("/readyz")[0] == 503
    assert service.ask("/healthz")[0] == 200

    daemon = Run(site, config)
    service.await_ready()
    for start in range(0, 1500, 300):
        send(site, config, unlabelled(RECORDS[start : start + 300]), outcomes(RECORDS[start : start + 300]))
    daemon.until(lambda: daemon.learnt() == 1500)
    agreed(service, site, config)
    assert daemon.snapshots > 2 and len(service.logged("loaded")) == 2 and not service.logged("wrong_key")
    assert service.ask("/readyz")[1]["lag_seconds"] >= 0
    assert service.scrape().by("partition", "serve_lag_seconds").keys() == {"0", "1"}

    daemon.stop()
    first = agreed(service, site, config)
    written = len(site.read(site.state)), len(site.read(site.results))
    send(site, config, unlabelled(RECORDS[1500:2000]), outcomes(RECORDS[1500:2000]))
    assert service.score(PROBES) == first and site.members() == 0
    assert (len(site.read(site.state)), len(site.read(site.results))) == written

    daemon = Run(site, config)
    daemon.until(lambda: daemon.learnt() == 2000)
    assert agreed(service, site, config) != first
    service.terminate()
    assert service.wait() == 0


def test_a_damaged_snapshot_leaves_the_old_models_serving_and_the_lag_growing(site):
    config = site.write_config(f'{PIPELINE}[serve]\nmax_lag = "2s"\n')
    history = write_csv(site.directory / "history.csv", RECORDS[:1000])
    assert run("bootstrap", history, "--config", config, "--partitions", 1).status == 0
    service = site.closing(Service(site.directory / "log", config)).await_ready()
    answer = service.score(PROBES[0])
    assert answer[1]["prediction"] and "partition" not in answer[1]

    metadata = site.read(site.state)[-1].json
    site.send(
        [metadata | {"snapshot": metadata["snapshot"] | {"sha256": "0"}}], [METADATA_KEY], 0, site.state
    )
    assert "damaged" in eventually(lambda: service.logged("load_failed"))[0]["cause"]
    eventually(lambda: "over serve.max_lag" in (service.ask("/readyz")[1]["cause"] or ""))
    assert results_in([service.post("score", PROBES[0])]) == results_in([answer[1]])
    assert service.scrape().total("serve_lag_seconds") > 2

    Run(site, config)
    site.send(RECORDS[1000:1100])
    eventually(lambda: service.post("score", PROBES[0])["model_version"] != answer[1]["model_version"])
    service.await_ready()


def test_it_follows_the_lists_with_or_without_the_daemon(site):
    write_whole(blocked := site.directory / "blocked.txt", "")
    config = site.write_config(f'{PIPELINE}[decisions]\nblock_lists.card = "{blocked}"\n')
    site.create()
    daemon, service = Run(site, config), site.closing(Service(site.directory / "log", config))
    site.send(RECORDS[:200])
    daemon.until(lambda: daemon.learnt() == 200)
    assert agreed(service, site, config)[1][0]["action"] == "allow"
    daemon.stop()
    write_whole(blocked, PROBES[0]["card"])
    eventually(lambda: service.post("score", PROBES[0])["decided_by"] == "block list: card")


def test_a_missing_key_is_refused_and_a_wrong_one_is_reported(site):
    site.create(partitions=2)
    assert "set kafka.key" in refusal("serve", site.write_config(PIPELINE), "--port", 0)
    config = site.write_config(PIPELINE, key="card")
    Run(site, config)
    service = site.closing(Service(site.directory / "log", config)).await_ready()
    site.send(RECORDS[:100])
    assert eventually(lambda: service.logged("wrong_key"))[0]["key"] == "card"
    assert service.score(PROBES[0])[0] == service.ask("/readyz")[0] == 503


def test_an_export_routes_keys_as_the_input_did_or_is_not_served(site):
    site.create(partitions=2)
    config, folder = site.write_config(PIPELINE, key="card"), site.directory / "exported"
    keys = {each["card"]: json.dumps({"card": each["card"]}).encode() for each in RECORDS}
    for partition in range(2):
        own = [each for each in RECORDS[:200] if crc32(keys[each["card"]]) % 2 == partition]
        site.send(own, [keys[each["card"]] for each in own], partition)
    daemon = Run(site, config)
    daemon.until(lambda: daemon.learnt() == 200)
    expected = [crc32(keys[each["card"]]) % 2 for each in PROBES]
    assert [each["partition"] for each in daemon_s_answers(site, config)[1]] == expected
    service = site.closing(Service(site.directory / "log", "--checkpoint", folder))
    assert [each["partition"] for each in service.score(PROBES)[1]] == expected

    daemon.stop()
    site.send(RECORDS[200:500])  # whatever their cards
    assert run("export", folder, "--config", config).status == 0
    assert "any known partitioner" in refusal("serve", "--checkpoint", folder, "--port", 0)
