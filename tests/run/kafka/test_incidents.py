"""The incidents topic."""

import json
from contextlib import closing

import numpy as np
import pytest

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.errors import ConfigError
from streamens.run.kafka.connection import kafka_settings
from streamens.run.kafka.incidents_topic import message_of
from streamens_connectors.kafka.admin import Admin
from streamens_connectors.messages import table_from_dicts
from tests.broker.raw import set_group_offsets
from tests.broker.site import eventually
from tests.broker.stream import Run

SETTINGS = """time = "time"
keep = ["note"]
[fields]
ignore = ["note"]
[anomaly]
per = "host"
[incidents]
enabled = true
[rules.overload]
when = "load > 100"
always_alert = true
"""


def readings(minutes, faults):
    """Of two hosts. `faults` has the minutes in which each is overloaded."""
    noise = np.random.default_rng(0).normal(size=(minutes, 2)).round(3).tolist()
    return [
        {
            "time": 1_700_000_000 + 60 * minute,
            "host": host,
            "load": noise[minute][at] + (500 if minute in faults.get(host, ()) else 20),
            "note": f"{host} at {minute}",
        }
        for minute in range(minutes)
        for at, host in enumerate(["web", "db"])
    ]


def told(site):
    return site.read(f"{site.group}.incidents")


def test_incidents_equal_a_replay_s_across_a_stop_and_a_crash(either):
    records = readings(600, {"web": range(290, 310), "db": range(440, 460)})
    config = either.write_config(SETTINGS, snapshot_interval="1h", alerts=f"{either.group}.alerts")
    either.create()
    for start, end, ending in ((0, 600, Run.stop), (600, 900, Run.crash), (900, 1200, Run.stop)):
        either.send(records[start:end])
        run = Run(either, config).scored(end - start)
        assert end == 1200 or run.statuses[0].incidents
        ending(run)
        eventually(lambda: not either.members())

    replay = Engine(load_config(config)).step(table_from_dicts(records), np.arange(len(records)))
    events = [message.json for message in told(either)]
    assert run.restored[0].replayed == 300
    assert events == [json.loads(json.dumps(message_of(event, 0))) for event in replay.incidents]
    assert {event["event"] for event in events} >= {"opened", "closed"}
    assert [message.json["note"] for message in either.read(either.results)] == [
        record["note"] for record in records
    ]
    alerts = [message.json for message in either.read(f"{either.group}.alerts")]
    assert alerts and all(alert["note"] == records[alert["row"]]["note"] for alert in alerts)


def test_partitions_that_give_one_id_have_a_key_and_a_partition_each(site):
    site.create(partitions=2)
    site.create(f"{site.group}.incidents", partitions=1)
    for partition in range(2):
        site.send(readings(3, {"web": [1]}), partition=partition)
    Run(site, site.write_config(SETTINGS)).scored(12)

    first, second = told(site)
    name = first.json["id"]
    assert second.json["id"] == name
    assert [(each.partition, each.key.decode()) for each in (first, second)] == [
        (0, f"0:{name}"),
        (1, f"1:{name}"),
    ]


def test_an_oversized_event_is_a_dead_letter_and_goes_on_in_short(site):
    site.create()
    site.send([readings(1, {"web": [0]})[0] | {"note": "x" * 950_000}])
    run = Run(site, site.write_config(SETTINGS, quote_dead_letters=True))
    run.until(lambda: run.total("dead_letters"))

    (event,) = (message.json for message in told(site))
    assert (event["event"], event["key"], event["peak_record"]) == ("opened", "web", {})
    letter = site.read(site.dead_letters)[-1].json
    assert event["id"] in letter["cause"] and letter["value"].startswith(f'{{"id":{json.dumps(event["id"])}')
    with closing(Admin(site.connection)) as admin:
        assert admin.cleanup_policy(f"{site.group}.incidents") == "compact"


def test_discarded_models_leave_no_incident_open(site):
    site.create()
    site.send(readings(70, {"db": [0], "web": [69]}))
    Run(site, site.write_config(SETTINGS)).scored(140).stop()
    before = told(site)
    set_group_offsets(site, {site.input: (140, "")})
    run = Run(site, site.write_config(SETTINGS, orphaned_state="discard"))
    run.until(lambda: run.snapshots)
    site.send(readings(1, {}))
    run.scored(2)

    (closed,) = told(site)[len(before) :]
    assert (before[-1].json["event"], closed.key) == ("opened", before[-1].key)
    assert (closed.json["event"], closed.json["resolution"]) == ("closed", "accepted")


def test_the_topic_exists_only_with_incidents():
    kafka, on = {"brokers": ["localhost:9092"], "input": "in"}, {"enabled": True}
    assert "incidents" not in kafka_settings(load_config(None, {"kafka": kafka})).topics
    with pytest.raises(ConfigError, match=r"kafka\.incidents needs incidents"):
        load_config(None, {"kafka": kafka | {"incidents": "pages"}})
    with pytest.raises(ConfigError, match="alerts and incidents are both the topic"):
        load_config(None, {"kafka": kafka | {"alerts": "streamens.in.incidents"}, "incidents": on})
