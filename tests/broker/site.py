"""One pipeline's topics and workers on a shared broker."""

import json
import signal
import subprocess
import sys
import threading
import time
import uuid
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import Producer
from kafka import KafkaAdminClient
from kafka import TopicPartition as LibraryPartition
from kafka.admin import OffsetSpec

from streamens.config.loading import load_config
from streamens_connectors.kafka import open_client
from streamens_connectors.kafka.admin import Admin
from streamens_connectors.kafka.interface import Connection, TopicPartition

# Only a failing test waits this long, so it allows for a loaded machine that has kernels to compile.
PATIENCE = 240


def eventually(condition, seconds=PATIENCE):
    """The first true value that `condition` gives."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return value


class Message(NamedTuple):
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    timestamp: int

    @property
    def json(self):
        return json.loads(self.value)


class Site:
    def __init__(self, broker, directory, client_name="kafka-python", topic=None):
        self.broker, self.directory, self.client_name = broker, Path(directory), client_name
        self.input = topic or f"t{uuid.uuid4().hex[:10]}"
        self.group = f"streamens.{self.input}"
        self.results, self.dead_letters, self.state = (
            f"{self.group}.{name}" for name in ("results", "dead-letters", "state")
        )
        self.connection = Connection(tuple(broker.address.split(",")), session_seconds=10)
        self._exits = ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._exits.close()

    def closing(self, thing):
        """Close it when the site is done with."""
        return self._exits.enter_context(closing(thing))

    def client(self, **changes):
        return open_client(self.client_name, Connection(**vars(self.connection) | changes))

    def admin(self):
        """The library's own, for what an operator would do."""
        return closing(KafkaAdminClient(bootstrap_servers=list(self.connection.brokers)))

    def create(self, topic=None, partitions=1, settings=None):
        with closing(Admin(self.connection)) as admin:
            admin.create(topic or self.input, partitions, settings or {})

    def send(self, values, keys=None, partition=0, topic=None):
        """Each value is bytes, None for a tombstone, or anything to send as JSON."""
        values = [
            each if each is None or isinstance(each, bytes) else json.dumps(each).encode() for each in values
        ]
        # Not our own producer, which waits half a second for an idempotent one's id.
        settings = {"max.in.flight": 1, "message.max.bytes": 1 << 20, "queue.buffering.max.messages": 0}
        settings |= {"bootstrap.servers": self.broker.address, "allow.auto.create.topics": False}
        producer, errors = Producer(settings), []
        for key, value in zip(keys or [None] * len(values), values, strict=True):
            producer.produce(
                topic or self.input, value, key, partition, lambda error, _: errors.append(error)
            )
        assert producer.flush(PATIENCE) == 0 and not any(errors), errors

    def members(self):
        """How many are in the group."""
        with self.admin() as admin:
            return len(admin.describe_groups([self.group])[self.group]["members"])

    def read(self, topic):
        """Every committed message so far, by partition and offset.

        A commit returns before readers can see it, so this waits for each transaction that is under way.
        """
        with self.admin() as admin:
            (described,) = admin.describe_topics([topic])
            topic_partitions = [
                LibraryPartition(topic, number) for number in range(len(described["partitions"]))
            ]
            firsts, ends = (
                {
                    TopicPartition(*each): found.offset
                    for each, found in admin.list_partition_offsets(specs).items()
                }
                for specs in (
                    dict.fromkeys(topic_partitions, end) for end in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
                )
            )
        unread = {each: first for each, first in firsts.items() if first < ends[each]}
        with closing(open_client("confluent-kafka", self.connection).reader()) as reader:
            reader.assign(unread)
            read, deadline = [], time.monotonic() + PATIENCE
            while unread:
                assert time.monotonic() < deadline
                for topic_partition, (*columns, end) in reader.poll(0.02).items():
                    read += [Message(topic_partition.partition, *row) for row in zip(*columns, strict=True)]
                    if end >= ends[topic_partition]:
                        unread.pop(topic_partition, None)
        return sorted(read, key=lambda message: message[:2])

    def write_config(self, top="", **kafka):
        """A TOML file: `top` as it stands, then a [kafka] table with these keys. Returns its path."""
        keys = {"brokers": self.connection.brokers, "input": self.input, "client": self.client_name, **kafka}
        lines = [f"{key} = {_toml(value)}" for key, value in keys.items() if value is not None]
        metrics = [] if "[metrics]" in top else ["[metrics]", "port = 0"]
        path = self.directory / f"pipeline-{uuid.uuid4().hex[:6]}.toml"
        path.write_text("\n".join([top, *metrics, "[kafka]", *lines, ""]))
        return path

    def thread(self, config, observer):
        """A worker in this process, which starts much sooner than `spawn`."""
        return self.closing(WorkerThread(load_config(config), observer))

    def spawn(self, *arguments, **options):
        """`streamens` with these arguments, as a process of its own."""
        log = self.directory / f"stderr-{uuid.uuid4().hex[:6]}.log"
        return self.closing(Command(arguments, log, **options))


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, default=str)


class WorkerThread(threading.Thread):
    def __init__(self, config, observer):
        from streamens.run.kafka.worker import Worker

        super().__init__(daemon=True)
        self.worker, self.error = Worker(config, observer), None
        self.start()

    def run(self):
        try:
            self.worker.run()
        except Exception as error:
            self.error = error

    def close(self):
        self.worker.stop()
        self.join(PATIENCE)


class Command(subprocess.Popen):
    def __init__(self, arguments, log, **options):
        self._log = log
        with log.open("w") as stderr:
            super().__init__(
                [sys.executable, "-m", "streamens", *map(str, arguments)], stderr=stderr, **options
            )

    @property
    def errors_text(self):
        return self._log.read_text()

    def logged(self, event):
        """The structured log's lines for this event, so far."""
        lines = [json.loads(line) for line in self.errors_text.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if line["event"] == event]

    def close(self):
        self.send_signal(signal.SIGCONT)
        self.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.wait(30)
        self.kill()
        self.wait()
