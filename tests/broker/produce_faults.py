"""`python -m tests.broker.produce_faults`: leaders die under `produce`, and each row must arrive once.

It uses three brokers and both clients, and takes some minutes.
"""

import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.broker.cluster import Cluster
from tests.broker.site import Site

PARTITIONS, ROWS, RATE = 3, 300_000, 4000


def prove(cluster, folder, client):
    (source := folder / "rows.csv").write_text("card,n\n" + "".join(f"c{n % 97},{n}\n" for n in range(ROWS)))
    with Site(cluster, folder, client) as site:
        site.create(partitions=PARTITIONS)
        command = "produce", source, "-c", site.write_config(key="card"), "--rate", RATE
        producer, faults, runs = site.spawn(*command), 0, 1
        while True:
            time.sleep(5)
            if producer.poll() == 0:
                break
            if producer.returncode is not None:
                print(producer.errors_text)
                producer, runs = site.spawn(*command), runs + 1
                continue
            leader = cluster.leader(site.input, faults % PARTITIONS)
            leader.stop()
            cluster.await_election(leader)
            cluster.restart(leader)
            faults += 1
        sent = [(each.partition, int(each.json["n"])) for each in site.read(site.input)]
    counts = Counter(number for _, number in sent)
    print(
        f"{client}: {faults} leaders killed in {runs} runs; {len(sent) - len(counts)} rows repeated, "
        f"{ROWS - len(counts)} lost"
    )
    assert faults and len(sent) == len(counts) == ROWS and sent == sorted(sent)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, Cluster(directory) as brokers:
        for name in ("kafka-python", "confluent-kafka"):
            prove(brokers, Path(directory), name)
