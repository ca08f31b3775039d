"""What goes into the daemon, and what comes out."""

import pytest

from streamens.run import logs
from streamens_connectors.kafka.interface import Offset, TopicPartition
from tests.broker.clients import joined
from tests.broker.site import Site
from tests.broker.stream import ROLES, Run, payments, replayed, split_labels, without_position

ALERT_RULE = '[rules.large]\nwhen = "amount > 100"\nalways_alert = true\n'


def test_results_equal_a_replay_and_carry_key_and_position(either):
    either.create(partitions=2)
    events, config = payments(700), either.write_config(ROLES)
    keys = [event["id"].encode() for event in events]
    either.send(events, keys, partition=1)
    Run(either, config).scored(700)

    results = either.read(either.results)
    assert without_position(results) == replayed(config, events)
    assert [(each.key, each.partition, each.json["partition"], each.json["offset"]) for each in results] == [
        (key, 1, 1, offset) for offset, key in enumerate(keys)
    ]


def test_poison_is_a_dead_letter_and_a_tombstone_is_counted(either):
    either.create()
    good = payments(3)
    events = [good[0], b"\xff not json", None, b"[1]", {"kind": "label", "id": "p0"}, good[1], b"{}", good[2]]
    either.send(events, [b"%d" % number for number in range(8)])
    config = either.write_config(ROLES)
    run = Run(either, config).scored(4)

    assert without_position(either.read(either.results)) == replayed(config, events)
    assert [each.key for each in either.read(either.results)] == [b"0", b"5", b"6", b"7"]
    letters = either.read(either.dead_letters)
    assert [(each.key, each.json["offset"]) for each in letters] == [(None, 1), (None, 3), (None, 4)]
    assert letters[0].json | {"cause": ""} == {
        "topic": either.input,
        "partition": 0,
        "offset": 1,
        "cause": "",
    }
    assert "not a JSON object" in letters[1].json["cause"]
    assert "no 'fraud'" in letters[2].json["cause"]
    assert (run.total("dead_letters"), run.total("tombstones")) == (3, 1)


@pytest.mark.parametrize("lone", [None, b"", b"{}", b"nonsense", {"kind": "label", "id": "x", "fraud": "no"}])
def test_a_step_with_no_features_at_all_does_not_stop_the_next(site, lone):
    site.create()
    site.send([lone])
    run = Run(site, site.write_config(ROLES))
    run.until(lambda: run.steps)
    site.send(payments(1))
    run.scored(2 if lone == b"{}" else 1)
    assert site.read(site.results)[-1].json["row"] == 1


def test_messages_at_the_size_limit_do_not_block_the_partition(either):
    either.create()
    huge = "\x01" * 170_000  # six bytes each in JSON
    either.send(
        [{"id": huge, "x": 1}, b"\x01" * 1_000_000, {"x": 1}, {"x": 2}], [None, None, b"k" * 10**6, None]
    )
    Run(either, either.write_config(ROLES)).scored(1)
    assert [each.json["offset"] for each in either.read(either.results)] == [3]
    assert sorted(each.json["offset"] for each in either.read(either.dead_letters)) == [0, 1, 2]


def test_nested_fields_go_by_dotted_path(site):
    site.create()
    site.send([{"head": {"id": "a"}, "card": {"amount": 1}}])
    Run(site, site.write_config('id = "head.id"')).scored(1)
    assert site.read(site.results)[0].json["id"] == "a"


def test_gaps_in_offsets_count_neither_as_rows_nor_as_lag(either):
    either.create()
    with Site(either.broker, either.directory) as upstream:
        upstream.create()
        _, assignment = joined(upstream)
        for value, is_kept in ((b'{"x": 1}', True), (b'{"x": 2}', False), (b'{"x": 3}', True)):
            producer = upstream.closing(upstream.client().producer(upstream.group))
            producer.begin()
            producer.deliver(TopicPartition(either.input, 0), [b"key"], [value])
            if is_kept:
                producer.commit({TopicPartition(upstream.input, 0): Offset(0, "")}, assignment)
    run = Run(either, either.write_config()).scored(2)

    run.until(lambda: run.lags.get(0) == (0, 0))
    assert [(each.json["row"], each.json["offset"]) for each in either.read(either.results)] == [
        (0, 0),
        (1, 4),
    ]


