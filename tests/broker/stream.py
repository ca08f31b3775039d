"""A generated stream of payments, and what the daemon should make of it."""

import json

import numpy as np

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.run.metrics.observer import Observer
from streamens_connectors.messages import decode_in_parts, encode
from tests.broker.site import eventually

ROLES = 'label = "fraud"\nid = "id"\nevent = "kind"\nlabels.share = false\n'  # so a partition equals a replay
REGRESSION_AND_CLUSTERS = """label = "x0"
id = "id"
[predict]
task = "regression"
[clusters]
count = 3
chunk_size = 128
"""
FEATURES = 10


def payments(count, seed=0, prefix="p"):
    """Records with ten features and their labels, by a rule that drifts."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(count, FEATURES)).round(4)
    values[random.random(count) < 0.002] *= 6
    turn = np.arange(count) / 20_000
    frauds = values[:, 0] * np.cos(turn) + values[:, 1] * np.sin(turn) + 0.3 * values[:, 2] > 0.8
    names = [f"x{index}" for index in range(FEATURES)]
    return [
        {"id": f"{prefix}{number}", **dict(zip(names, row, strict=True)), "fraud": "yes" if fraud else "no"}
        for number, (row, fraud) in enumerate(zip(values.tolist(), frauds.tolist(), strict=True))
    ]


def split_labels(records):
    """The records without their labels, and a label event for each."""
    labels = [{"kind": "label", "id": record["id"], "fraud": record["fraud"]} for record in records]
    return [{name: value for name, value in record.items() if name != "fraud"} for record in records], labels


def replayed(config, events):
    """The results of one unbroken pipeline."""
    payloads = [
        each if each is None or isinstance(each, bytes) else json.dumps(each).encode() for each in events
    ]
    [(table, rows, _)] = decode_in_parts(payloads, range(len(payloads)))
    return list(map(json.loads, encode(Engine(load_config(config)).step(table, rows).table)))


def compile_kernels(config):
    """Once, here, and not in every worker at the same time."""
    replayed(config, payments(3000))


def without_position(messages):
    return [
        {name: value for name, value in message.json.items() if name not in ("partition", "offset")}
        for message in messages
    ]


class Run(Observer):
    """A worker in a thread, and all that it reports."""

    def __init__(self, site, config):
        self.steps, self.restored, self.lags, self.statuses, self._status = [], {}, {}, {}, {}
        self.snapshots = 0
        self.thread = site.thread(config, self)

    def owned(self, partition, status, restored):
        self._status[partition], self.statuses[partition] = status, status()
        self.restored[partition] = restored

    def committed(self, steps, seconds):
        self.statuses |= {partition: self._status[partition]() for partition in steps}
        self.steps += steps.values()

    def lag(self, partition, messages, labels):
        self.lags[partition] = messages, labels

    def snapshot(self, partition, size, written_at):
        self.snapshots += 1

    def total(self, name):
        return sum(getattr(step, name) for step in self.steps)

    def learnt(self):
        return sum(status.label_outcomes["learnt"] for status in self.statuses.values())

    def until(self, condition):
        eventually(lambda: self.thread.error or condition())
        if self.thread.error:
            raise self.thread.error
        return self

    def scored(self, results):
        return self.until(lambda: self.total("results") >= results)

    def refusal(self):
        return str(eventually(lambda: self.thread.error))

    def stop(self):
        self.thread.close()
        assert self.thread.error is None

    def crash(self):
        """End without the last snapshot."""
        self.heartbeat = _crash
        self.thread.join()


def _crash():
    raise RuntimeError("a crash")
