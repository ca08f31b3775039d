"""The scoring service's rate, its latency, and its lag behind the daemon, on a real broker on this machine.

    python -m benchmarks.serving [--only checkpoint] [--seconds 20]

Card payments with a window and a review budget, both stages on, and two partitions. The service has the last
core to itself. This process, the broker and the daemon share the others. Linux only.
"""

import argparse
import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from itertools import cycle
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import numpy as np
import uvloop

from streamens.run.partitions.router import partition_of
from streamens_connectors.kafka import open_client
from streamens_connectors.kafka.interface import TopicPartition
from tests.broker.cards import PIPELINE, card_payments, unlabelled, write_csv
from tests.broker.server import Broker
from tests.broker.site import Site, eventually
from tests.run.serve.service import Service

PARTITIONS, CONNECTIONS = 2, 32
STEADY_RATE = 500  # of requests, and of the daemon's input meanwhile
TICKS_A_SECOND = 50
WARM_UP_SECONDS = 3


class Load:
    """Plain sockets, since an HTTP library would cost more than the service does."""

    def __init__(self, url, records=None):
        """With no records, it asks for /healthz, a route that does nothing."""
        self._address = urlsplit(url)
        head = b"POST /v1/score HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
        posts = [head % len(body) + body for body in (json.dumps(r).encode() for r in records or ())]
        self._requests = cycle(posts or [b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"])

    async def _ask(self, connection):
        reader, writer = connection
        writer.write(next(self._requests))
        head = await reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200"), head
        await reader.readexactly(int(head.partition(b"content-length: ")[2].partition(b"\r")[0]))

    async def _run(self, client):
        address = self._address.hostname, self._address.port
        connections = [await asyncio.open_connection(*address) for _ in range(CONNECTIONS)]
        began = time.perf_counter()
        await asyncio.gather(*(client(connection, began) for connection in connections))
        for _, writer in connections:
            writer.close()
        return time.perf_counter() - began

    def rate(self, seconds):
        """Each connection asks again as soon as it is answered."""
        answered = 0

        async def client(connection, began):
            nonlocal answered
            while time.perf_counter() < began + seconds:
                await self._ask(connection)
                answered += 1

        elapsed = uvloop.run(self._run(client))
        return answered / elapsed

    def latencies(self, seconds):
        """From when each request was due, so that a stall counts against all that it held up."""
        schedule, waits = iter(np.arange(0, seconds, 1 / STEADY_RATE).tolist()), []

        async def client(connection, began):
            for due in schedule:
                await asyncio.sleep(max(began + due - time.perf_counter(), 0))
                start = min(began + due, time.perf_counter())  # a timer may fire early
                await self._ask(connection)
                waits.append(time.perf_counter() - start)

        uvloop.run(self._run(client))
        return waits


@contextmanager
def repeating(action, times_a_second):
    is_over = threading.Event()

    def repeat():
        began, ticks = time.time(), 0
        while not is_over.wait(max(began + ticks / times_a_second - time.time(), 0)):
            action()
            ticks += 1

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def measure(service, records, seconds):
    load = Load(service.url, unlabelled(records[:5000]))
    load.rate(WARM_UP_SECONDS)
    rate, empty = load.rate(seconds), Load(service.url).rate(WARM_UP_SECONDS)
    lags = []
    with repeating(lambda: lags.append(service.ask("/readyz")[1]["lag_seconds"]), 10):
        time.sleep(WARM_UP_SECONDS)  # to catch up after the flood
        lags.clear()
        p50, p99, most = np.percentile(load.latencies(seconds), [50, 99, 100]) * 1000
    figures = f"{rate:,.0f} requests a second, {rate / empty:.0%} of an empty route's; "
    figures += f"at {STEADY_RATE}, p50 {p50:.1f} ms, p99 {p99:.1f} ms, most {most:.0f} ms"
    return (
        figures if None in lags else f"{figures}; lag median {np.median(lags):.2f} s, most {max(lags):.2f} s"
    )


def from_checkpoint(site, config, start_service, records, seconds):
    streamens("export", site.directory / "saved", "--config", config)
    with start_service("--checkpoint", site.directory / "saved") as service:
        return measure(service.await_ready(), records, seconds)


def following(site, config, start_service, records, seconds):
    daemon, unsent = site.spawn("run", config), iter(records)
    eventually(lambda: len(daemon.logged("partition_ready")) == PARTITIONS)
    producer = site.closing(open_client("confluent-kafka", site.connection).producer(None))

    def send():
        for _, record in zip(range(STEADY_RATE // TICKS_A_SECOND), unsent, strict=False):
            place = TopicPartition(site.input, partition_of(record["card"], PARTITIONS))
            producer.send(place, [record["card"].encode()], [json.dumps(record).encode()])

    with closing(daemon), start_service(config) as service, repeating(send, TICKS_A_SECOND):
        figures = measure(service.await_ready(), records, seconds)
        assert next(unsent, None), "the input ran out"
    return f"{figures}, while the daemon learns {STEADY_RATE} records a second"


def streamens(*arguments):
    subprocess.run([sys.executable, "-m", "streamens", *map(str, arguments)], check=True, capture_output=True)


def main():
    modes = {"checkpoint": from_checkpoint, "following": following}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", action="append", choices=modes)
    parser.add_argument("--seconds", type=int, default=20, help="for the rate, and again for the latency")
    parser.add_argument("--history", type=int, default=50_000)
    parser.add_argument("--client", default="confluent-kafka", choices=["confluent-kafka", "kafka-python"])
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the broker and workers stop too
    *others, last = sorted(os.sched_getaffinity(0))
    assert others, "it needs two cores"
    os.sched_setaffinity(0, others)
    records = card_payments(options.history + STEADY_RATE * (2 * options.seconds + 120))
    with (
        TemporaryDirectory() as directory,
        Broker(directory) as broker,
        Site(broker, directory, options.client) as site,
    ):

        def start_service(*arguments):
            pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, [last])}
            return closing(Service(site.directory / "service.log", *arguments, **pinned))

        config = site.write_config(PIPELINE, key="card")
        history = write_csv(site.directory / "history.csv", records[: options.history])
        streamens("bootstrap", history, "--config", config, "--partitions", PARTITIONS)
        for name in options.only or modes:
            figures = modes[name](site, config, start_service, records[options.history :], options.seconds)
            print(f"{name}: {figures}", flush=True)


if __name__ == "__main__":
    main()
