"""The proof of exactly once on three nodes, which also times how long each fault holds results up."""

import json
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain

from confluent_kafka import Consumer, Producer
from confluent_kafka import TopicPartition as LibraryPartition

from tests.broker.cluster import COORDINATORS
from tests.broker.faults import BURSTS, PARTITIONS, Proof
from tests.broker.site import PATIENCE, eventually

CLUSTER_FAULTS = ("kill_leader", "kill_group_coordinator", "kill_transaction_coordinator", "rolling_restart")
EVENTS_A_SECOND = 50
# The sender and the reader of results follow a new leader at once, so that a delay is the workers'.
ALERT_CLIENT = {
    "topic.metadata.refresh.interval.ms": 250,
    "reconnect.backoff.max.ms": 250,
    "retry.backoff.max.ms": 100,
    "log_level": 0,
}


class ClusterProof(Proof):
    """A delay runs from when a record is sent, or after a kill from the election if that is later, until a
    reader of committed results has its result."""

    SESSION_TIMEOUT = "10s"  # the default

    def run(self):
        self.delays, self._seen = defaultdict(list), {}
        settings = {"bootstrap.servers": self._site.broker.address, **ALERT_CLIENT}
        # With several requests in flight, a change of leader can make even an idempotent sender repeat one.
        sending = {"enable.idempotence": True, "max.in.flight": 1, "partitioner": "murmur2_random"}
        self._sender = Producer(settings | sending)
        reading = {"group.id": "unused", "enable.auto.commit": False, "fetch.error.backoff.ms": 50}
        self._site.create(self._site.results, PARTITIONS)
        with closing(Consumer(settings | reading | {"fetch.wait.max.ms": 100})) as self._watcher:
            self._watcher.assign(
                [LibraryPartition(self._site.results, each, 0) for each in range(PARTITIONS)]
            )
            happened = super().run()
        delays = {fault: [round(each, 1) for each in delays] for fault, delays in self.delays.items()}
        return happened | {
            "interruptions": len(self._logged("interrupted")),
            "repeated": len(self._logged("transaction_repeated")),
            "delays": delays,
        }

    def _send_through(self, fault, bursts):
        events = chain.from_iterable([next(bursts, []) for _ in range(BURSTS)])
        sent, self._elected_at, errors = {}, 0.0, []

        def send(event):
            topic = self._labels if self._labels and "kind" in event else self._site.input
            self._sender.produce(
                topic, json.dumps(event), self._key(event), on_delivery=lambda error, _: errors.append(error)
            )

        def have_all_come():
            self._watch(0)
            return self._alive() and sent.keys() <= self._seen.keys()

        while self._watch(0.2):  # earlier results must not hold these up
            pass
        with ThreadPoolExecutor() as pool:
            striking = pool.submit(self._strike, fault)
            while not striking.done():
                if event := next(events, None):
                    if "kind" not in event:
                        sent[event["id"]] = time.monotonic()
                    send(event)
                self._watch(1 / EVENTS_A_SECOND)
            striking.result()
        eventually(have_all_come)
        self.delays[fault].append(max(self._seen[id] - max(at, self._elected_at) for id, at in sent.items()))
        for event in events:
            send(event)
        assert self._sender.flush(PATIENCE) == 0 and not any(errors), set(errors)

    def _watch(self, seconds):
        for message in (messages := self._watcher.consume(10_000, seconds)):
            if not message.error():
                self._seen[json.loads(message.value())["id"]] = time.monotonic()
        return bool(messages)

    def _strike(self, fault):
        time.sleep(self._random.uniform(0.5, 1))
        if mend := getattr(self, f"_{fault}")():
            mend()
        time.sleep(1)

    def _kill_leader(self):
        topic = self._random.choice([self._site.input, self._site.results, self._site.state])
        self._kill_node(self._site.broker.leader(topic, self._random.randrange(PARTITIONS)))

    def _kill_group_coordinator(self):
        self._kill_node(self._site.broker.leader(COORDINATORS["group"]))

    def _kill_transaction_coordinator(self):
        self._kill_node(self._site.broker.leader(COORDINATORS["transaction"]))

    def _kill_node(self, node):
        node.stop()
        self._site.broker.await_election(node)
        self._elected_at = time.monotonic()
        self._site.broker.restart(node)

    def _rolling_restart(self):
        for node in self._site.broker.nodes:
            node.process.terminate()
            node.process.wait()
            self._site.broker.restart(node)
