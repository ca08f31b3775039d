"""Taking over a partition, whatever has become of its offsets and topics."""

import json
from contextlib import closing

import pytest
from kafka import TopicPartition
from kafka.structs import OffsetAndMetadata

from streamens.run.kafka import state_topic, worker
from streamens_connectors.kafka.admin import Admin
from tests.broker.site import eventually
from tests.broker.stream import REGRESSION_AND_CLUSTERS, ROLES, Run, payments, replayed, without_position

EVENTS = payments(900)


def crashed(site, settings=ROLES):
    """A snapshot at offset 300, and a commit at 600. The last 300 events are still to be scored."""
    site.create()
    config = site.write_config(settings, snapshot_interval="1h")  # however long kernels take to compile
    site.send(EVENTS[:300])
    Run(site, config).scored(300).stop()
    site.send(EVENTS[300:600])
    Run(site, config).scored(300).crash()
    site.send(EVENTS[600:])
    eventually(lambda: not site.members())
    return config


def delete_before(site, topic, offset):
    with site.admin() as admin:
        admin.delete_records({TopicPartition(topic, 0): offset})


def set_offset(site, offset, metadata=""):
    with site.admin() as admin:
        admin.alter_group_offsets(
            site.group, {TopicPartition(site.input, 0): OffsetAndMetadata(offset, metadata)}
        )


def recreate(site, topic, settings=None):
    with site.admin() as admin:
        admin.delete_topics([topic])
    with closing(Admin(site.connection)) as admin:
        eventually(lambda: not admin.describe([topic]))
    site.create(topic, settings=settings)


def test_a_crash_is_replayed_from_a_snapshot_in_many_pieces(either, monkeypatch):
    monkeypatch.setattr(state_topic, "PIECE_BYTES", 4096)
    config = crashed(either)
    run = Run(either, config).scored(300)

    assert run.restored[0].replayed == 300
    assert {b"0", b"1", b"2", b"bookmark"} <= {each.key for each in either.read(either.state)}
    assert without_position(either.read(either.results)) == replayed(config, EVENTS)


def test_a_regression_with_clusters_equals_a_replay_across_a_stop_and_a_crash(site):
    config = crashed(site, REGRESSION_AND_CLUSTERS)
    Run(site, config).scored(300)

    results = without_position(site.read(site.results))
    assert results == replayed(config, EVENTS)
    assert all(each["lower"] < each["upper"] and type(each["prediction"]) is float for each in results[-300:])
    assert len({each["cluster"] for each in results[300:]} - {None}) >= 3


def test_snapshots_that_fall_due_together_are_written_apart(site, monkeypatch):
    monkeypatch.setattr(worker, "BETWEEN_SNAPSHOTS_SECONDS", 0)
    site.create(partitions=3)
    run = Run(site, site.write_config(ROLES, snapshot_interval="0s"))
    run.until(lambda: run.snapshots == 3)
    monkeypatch.setattr(worker, "BETWEEN_SNAPSHOTS_SECONDS", 3600)
    for partition in range(3):
        site.send(EVENTS[:10], partition=partition)
        run.scored(10 * (partition + 1))
    assert run.snapshots == 3 + 1
    run.stop()
    assert run.snapshots == 3 + 3


def test_a_clean_stop_leaves_nothing_to_replay(site):
    config = crashed(site)
    Run(site, config).scored(300).stop()
    run = Run(site, config)
    run.until(lambda: run.restored)
    assert (run.restored[0].replayed, run.statuses[0].records) == (0, 900)


def test_the_other_client_can_take_over(site):
    config = crashed(site)
    Run(site, site.write_config(ROLES, client="confluent-kafka")).scored(300)
    assert without_position(site.read(site.results)) == replayed(config, EVENTS)


def test_a_rebalance_moves_one_model_and_keeps_the_other_in_memory(either):
    either.create(partitions=2)
    config = either.write_config(ROLES)
    for partition in (0, 1):
        either.send(EVENTS[:400], partition=partition)
    first = Run(either, config).scored(800)
    before = dict(first.restored)
    second = Run(either, config)
    second.until(lambda: second.restored)
    for partition in (0, 1):
        either.send(EVENTS[400:], partition=partition)
    first.scored(1300), second.scored(500)

    assert first.restored == before
    assert without_position(either.read(either.results)) == replayed(config, EVENTS) * 2


def test_retention_past_the_snapshot_is_counted_and_survived(site):
    config = crashed(site)
    delete_before(site, site.input, 450)
    run = Run(site, config).scored(300)

    assert run.restored[0][1:] == (150, 150, 0)
    assert [each.json["row"] for each in site.read(site.results)] == list(range(900))
    run.crash()
    again = Run(site, config)
    assert again.until(lambda: again.restored).restored[0].missing == 0


