"""`make demo-kafka`: a broker, the daemon and a feed of sample payments, all on this machine."""

import signal
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from streamens_connectors.kafka.interface import TopicPartition
from tests.broker.server import Broker, what_to_install
from tests.broker.site import Site, eventually

SAMPLES = Path(__file__).parents[2] / "replay_data"
PARTITIONS = 2
RATE = 300
SHOW_EVERY = 1000
MOST_ALERTS_SHOWN = 8


def say(text):
    print(text, flush=True)


def check(*commands):
    for command in commands:
        if command.poll():
            sys.exit(command.errors_text)


def show_results(site, count, commands):
    reader, seen, alerts = site.closing(site.client().reader()), 0, 0
    topics = {site.results: "result", f"{site.group}.alerts": "ALERT "}
    reader.assign({TopicPartition(topic, number): 0 for topic in topics for number in range(PARTITIONS)})
    while seen < count:
        check(*commands)
        for topic_partition, messages in reader.poll(0.2).items():
            for value in messages.values:
                is_result = topic_partition.topic == site.results
                seen, alerts = seen + is_result, alerts + (not is_result)
                if seen % SHOW_EVERY == 0 if is_result else alerts <= MOST_ALERTS_SHOWN:
                    say(f"{topics[topic_partition.topic]} {value.decode()}")
    say(f"\n{seen:,} results and {alerts} alerts.")


def demo(site):
    source = SAMPLES / "payments.csv"
    config = site.write_config((SAMPLES / "payments.toml").read_text(), alerts=f"{site.group}.alerts")
    site.create(partitions=PARTITIONS)
    say(f"Kafka is at {site.broker.address}.\n$ streamens run {config}")
    daemon = site.spawn("run", config)
    eventually(lambda: check(daemon) or daemon.logged("partition_ready"))
    metrics = daemon.logged("metrics")[0]["url"]
    say(f"Metrics are at {metrics}\n$ streamens produce {source} --config {config} --key card --rate {RATE}")
    say("The first results wait for the kernels to compile, if they never have.\n")
    feed = site.spawn("produce", source, "--config", config, "--key", "card", "--rate", RATE)
    show_results(site, len(source.read_text().splitlines()) - 1, [daemon, feed])
    if sys.stdin.isatty():
        input(f"The metrics are still at {metrics}. Press Enter to stop. ")


def main():
    if advice := what_to_install():
        sys.exit(advice)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the broker is stopped too
    say("Starting Apache Kafka. The first time, Maven fetches it.")
    with (
        suppress(KeyboardInterrupt),
        TemporaryDirectory() as directory,
        Broker(directory) as broker,
        Site(broker, directory, topic="payments") as site,
    ):
        demo(site)


if __name__ == "__main__":
    main()
