"""Three nodes with three copies of everything, of which two must be in sync."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from kafka import KafkaAdminClient, errors

from tests.broker.server import JAVA, Broker, free_ports, new_cluster_id
from tests.broker.site import eventually

NODES = 3
# A dead node loses its partitions after this, and not after the default 9 s.
QUICK_FAILOVER = "broker.session.timeout.ms=4000\nbroker.heartbeat.interval.ms=500\n"
# The test broker has one partition of each, so its leader coordinates every group, or every transaction.
COORDINATORS = {"group": "__consumer_offsets", "transaction": "__transaction_state"}


class Cluster:
    """Stands where a `Broker` does in a `Site`."""

    def __init__(self, directory):
        ports = free_ports(5 * NODES)
        self.nodes = []
        for index in range(NODES):
            (own := Path(directory) / f"node-{index + 1}").mkdir()
            node = Broker(own, index + 1, ports[4::5], ports[5 * index : 5 * index + 5])
            node.properties.write_text(node.properties.read_text() + QUICK_FAILOVER)
            node.java = [*JAVA, "-XX:TieredStopAtLevel=1"]  # they restart too often to repay the optimiser
            self.nodes.append(node)
        self.address = ",".join(node.address for node in self.nodes)
        self.tool = self.nodes[0].tool

    def __enter__(self):
        with ThreadPoolExecutor() as pool:
            list(pool.map(Broker.format, self.nodes, [new_cluster_id()] * NODES))
        for node in self.nodes:
            node.launch()
        try:
            for node in self.nodes:
                node.await_listening()
            eventually(lambda: (metadata := self._metadata()) and len(metadata.brokers) == NODES)
            self.nodes[0].await_coordinators()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for node in self.nodes:
            node.stop()

    def leader(self, topic, partition=0):
        return self.nodes[eventually(self._metadata).topics[topic].partitions[partition].leader - 1]

    def await_election(self, dead):
        """Until other nodes lead all that this one led."""
        eventually(lambda: self._every_partition(lambda each: each.leader not in (dead.node, -1)))

    def restart(self, node):
        """Start a node that is down, and wait until it is in sync and has its partitions back."""
        node.launch()
        node.await_listening()
        eventually(lambda: self._every_partition(lambda each: len(each.isrs) == NODES))
        with closing(KafkaAdminClient(bootstrap_servers=node.address)) as admin, suppress(errors.KafkaError):
            admin.elect_leaders(0, raise_errors=False)  # 0 is the preferred replica

    def _every_partition(self, holds):
        metadata = self._metadata()
        topics = metadata.topics.values() if metadata else ()
        return metadata and all(holds(each) for topic in topics for each in topic.partitions.values())

    def _metadata(self):
        running = ",".join(node.address for node in self.nodes if node.process.poll() is None)
        with suppress(KafkaException):
            return AdminClient({"bootstrap.servers": running, "log_level": 0}).list_topics(timeout=1)
