"""Partitions that learn from each other, on a real broker. Partition 0 gets the labels."""

from contextlib import closing

import numpy as np
import pytest

from streamens_connectors.kafka.admin import Admin
from tests.broker.raw import split_metadata
from tests.broker.reproduction import reproduced
from tests.broker.stream import Run, payments, without_position

SHARING = 'label = "fraud"\nid = "id"\nanomaly.enabled = false\n'
ALONE = SHARING + "labels.share = false\n"
RECORDS = payments(1400)
LABELLED, PROBES = RECORDS[:1000], RECORDS[1000:]
UNLABELLED = [{name: value for name, value in each.items() if name != "fraud"} for each in PROBES]


def accuracy(site, partition):
    """On the latest 200 probes."""
    results = [each.json for each in site.read(site.results) if each.partition == partition][-200:]
    truth = {each["id"]: each["fraud"] for each in PROBES}
    return np.mean([each["prediction"] == truth[each["id"]] for each in results])


def learnt(run, partition):
    """The stack has trees only once it has learnt labels."""
    return partition in run.statuses and any(run.statuses[partition].member_weights.values())


def test_a_partition_with_no_labels_learns_from_another_and_a_crash_repeats_its_results(either):
    site = either
    site.create(partitions=2)
    config = site.write_config(SHARING)
    run = Run(site, config)
    site.send(UNLABELLED[:200], partition=1)
    run.scored(200)
    site.send([b"not examples"], [b"7"], topic=f"{site.group}.examples")
    site.send(LABELLED)
    run.scored(1200).until(lambda: learnt(run, 1)).crash()

    site.send(UNLABELLED[200:], partition=1)
    again = Run(site, config).scored(200)
    again.stop()
    assert again.restored[1].replayed > 200 and accuracy(site, 1) > 0.85
    assert reproduced(site, config, 2) == without_position(site.read(site.results))
    with closing(Admin(site.connection)) as admin:
        assert admin.describe([f"{site.group}.examples"])[f"{site.group}.examples"].partitions == 1


def test_a_device_s_cards_are_counted_across_partitions_and_after_a_crash(site):
    def pay(*numbers, partition):
        payments = [
            {"id": f"p{each}", "at": 1_700_000_000 + each, "card": f"c{each}", "device": "tester"}
            for each in numbers
        ]
        site.send(payments, partition=partition)

    def has_been_taken():
        (sent,) = [each.offset for each in site.read(f"{site.group}.examples") if each.key == b"0"] or [
            np.inf
        ]
        with site.admin() as admin:
            offsets = admin.list_group_offsets(site.group)[site.group]
        metadata, _ = split_metadata(offsets[site.input, 1].metadata)
        return metadata["position"].get("example_offset", 0) > sent

    kept = 'time = "at"\nkeep = ["device.history.partners_in_days", "card.history.count"]\n'
    config = site.write_config(SHARING + kept + 'fields.category = ["card", "device"]\n')
    site.create(partitions=2)
    pay(0, partition=1)
    run = Run(site, config).scored(1)
    pay(*range(1, 11), partition=0)
    run.scored(11).until(has_been_taken).crash()
    pay(11, partition=1)
    Run(site, config).scored(1).stop()
    results = site.read(site.results)
    assert float(results[-1].json["device.history.partners_in_days"]) == pytest.approx(12, abs=0.01)
    assert reproduced(site, config, 2) == without_position(results)


def test_it_is_turned_on_and_off_with_no_loss_of_state(site):
    site.create(partitions=2)
    site.send(LABELLED[:100])
    site.send(UNLABELLED[:200], partition=1)
    Run(site, site.write_config(ALONE)).scored(300).stop()

    site.send(LABELLED[100:])
    run = Run(site, site.write_config(SHARING)).scored(900)
    run.until(lambda: learnt(run, 1)).stop()

    site.send(UNLABELLED[200:], partition=1)
    run = Run(site, site.write_config(ALONE)).scored(200)
    run.until(lambda: len(run.statuses) == 2).stop()
    assert accuracy(site, 1) > 0.85 and run.learnt() == 1000
    assert [run.statuses[each].records for each in (0, 1)] == [1000, 400]
    assert not any(each.missing for each in run.restored.values())


@pytest.mark.parametrize(("top", "is_warm"), [(SHARING, True), (ALONE, False)], ids=["sharing", "alone"])
def test_a_partition_that_is_added_starts_from_what_the_others_know(site, top, is_warm):
    site.create()
    config = site.write_config(top)
    site.send(LABELLED)
    Run(site, config).scored(1000).stop()
    with closing(Admin(site.connection)) as admin:
        admin.grow(site.input, 2)
        admin.grow(site.results, 2)

    site.send(UNLABELLED[:200], partition=1)
    Run(site, config).scored(200).stop()
    assert (accuracy(site, 1) > 0.85) == is_warm


@pytest.mark.parametrize("partitions", [1, 2])
def test_only_several_partitions_need_the_topic_and_a_group_without_it_says_how(site, partitions):
    site.create(partitions=partitions)
    site.send(LABELLED[:10])
    Run(site, site.write_config(ALONE)).scored(10).stop()
    site.send(LABELLED[10:20])
    run = Run(site, site.write_config(SHARING, create_topics=False))
    if partitions > 1:
        assert f"--create --topic {site.group}.examples --partitions 1" in run.refusal()
        run = Run(site, site.write_config(SHARING))
    assert run.scored(10).statuses[0].records == 20
