"""A source with no end and no file, checkpoints by time, and incidents that go straight to a receiver."""

from contextlib import closing
from threading import Event

import numpy as np
import pyarrow as pa
import pytest

from streamens.config.loading import load_config
from streamens.run import backoff, checkpoints
from streamens.run.checkpoints import Checkpoints
from streamens.run.delivery.endpoint import DeliveryError
from streamens.run.delivery.sink import IncidentSink
from streamens.run.loop import Loop
from streamens.run.sources.source import Source
from streamens.state.folder import CheckpointFolder
from streamens_connectors.batch import Batch

CONFIG = load_config(None, {"incidents": {"enabled": True}})
LATENCY = np.random.default_rng(0).normal(50, 2, 2000)
LATENCY[1180:1230] += 400
STEP = 100


class Live(Source):
    """It gives the rows up to `now`, and then waits for more."""

    def __init__(self, now):
        self.now, self.first, self.over = now, 0, Event()

    def place(self, row):
        return f"sample {row}"

    def seek(self, position, may_grow=True):
        self.position = position or {"next": 0}
        self.first = self.position["next"]

    def __iter__(self):
        for start in range(self.first, self.now, STEP):
            rows = np.arange(start, start + STEP)
            self.position = {"next": start + STEP}
            yield Batch(pa.table({"latency": LATENCY[rows]}), rows, [])
        self.over.wait()


class Pager:
    batch_size, forgets, is_behind = 1, False, False

    def __init__(self):
        self.taken, self.is_down = [], False

    def send(self, notices, latest):
        if self.is_down:
            raise DeliveryError("down")
        self.taken += [(each.event["id"], each.event["event"]) for each in notices]


def follow(folder, now, pager, stop_at=None, seconds_apart=0):
    """Until it has reached `stop_at`. As in a crash, nothing is saved at the end."""
    source, sink, rows = Live(now), IncidentSink(pager), []
    loop = Loop(CONFIG, source)

    def stopped():
        if is_over := loop.rows >= (stop_at or now):
            source.over.set()
        return is_over

    with closing(CheckpointFolder(folder)) as opened:
        saver = Checkpoints(opened, loop, sink, ["live"], {}, seconds_apart)
        saver.resume()
        sinks = [sink, lambda outcome: rows.extend(outcome.table["row"].to_pylist())]
        loop.run(sinks, stopped, [sink.deliver, saver.save_if_due])
    return source.first, rows


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(checkpoints, "LEAST_SECONDS_APART", 0)
    monkeypatch.setattr(checkpoints, "WORK_PER_SAVE", 0)
    monkeypatch.setattr(backoff, "LONGEST_SECONDS", 0)


def test_a_restart_during_a_receivers_outage_loses_and_repeats_no_page(tmp_path):
    unbroken, pager = Pager(), Pager()
    follow(tmp_path / "unbroken", 2000, unbroken)
    assert {"opened", "closed"} <= {event for _, event in unbroken.taken}

    pager.is_down = True
    follow(tmp_path, 1300, pager)
    pager.is_down = False
    assert follow(tmp_path, 2000, pager) == (1300, [*range(1300, 2000)])
    assert pager.taken == unbroken.taken


def test_the_stored_position_is_that_of_the_last_batch_dealt_with_and_not_the_last_read(tmp_path):
    follow(tmp_path, 2000, Pager(), stop_at=300)
    assert follow(tmp_path, 500, Pager()) == (300, [*range(300, 500)])


def test_checkpoints_are_as_far_apart_as_asked(tmp_path):
    follow(tmp_path, 500, Pager(), seconds_apart=3600)
    assert follow(tmp_path, 500, Pager())[0] == STEP
