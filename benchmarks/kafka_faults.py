"""Prove exactly once on a real broker: two workers, four partitions, and seeded faults.

python -m benchmarks.kafka_faults
"""

import argparse
import json
import signal
from itertools import cycle, islice, product
from tempfile import TemporaryDirectory

from tests.broker.faults import FAULTS, Proof
from tests.broker.server import Broker
from tests.broker.site import Site


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=200_000)
    parser.add_argument("--faults", type=int, default=24)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--client", action="append", choices=["kafka-python", "confluent-kafka"])
    parser.add_argument("--labels", action="append", choices=["same-topic", "labels-topic"])
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the broker and workers stop too
    faults = list(islice(cycle(FAULTS), options.faults))
    runs = product(
        options.labels or ["same-topic", "labels-topic"],
        options.client or ["kafka-python", "confluent-kafka"],
    )
    with TemporaryDirectory() as directory, Broker(directory) as broker:
        for labels, client in runs:
            with Site(broker, directory, client) as site:
                happened = Proof(site, options.records, faults, options.seed, labels == "labels-topic").run()
            print(f"{client}, {labels}: passed", json.dumps(happened), flush=True)


if __name__ == "__main__":
    main()