def test_retention_past_the_commit_stops_unless_told_to_skip(site):
    config = crashed(site)
    delete_before(site, site.input, 700)
    refusal = Run(site, config).refusal()
    assert "offsets 600 to 699 were deleted" in refusal and "kafka.lost_records" in refusal

    run = Run(site, site.write_config(ROLES, lost_records="skip")).scored(200)
    assert run.restored[0].skipped == 100
    assert [each.json["offset"] for each in site.read(site.results)] == [*range(600), *range(700, 900)]


def test_expired_offsets_stop_the_daemon_and_adoption_is_still_exactly_once(site):
    config = crashed(site)
    with site.admin() as admin:
        admin.delete_groups([site.group])
    refusal = Run(site, config).refusal()
    assert "has no offset" in refusal and '"adopt"' in refusal and '"discard"' in refusal

    Run(site, site.write_config(ROLES, orphaned_state="adopt")).scored(300)
    assert without_position(site.read(site.results)) == replayed(config, EVENTS)


@pytest.mark.parametrize(("choice", "records"), [("adopt", 700), ("discard", 100)])
def test_a_reset_offset_is_followed_once_the_state_is_decided(site, choice, records):
    config = crashed(site)
    set_offset(site, 800)
    assert "was reset to 800" in Run(site, config).refusal()

    run = Run(site, site.write_config(ROLES, orphaned_state=choice)).scored(100)
    assert run.statuses[0].records == records
    assert site.read(site.results)[600].json["offset"] == 800


def test_a_new_group_starts_where_its_offsets_were_put(site):
    site.create()
    site.send(EVENTS[:10])
    set_offset(site, 8)
    Run(site, site.write_config(ROLES)).scored(2)
    assert [each.json["offset"] for each in site.read(site.results)] == [8, 9]


def test_a_recreated_input_stops_a_running_worker(either):
    crashed(either)
    run = Run(either, either.write_config(ROLES, session_timeout="3s")).scored(300)
    recreate(either, either.input)
    assert "was recreated" in run.refusal() or "does not exist" in run.refusal()
    assert f"the topic {either.input} was recreated" in Run(either, either.write_config(ROLES)).refusal()

    either.send(EVENTS[:5])
    run = Run(either, either.write_config(ROLES, orphaned_state="adopt")).scored(5)
    assert run.statuses[0].records > 5
    assert [each.json["row"] for each in either.read(either.results)[900:]] == [0, 1, 2, 3, 4]


def test_a_recreated_state_topic_is_not_a_silent_cold_start(site):
    config = crashed(site)
    recreate(site, site.state, {"cleanup.policy": "compact"})
    assert f"{site.state} was recreated" in Run(site, config).refusal()
    Run(site, site.write_config(ROLES, orphaned_state="discard")).scored(300)
    assert [each.json["offset"] for each in site.read(site.results)] == list(range(900))


def test_added_partitions_start_cold_and_the_other_topics_grow(either):
    either.create()
    labels = f"{either.input}.labels"
    either.send(EVENTS[:300])
    run = Run(either, either.write_config(ROLES, labels=labels, session_timeout="3s")).scored(300)
    with closing(Admin(either.connection)) as admin:
        admin.grow(either.input, 2)
        either.send(EVENTS[:10], partition=1)
        run.scored(310)
        assert [topic.partitions for topic in admin.describe([either.state, labels]).values()] == [2, 2]
    assert [run.statuses[partition].records for partition in (0, 1)] == [300, 10]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda metadata: metadata["snapshot"].update(sha256="0"), "missing or damaged"),
        (lambda metadata: metadata.update(streamens=2), "a newer streamens"),
        (lambda metadata: metadata.pop("position"), "damaged offset metadata"),
    ],
)
def test_state_that_cannot_be_used_is_refused_and_left_alone(site, spoil, cause):
    config = crashed(site)
    before = site.read(site.state)
    metadata = before[-1].json
    spoil(metadata)
    set_offset(site, 600, json.dumps(metadata))
    assert cause in Run(site, config).refusal()
    assert site.read(site.state) == before


def test_a_changed_configuration_is_absorbed_or_named(site):
    crashed(site)
    assert "label" in Run(site, site.write_config(ROLES.replace('"fraud"', '"x9"'))).refusal()
    run = Run(site, site.write_config(ROLES + "[anomaly]\nalert_rate = 0.01\n")).scored(300)
    assert run.statuses[0].records == 900
