"""The daemon's rate, latency, takeover time and memory, on a real broker on this machine.

    python -m benchmarks.kafka_speed [--only rate] [--memory-records 5000000]

Records have ten features and a label, both stages are on, and the topic has four partitions.
"""

import argparse
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from tempfile import TemporaryDirectory

import msgspec
import numpy as np
from confluent_kafka import Consumer
from confluent_kafka import TopicPartition as LibraryPartition

from streamens_connectors.kafka import open_client
from streamens_connectors.kafka.interface import TopicPartition
from tests.broker.server import Broker
from tests.broker.site import Site, eventually
from tests.broker.stream import ROLES, compile_kernels, payments, split_labels

PARTITIONS = 4
LABEL_IN_RECORD = 'label = "fraud"\nid = "id"\n'
CHUNK = 50_000
TRICKLE_RATE, TICKS_A_SECOND = 2000, 100
WARM_UP_SECONDS = 3
CONFLUENT_TIMES = 8  # as many records as kafka-python gets, so that its run is long enough to time


def fill(site, count, late_labels=False):
    """Returns the number of messages. Late labels leave half of the records waiting for ever."""
    site.create(partitions=PARTITIONS)
    sent = 0
    for start in range(0, count, CHUNK):
        events = payments(min(CHUNK, count - start), seed=start, prefix=f"{start}-")
        for partition in range(PARTITIONS):
            own = events[partition::PARTITIONS]
            if late_labels:
                records, labels = split_labels(own)
                own = records + labels[::2]
            site.send(list(map(msgspec.json.encode, own)), [each["id"].encode() for each in own], partition)
            sent += len(own)
    return sent


def progress(site, group, total, process):
    """The time and the count of committed messages after each commit, until all are."""
    topic_partitions = [LibraryPartition(site.input, number) for number in range(PARTITIONS)]
    settings = {"bootstrap.servers": site.broker.address, "isolation.level": "read_uncommitted"}
    with closing(Consumer({"group.id": group, **settings})) as consumer:
        done = 0
        while done < total:
            assert process.poll() is None, "the process has ended"
            time.sleep(0.02)
            if (now := sum(max(each.offset, 0) for each in consumer.committed(topic_partitions))) > done:
                done = now
                yield time.perf_counter(), done


def steady_rate(site, group, total, process):
    """The first tenth is left out: it holds start-up and the loading of kernels."""
    marks = [mark for mark in progress(site, group, total, process) if mark[1] >= total / 10]
    process.terminate()
    process.wait()
    assert len(marks) > 1, "too few records to time"
    return (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0])


def rate(site, options):
    total = fill(site, options.records * (CONFLUENT_TIMES if site.client_name == "confluent-kafka" else 1))
    copy = f"{site.input}.copy"
    site.create(copy, PARTITIONS)
    arguments = [site.client_name, site.broker.address, site.input, copy, copy]
    with subprocess.Popen([sys.executable, "-m", "benchmarks.kafka_bare", *arguments]) as loop:
        try:
            bare = steady_rate(site, copy, total, loop)
        finally:
            loop.kill()
    ours = steady_rate(site, site.group, total, site.spawn("run", site.write_config(LABEL_IN_RECORD)))
    return (
        f"{ours:,.0f} records a second, {ours / bare:.0%} of the bare loop's {bare:,.0f} ({total:,} records)"
    )


@contextmanager
def trickle(site):
    """Sends at a steady rate, with the time of sending as each message's key."""
    values, is_over = list(map(msgspec.json.encode, payments(CHUNK))), threading.Event()
    each = TRICKLE_RATE // TICKS_A_SECOND // PARTITIONS

    def send():
        with closing(open_client("confluent-kafka", site.connection).producer(None)) as producer:
            began, ticks = time.time(), 0
            while not is_over.wait(max(began + ticks / TICKS_A_SECOND - time.time(), 0)):
                for partition in range(PARTITIONS):
                    start = (ticks * PARTITIONS + partition) * each % CHUNK
                    keys = [b"%f" % time.time()] * each
                    producer.send(TopicPartition(site.input, partition), keys, values[start : start + each])
                ticks += 1

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        is_over.set()
        sender.join()