def test_a_burst_pages_once_for_each_key_even_across_a_crash(site):
    site.create()
    alerts = f"{site.input}.alerts"
    config = site.write_config(ALERT_RULE, alerts=alerts)
    run = Run(site, config)
    run.until(lambda: run.steps)
    site.send([{"amount": amount} for amount in (500, 1, 600, 700)], [b"ann", b"bob", b"ann", b"cy"])
    run.scored(4).crash()
    site.send([{"amount": 800}] * 2, [b"ann", b"bob"])
    again = Run(site, config).scored(2)

    assert [(each.key, each.json["offset"]) for each in site.read(alerts)] == [
        (b"ann", 0),
        (b"cy", 3),
        (b"bob", 5),
    ]
    assert [each.json["alert"] for each in site.read(site.results)] == [True, False, True, True, True, True]
    assert (run.total("alerts_held"), again.total("alerts_held"), again.total("alerts_sent")) == (1, 1, 1)


def test_requests_for_labels_go_to_their_own_topic_too(site):
    site.create()
    requests = f"{site.input}.requests"
    events, config = (
        payments(300),
        site.write_config(f"{ROLES}labels.ask_rate = 0.1\n", label_requests=requests),
    )
    site.send(events)
    Run(site, config).scored(300)

    results = site.read(site.results)
    assert without_position(results) == replayed(config, events)
    wanted = [each.json for each in results if each.json["wants_label"]]
    assert 20 < len(wanted) <= 30
    assert [each.json for each in site.read(requests)] == wanted


def test_a_labels_topic_is_replayed_in_the_order_that_was_taken(either):
    either.create()
    topic = f"{either.input}.labels"
    config = either.write_config('label = "fraud"\nid = "id"\n', labels=topic, snapshot_interval="1h")
    records, labels = split_labels(payments(800))
    run, events = Run(either, config), []
    run.until(lambda: run.steps)
    for start in range(0, 600, 200):
        either.send(records[start : start + 200])
        run.scored(start + 200)
        bare = [{"id": each["id"], "fraud": each["fraud"]} for each in labels[start : start + 200]]
        either.send([*bare, b"poison"], topic=topic)
        run.until(lambda done=start + 200: run.learnt() == done)
        events += records[start : start + 200] + labels[start : start + 200]
    run.crash()
    either.send(records[600:])
    again = Run(either, config).scored(200)

    assert (again.restored[0].replayed, again.learnt()) == (1203, 600)
    expected = replayed(either.write_config(ROLES), events + records[600:])
    assert without_position(either.read(either.results)) == [
        result | {"row": row} for row, result in enumerate(expected)
    ]
    assert [each.json["topic"] for each in either.read(either.dead_letters)] == [topic] * 3


def test_feedback_and_a_label_with_its_own_features_come_on_the_labels_topic(site):
    site.create()
    topic = f"{site.input}.labels"
    config = site.write_config('label = "fraud"\nid = "id"\n[anomaly]\nfeedback = "real"\n', labels=topic)
    site.send(split_labels(payments(400))[0])
    run = Run(site, config).scored(400)
    site.send([{"id": "p399", "real": 1}, payments(1, prefix="weeks-old")[0]], topic=topic)
    run.until(lambda: run.statuses[0].label_outcomes["carried"] == 1)
    assert run.statuses[0].feedback_outcomes["learnt"] == 1
    assert len(site.read(site.results)) == 400


def test_labels_that_carry_only_their_key_are_counted_and_logged(site, monkeypatch):
    logged = []
    monkeypatch.setattr(logs, "warn", lambda event, **fields: logged.append((event, fields)))
    site.create()
    topic = f"{site.input}.labels"
    config = site.write_config('label = "fraud"\nid = "id"\n', labels=topic, snapshot_interval="1s")
    site.send([record | {"card": 7} for record in split_labels(payments(100))[0]])
    run = Run(site, config).scored(100)
    site.send([{"id": f"old{number}", "card": 7, "fraud": "no"} for number in range(30)], topic=topic)
    run.until(lambda: run.statuses[0].label_outcomes["unmatched"] == 30)
    run.until(
        lambda: any(event == "model_warning" and "unmatched" in each["cause"] for event, each in logged)
    )
    assert run.learnt() == 0
