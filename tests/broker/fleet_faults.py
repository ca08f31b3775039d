"""The proof on three nodes, with all that a worker can hold: records that wait on disk, and open incidents.

python -m tests.broker.fleet_faults
"""

import argparse
import json
import signal
from collections import defaultdict
from itertools import cycle, islice
from tempfile import TemporaryDirectory

import numpy as np

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.run.kafka.incidents_topic import message_of
from streamens.run.partitions.router import partition_of
from streamens.stream.archive import SEGMENT
from streamens.stream.pending import LARGEST_RING
from streamens_connectors.messages import encode, table_from_dicts
from tests.broker.cluster import Cluster
from tests.broker.cluster_faults import CLUSTER_FAULTS, ClusterProof
from tests.broker.faults import PARTITIONS
from tests.broker.site import Site
from tests.broker.stream import ROLES, payments, replayed, split_labels, without_position

CLIENTS = "kafka-python", "confluent-kafka"
WAITING = PARTITIONS * (LARGEST_RING + 2 * SEGMENT)  # records before the first fault
RECORDS_A_FAULT, ONE_LABELLED_IN = 1500, 100
# So many that no host is overdue by the time that a fault is over, which a replay would not repeat.
HOSTS, START, STEP = 400, 1_700_000_000, 60
BROKEN_HOSTS = 40


class FleetProof(ClusterProof):
    """Hosts report, and amid the faults some break together, and a few early records get their labels."""

    SETTINGS = ROLES + 'time = "time"\nanomaly.per = "host"\nincidents.enabled = true\n'

    def __init__(self, site, faults, seed):
        super().__init__(site, RECORDS_A_FAULT * len(faults), faults, seed)
        self._records = payments(WAITING + len(self._records), seed)
        for number, record in enumerate(self._records):
            record |= {"host": self._key(record), "time": START + STEP * (number // HOSTS)}
            record["x9"] += 1000 * (number >= WAITING and number % HOSTS < BROKEN_HOSTS)

    def _key(self, event):
        return f"h{int(event['id'][1:]) % HOSTS}"

    def _begin(self):
        replayed(self._config, self._records[:3000])  # so that no worker has to compile
        by_partition = defaultdict(list)
        for record in split_labels(self._records[:WAITING])[0]:
            by_partition[partition_of(record["host"], PARTITIONS)].append(record)
        for partition, own in by_partition.items():
            self._site.send(own, [record["host"].encode() for record in own], partition)

    def _events(self):
        early, self._records = self._records[:WAITING], self._records[WAITING:]
        events = super()._events()
        self._records = early + self._records
        for label in split_labels(early[::ONE_LABELLED_IN])[1]:
            events.insert(self._random.randrange(len(events)), label)
        self._labelled = sum("kind" in event for event in events)
        return events

    def _check_against_replay(self, results):
        site = self._site
        inputs, told = site.read(site.input), site.read(f"{site.group}.incidents")
        for partition in range(PARTITIONS):
            events = [each.json for each in inputs if each.partition == partition]
            engine = Engine(load_config(self._config))
            engine.divide_budget(PARTITIONS)
            replay = engine.step(table_from_dicts(events), np.arange(len(events)))
            assert without_position(each for each in results if each.partition == partition) == [
                *map(json.loads, encode(replay.table))
            ]
            assert [each.json for each in told if each.partition == partition] == [
                json.loads(json.dumps(message_of(each, partition))) for each in replay.incidents
            ]
        broken = [
            {own["key"] for own in each.json["series"] if (own["observed"] or 0) > 900} for each in told
        ]
        assert any(len(hosts) > 1 for hosts in broken), "the broken hosts were not grouped"
        spilt = {each.partition for each in site.read(site.state) if each.key.startswith(b"block:")}
        assert len(spilt) == PARTITIONS, "no record waited on disk"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=len(CLUSTER_FAULTS), help="for each client")
    parser.add_argument("--client", action="append", choices=CLIENTS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the brokers and workers stop too
    faults = [*islice(cycle(CLUSTER_FAULTS), options.faults)]
    with TemporaryDirectory() as directory, Cluster(directory) as cluster:
        for client in options.client or CLIENTS:
            with Site(cluster, directory, client) as site:
                print(
                    f"{client}: passed", json.dumps(FleetProof(site, faults, options.seed).run()), flush=True
                )


if __name__ == "__main__":
    main()