def arrivals(site):
    """For each result as a read_committed consumer gets it: its partition, and when it was sent and seen."""
    reader = site.closing(open_client("confluent-kafka", site.connection).reader())
    reader.assign({TopicPartition(site.results, number): 0 for number in range(PARTITIONS)})
    while True:
        for topic_partition, messages in reader.poll(0.005).items():
            seen = time.time()
            yield from ((topic_partition.partition, float(key), seen) for key in messages.keys)


def start_workers(site, count, **settings):
    config = site.write_config(LABEL_IN_RECORD, **settings)
    workers = [site.spawn("run", config) for _ in range(count)]
    eventually(lambda: all(worker.logged("partition_ready") for worker in workers))
    return workers


def settle(results):
    """Until the workers have caught up, and have stayed so for a while."""
    began, late_at = time.time(), time.time()
    for _, sent, seen in results:
        late_at = seen if seen - sent > 1 else late_at
        assert seen - began < 600, "the workers cannot keep up"
        if seen - late_at > WARM_UP_SECONDS:
            return


def latency(site, options):
    site.create(partitions=PARTITIONS)
    # So that a short run has snapshots in it too.
    interval = min(options.latency_seconds, 60)
    start_workers(site, 1, snapshot_interval=f"{interval}s")
    results, waits = arrivals(site), []
    with trickle(site):
        settle(results)
        while len(waits) < options.latency_seconds * TRICKLE_RATE:
            _, sent, seen = next(results)
            waits.append(seen - sent)
    p50, p99, most = np.percentile(waits, [50, 99, 100]) * 1000
    setting = f"at {TRICKLE_RATE:,} a second, with snapshots every {interval} s"
    return f"p50 {p50:.0f} ms, p99 {p99:.0f} ms, most {most:.0f} ms {setting}"


def takeover(site, options):
    site.create(partitions=PARTITIONS)
    _, first, second = start_workers(site, 3)
    results, seconds = arrivals(site), []
    with trickle(site):
        for end in (first.terminate, second.kill):
            settle(results)
            end()
            ended_at, last_seen, longest = time.time(), {}, 0
            # Past the point at which a leaving worker could still be the one that answers.
            while len(last_seen) < PARTITIONS or min(last_seen.values()) < ended_at + WARM_UP_SECONDS:
                partition, sent, seen = next(results)
                last_seen[partition], longest = sent, max(longest, seen - sent)
            seconds.append(longest)
    return f"the longest wait for a result was {seconds[0]:.1f} s on SIGTERM, {seconds[1]:.1f} s on kill -9"


def memory(site, options):
    total = fill(site, options.memory_records, late_labels=True)
    worker, sizes = site.spawn("run", site.write_config(ROLES)), {}
    for _, done in progress(site, site.group, total, worker):
        kilobytes = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(worker.pid)]))
        fifth = (done - 1) * 5 // total
        sizes[fifth] = max(sizes.get(fifth, 0), kilobytes // 1024)
    return f"peak MB in each fifth of {options.memory_records:,} records: {list(sizes.values())}"


def main():
    measures = {measure.__name__: measure for measure in (rate, latency, takeover, memory)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", action="append", choices=measures)
    parser.add_argument("--records", type=int, default=150_000, help="for the rate of kafka-python")
    parser.add_argument("--latency-seconds", type=int, default=10)
    parser.add_argument("--memory-records", type=int, default=1_000_000)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the broker and workers stop too
    clients = {"takeover": ["kafka-python"], "memory": ["confluent-kafka"]}
    with TemporaryDirectory() as directory, Broker(directory) as broker:
        compile_kernels(Site(broker, directory).write_config(ROLES))
        for name in options.only or measures:
            for client in clients.get(name, ["kafka-python", "confluent-kafka"]):
                with Site(broker, directory, client) as site:
                    print(f"{name}, {client}: {measures[name](site, options)}", flush=True)


if __name__ == "__main__":
    main()
