"""The proof of exactly once: workers are killed, paused and replaced while a stream flows through them."""

import json
import random
import signal
import time
from collections import Counter, defaultdict
from contextlib import closing

from confluent_kafka import Consumer
from confluent_kafka import TopicPartition as LibraryPartition
from kafka.partitioner import murmur2

from streamens_connectors.kafka import open_client
from streamens_connectors.kafka.interface import TopicPartition
from tests.broker.reproduction import reproduced
from tests.broker.site import eventually
from tests.broker.stream import ROLES, Run, compile_kernels, payments, split_labels, without_position
from tests.cli.running import run

PARTITIONS = 4
FAULTS = ("kill", "pause", "join", "leave", "restart_broker", "poison")
POISON = [b"{not json", b"\xff\xfe", b"[1, 2]", b'{"kind": "label", "id": "no label in it"}']
BURSTS = 20  # around each fault, so that it lands among transactions
LONGEST_LABEL_DELAY = 400  # records


class Proof:
    """`run` raises AssertionError unless everything held, and otherwise returns what happened."""

    SETTINGS, SESSION_TIMEOUT = ROLES, "4s"

    def __init__(self, site, records, faults, seed, labels_topic=False, share=False):
        self._share = share
        self._site, self._random = site, random.Random(seed)
        self._labels = f"{site.input}.labels" if labels_topic else None
        self._records, self._labelled = payments(records, seed), records
        self._faults = [faults[index] for index in self._random.sample(range(len(faults)), len(faults))]
        labels = {"labels": self._labels} if labels_topic else {}
        self._config = site.write_config(
            self.SETTINGS.replace("labels.share = false", "") if share else self.SETTINGS,
            session_timeout=self.SESSION_TIMEOUT,
            snapshot_interval="4s",
            **labels,
        )
        self._workers, self._everyone, self._poisoned = [], [], 0

    def run(self):
        site, began = self._site, time.monotonic()
        for topic in filter(None, (site.input, self._labels)):
            site.create(topic, PARTITIONS)
        self._begin()
        self._spawn(), self._spawn()
        events = self._events()
        size = -(-len(events) // (len(self._faults) * BURSTS))
        bursts = (events[start : start + size] for start in range(0, len(events), size))
        for fault in self._faults:
            self._await_everyone()
            self._send_through(fault, bursts)
        eventually(self._is_drained)
        for worker in self._workers:
            self._retire(worker)
        self._check()
        return {
            "records": len(self._records),
            "faults": dict(Counter(self._faults)),
            "aborted_results": self._count_uncommitted() - len(self._records),
            "restores": len(self._logged("partition_ready")),
            "replayed": sum(line["replayed"] for line in self._logged("partition_ready")),
            "seconds": round(time.monotonic() - began),
        }

    def _begin(self):
        compile_kernels(self._config)

    def _key(self, event):
        return event["id"]

    def _events(self):
        records, labels = split_labels(self._records)
        timed = list(enumerate(records))
        timed += [
            (at + self._random.uniform(0, LONGEST_LABEL_DELAY), label) for at, label in enumerate(labels)
        ]
        return [event for _, event in sorted(timed, key=lambda pair: pair[0])]

    def _send_through(self, fault, bursts):
        strikes_after, mend = self._random.randrange(3, BURSTS - 3), None
        with closing(open_client("confluent-kafka", self._site.connection).producer(None)) as producer:
            for number in range(BURSTS):
                for event in next(bursts, []):
                    key = self._key(event).encode()
                    topic = self._labels if self._labels and "kind" in event else self._site.input
                    topic_partition = TopicPartition(topic, (murmur2(key) & 0x7FFFFFFF) % PARTITIONS)
                    producer.send(topic_partition, [key], [json.dumps(event).encode()])
                producer.flush()
                time.sleep(self._random.uniform(0, 0.15))
                if number == strikes_after:
                    mend = getattr(self, f"_{fault}")()
        if mend:
            mend()

    def _spawn(self):
        worker = self._site.spawn("run", self._config)
        self._workers.append(worker)
        self._everyone.append(worker)

    def _take_one(self):
        worker = self._workers.pop(self._random.randrange(len(self._workers)))
        if len(self._workers) < 2:
            self._spawn()
        return worker

    def _retire(self, worker):
        worker.terminate()
        assert worker.wait() == 0, worker.errors_text

    def _kill(self):
        self._take_one().kill()

    def _leave(self):
        self._retire(self._take_one())

    def _join(self):
        self._spawn()
        if len(self._workers) > 3:
            self._retire(self._workers.pop(0))

    def _pause(self):
        worker = self._random.choice(self._workers)
        worker.send_signal(signal.SIGSTOP)

        def resume_as_a_zombie():
            eventually(lambda: self._site.members() < len(self._workers))
            time.sleep(self._random.uniform(0, 3))
            worker.send_signal(signal.SIGCONT)

        return resume_as_a_zombie

    def _restart_broker(self):
        self._site.broker.stop()
        self._site.broker.start()

    def _poison(self):
        for partition in range(PARTITIONS):
            self._site.send([*POISON, None], partition=partition)
            self._poisoned += len(POISON)

    def _alive(self):
        for worker in self._workers:
            assert worker.poll() is None, worker.errors_text
        return self._workers

    def _await_everyone(self):
        """A fault that finds the workers still starting would prove nothing."""
        eventually(lambda: all(worker.logged("assigned") for worker in self._alive()))
        eventually(self._is_drained)

    def _is_drained(self):
        topics = filter(None, (self._site.input, self._labels))
        topic_partitions = [
            LibraryPartition(topic, number) for topic in topics for number in range(PARTITIONS)
        ]
        settings = {"bootstrap.servers": self._site.broker.address, "group.id": self._site.group}
        with closing(Consumer(settings | {"isolation.level": "read_uncommitted"})) as consumer:
            is_drained = all(
                each.offset == consumer.get_watermark_offsets(each)[1]
                for each in consumer.committed(topic_partitions)
            )
        return self._site.members() == len(self._alive()) and is_drained

    def _logged(self, event):
        return [line for worker in self._everyone for line in worker.logged(event)]

    def _check(self):
        site = self._site
        results = site.read(site.results)
        assert sorted(each.json["id"] for each in results) == sorted(record["id"] for record in self._records)
        assert self._read_with_java(len(results)) == Counter(each.value for each in results)
        letters = [(each.json["partition"], each.json["offset"]) for each in site.read(site.dead_letters)]
        assert len(letters) == len(set(letters)) == self._poisoned

        final = Run(site, self._config)
        final.until(lambda: len(final.statuses) == PARTITIONS).stop()
        assert final.learnt() == self._labelled
        assert not any(status.label_outcomes["repeated"] for status in final.statuses.values())
        if self._share:
            assert reproduced(site, self._config, PARTITIONS) == without_position(results)
        elif not self._labels:
            self._check_against_replay(results)

    def _check_against_replay(self, results):
        site, lines = self._site, defaultdict(list)
        for message in site.read(site.input):
            lines[message.partition].append(b"null" if message.value is None else message.value)
        for partition in range(PARTITIONS):
            source, output = (site.directory / f"{name}-{partition}.jsonl" for name in ("input", "replayed"))
            source.write_bytes(b"\n".join(lines[partition]) + b"\n")
            replay = run("replay", source, "-c", self._config, "--output", output)
            assert replay.status == 0, replay.err
            expected = list(map(json.loads, output.read_text().splitlines()))
            assert without_position(each for each in results if each.partition == partition) == expected

    def _read_with_java(self, count):
        """Kafka's own console consumer, which shares no code with ours."""
        printed = self._site.broker.tool(
            "org.apache.kafka.tools.consumer.ConsoleConsumer",
            *("--bootstrap-server", self._site.broker.address, "--topic", self._site.results),
            *("--from-beginning", "--isolation-level", "read_committed", "--max-messages", str(count)),
        )
        return Counter(printed.splitlines())

    def _count_uncommitted(self):
        settings = {"bootstrap.servers": self._site.broker.address, "group.id": "unused"}
        settings |= {
            "isolation.level": "read_uncommitted",
            "enable.partition.eof": True,
            "enable.auto.commit": False,
        }
        with closing(Consumer(settings)) as consumer:
            consumer.assign([LibraryPartition(self._site.results, number, 0) for number in range(PARTITIONS)])
            seen = Counter()
            while seen["ends"] < PARTITIONS:
                seen.update("ends" if each.error() else "messages" for each in consumer.consume(10_000, 0.1))
        return seen["messages"]
