"""The history of an entity that is not the partition key."""

import math

import numpy as np
import pyarrow as pa
import pytest

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.features.entities.sightings import SEEN, SEEN_AT, count_in
from streamens.features.matrix import MAX_CATEGORIES
from streamens.models.examples import merged
from streamens.run.partitions.engines import Partitioned
from streamens.run.sharing.outgoing import SIGHTINGS_AN_EXAMPLE, Outgoing
from streamens.run.sharing.wire import packed, understood, unpacked

COUNT, CARDS = "device.history.count", "device.history.partners_lately"
SETTINGS = {
    "label": "fraud",
    "id": "id",
    "time": "at",
    "keep": [COUNT, CARDS, "card.history.count"],
    "anomaly": {"enabled": False},
    "fields": {"category": ["card", "device"]},
}
CONFIG, START = load_config(None, SETTINGS), 1_700_000_000


def payments(devices, first=0, at=None):
    """Each by a new card, a second after the last."""
    numbers = first + np.arange(len(devices))
    names = [f"c{each}" for each in numbers]
    times = START + (numbers if at is None else np.full(len(devices), at))
    return pa.table({"id": names, "at": times, "card": names, "device": devices}), numbers


def others(count):
    return [f"d{each}" for each in range(count)]


@pytest.mark.parametrize("settings", [{}, {"time": None, "fields": {"ignore": ["at"]}}], ids=["time", "none"])
def test_a_replay_s_partitions_count_a_burst_on_one_device_as_one_partition_does(settings):
    config = load_config(None, SETTINGS | settings)
    table, _ = payments(others(4 * MAX_CATEGORIES) + ["tester"] * 12)
    table = pa.concat_tables([table[:-6], table[-8:]])  # two come again
    rows = np.arange(len(table))
    whole, split = (
        each.step(table, rows).table[-6:] for each in (Engine(config), Partitioned(config, "card", 3))
    )
    assert len(split["partition"].unique()) > 1
    assert split[COUNT].to_pylist() == whole[COUNT].to_pylist() == [*map(str, range(6, 12))]
    assert np.allclose(split[CARDS].cast(pa.float64()), whole[CARDS].cast(pa.float64()), rtol=0.01)


def sent(table, rows, quota=100):
    sender, outgoing = Engine(CONFIG), Outgoing()
    for own in np.array_split(np.arange(len(rows)), min(len(rows), 3)):
        outgoing.add_sightings(sender, sender.step(table.take(own), rows[own], shares=True), quota)
    return understood(unpacked(packed(outgoing.take(quota))))


def after(examples, at):
    """What a partition that has met the device once makes of its next payment."""
    engine = Engine(CONFIG)
    engine.step(*payments(["tester"], first=10_000, at=at))
    engine.learn_shared(examples)
    next_one = payments(["tester"], first=10_001, at=at)
    (scored,), (taken,) = engine.score(*next_one)[0].to_pylist(), engine.step(*next_one).table.to_pylist()
    assert scored == taken
    return float(taken[COUNT]), float(taken[CARDS])


@pytest.mark.parametrize("late", [0, 600, 86_400])
def test_sightings_that_come_late_count_but_have_faded(late):
    count, cards = after(sent(*payments(["tester"] * 10, at=0)), at=late)
    assert count == 11 and cards == pytest.approx(2 + 10 * math.exp(-late / 600), rel=1e-4)


def test_what_is_sent_is_bounded_and_names_nobody():
    examples = sent(*payments(["tester"] * 900), quota=10)
    assert count_in(examples) == 10 * SIGHTINGS_AN_EXAMPLE and b"tester" not in packed(examples)


def test_sightings_that_make_no_sense_are_left_out():
    good = sent(*payments(["tester"] * 3, at=0))
    (device, *_) = good[SEEN + "device"][0].as_py()
    times = [[math.inf, None, math.nan], [START], None, [START, START]]
    devices = [[device] * 3, [device] * 2, [device], [0.0, math.inf]]
    bad = pa.table({SEEN_AT: times, SEEN + "device": devices})
    assert after(merged([bad, good]), at=0) == after(good, at=0) == (4, 5)
