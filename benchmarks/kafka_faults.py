"""Prove exactly once on a real broker: two workers, four partitions, and seeded faults.

python -m benchmarks.kafka_faults
python -m benchmarks.kafka_faults --cluster
"""

import argparse
import json
import signal
from contextlib import nullcontext
from itertools import cycle, islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.broker.cluster import Cluster
from tests.broker.cluster_faults import CLUSTER_FAULTS, ClusterProof
from tests.broker.faults import FAULTS, Proof
from tests.broker.server import Broker
from tests.broker.site import Site


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=200_000)
    parser.add_argument("--faults", type=int, default=24)
    parser.add_argument("--seed", type=int, action="append")
    parser.add_argument("--client", action="append", choices=["kafka-python", "confluent-kafka"])
    parser.add_argument("--labels", action="append", choices=["same-topic", "labels-topic"])
    parser.add_argument("--cluster", action="store_true", help="kill and restart the nodes of three")
    parser.add_argument("--share", action="store_true", help="let the partitions learn from each other")
    parser.add_argument("--keep", metavar="DIR", help="leave the logs in this new folder")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the broker and workers stop too
    kafka, proof, kinds = (
        (Cluster, ClusterProof, CLUSTER_FAULTS) if options.cluster else (Broker, Proof, FAULTS)
    )
    faults = list(islice(cycle(kinds), options.faults))
    runs = product(
        options.seed or [0],
        options.labels or ["same-topic", "labels-topic"],
        options.client or ["kafka-python", "confluent-kafka"],
    )
    if options.keep:
        Path(options.keep).mkdir()
    with (
        nullcontext(options.keep) if options.keep else TemporaryDirectory() as directory,
        kafka(directory) as broker,
    ):
        for seed, labels, client in runs:
            with Site(broker, directory, client) as site:
                happened = proof(
                    site, options.records, faults, seed, labels == "labels-topic", options.share
                ).run()
            print(f"{client}, {labels}, seed {seed}: passed", json.dumps(happened), flush=True)


if __name__ == "__main__":
    main()
