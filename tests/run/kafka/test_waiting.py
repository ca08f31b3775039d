"""Records that wait for a label, in the state topic; and labels that come again or are taken back."""

import json

import pytest

from streamens import Pipeline
from streamens.config.loading import load_config
from streamens.run.kafka import state_blocks
from streamens.run.state.export import export
from tests.broker.site import eventually
from tests.broker.stream import Run, replayed, without_position
from tests.cli.running import run
from tests.state.waiting import labels, records

ROLES = 'label = "y"\nid = "id"\nevent = "kind"\nanomaly.enabled = false\n'
WAITING = 42_000
EARLY, LATE = records(0, WAITING).to_pylist(), labels(range(0, 9000, 30)).to_pylist()
NEXT = records(WAITING, WAITING + 100).to_pylist()


def blocks_in(site, topic):
    """Whether each message under a block's key holds it, or deletes it."""
    found = {}
    for message in site.read(topic):
        if message.key.startswith(b"block:"):
            found.setdefault(message.key, []).append(message.value is not None)
    return found


def stopped_with_blocks(site):
    site.create()
    config = site.write_config(ROLES, snapshot_interval="1h")
    site.send(EARLY)
    Run(site, config).scored(WAITING).stop()
    return config


@pytest.mark.parametrize("most", [0, 1 << 30], ids=["ahead of the transaction", "within it"])
def test_blocks_are_written_once_and_a_successor_needs_only_kafka(either, monkeypatch, most):
    monkeypatch.setattr(state_blocks, "MOST_AT_ONCE", most)
    monkeypatch.setattr(state_blocks, "PIECE_BYTES", 16_384)
    config = stopped_with_blocks(either)
    either.send(LATE + NEXT[:30])
    Run(either, config).scored(30).crash()
    eventually(lambda: not either.members())
    either.send(NEXT[30:])
    Run(either, config).scored(70).stop()

    assert (
        without_position(either.read(either.results))[WAITING:]
        == replayed(config, EARLY + LATE + NEXT)[WAITING:]
    )
    written = blocks_in(either, either.state)
    assert len(written) > 3 and all(each == [True] for each in written.values())


def test_blocks_that_no_snapshot_needs_are_deleted(site):
    config = stopped_with_blocks(site)
    first = blocks_in(site, site.state)
    config = site.write_config(ROLES + "labels.max_waiting = 1000", snapshot_interval="1h")
    site.send(records(WAITING, WAITING + 5000).to_pylist())
    Run(site, config).scored(5000).stop()
    after = blocks_in(site, site.state)
    assert first and any(after[key] == [True, False] for key in first)
    site.send(NEXT)
    Run(site, config).scored(100).stop()


def test_an_export_carries_the_waiting_records_to_another_group(site, tmp_path):
    config = stopped_with_blocks(site)
    export(load_config(config), tmp_path / "export")
    expected = Pipeline.load(tmp_path / "export").process(LATE + NEXT).table["probability"].to_pylist()

    config = site.write_config(ROLES, group=f"{site.group}-2")
    assert run("bootstrap", "--config", config, "--checkpoint", tmp_path / "export").status == 0
    site.send(LATE + NEXT)
    second = Run(site, config).scored(100)
    assert second.learnt() == len(LATE)
    assert [each.json["probability"] for each in site.read(f"{site.group}-2.results")] == expected


def test_a_debezium_update_is_the_same_record_and_brings_its_label(site):
    site.create()
    window = '[windows.seen]\naggregate = "count"\nper = "card"\nover = 100\n'
    config = site.write_config(f'label = "y"\nid = "id"\nkeep = ["seen"]\n{window}', envelope="after")
    rows = [{"id": number, "card": "c", "y": None} for number in range(4)]
    changes = [("c", row) for row in rows[:3]] + [("u", row | {"y": row["id"] % 2}) for row in rows[:3]]
    site.send([json.dumps({"op": op, "after": row}).encode() for op, row in [*changes, ("c", rows[3])]])
    status = Run(site, config).scored(7).statuses[0]

    assert (status.records, status.repeats, status.label_outcomes["learnt"]) == (4, 3, 3)
    counts = [float(each.json["seen"] or 0) for each in site.read(site.results)]
    assert counts[-1] == counts[2] + 1


def test_a_label_is_withdrawn_on_the_labels_topic(site):
    site.create()
    config = site.write_config(ROLES, labels=f"{site.group}.labels")
    site.send(EARLY[:5])
    worker = Run(site, config).scored(5)
    site.send([{"id": 1, "y": 1}, {"id": 1, "kind": "withdrawal"}], topic=f"{site.group}.labels")
    worker.until(lambda: worker.statuses[0].label_outcomes["withdrawn"] == 1)
    assert worker.total("dead_letters") == 0


def test_produce_sends_a_table_of_chargebacks_to_its_records_partitions(site, tmp_path):
    orders = [f"o{number},c{number % 7},2025-03-01T10:{number:02}:00" for number in range(40)]
    (tmp_path / "orders.csv").write_text("\n".join(["id,customer,time", *orders]))
    (tmp_path / "lost.csv").write_text("order_id,day\n" + "".join(f"o{n},2025-03-09\n" for n in range(10)))
    top = 'label = "y"\nid = "id"\ntime = "time"\npredict.positive = "fraud"\n'
    config = site.write_config(top, key="customer", labels=f"{site.group}.labels")
    files = tmp_path / "orders.csv", "--labels", tmp_path / "lost.csv"
    assert "Sent 10 messages" in run("produce", *files, "--config", config, "--partitions", 3).err
    places = {each.json["id"]: (each.partition, each.key) for each in site.read(site.input)}
    for each in site.read(f"{site.group}.labels"):
        assert (each.partition, each.key) == places[each.json["id"]] and each.json["y"] == "fraud"
