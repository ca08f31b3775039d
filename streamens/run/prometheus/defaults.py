"""What is watched when nobody says: signs of health from the usual exporters, then each service's own."""

import re
from typing import NamedTuple

from streamens.labelsets import NAME
from streamens.run.prometheus.api import Api
from streamens.run.prometheus.queries import WINDOW, Planner, expression_for

MOST_SERIES = 10_000  # two weeks of them are read in minutes
MOST_OWN_METRICS = 200
OWN = re.compile(
    r"(?!prometheus_|promhttp_|go_|node_|net_conntrack_|alertmanager_|streamens_|container_|vm_|scrape_)[^:]*"
    r"((requests|errors|failures|failed|exceptions|handled)_total|(duration|latency)_seconds(_bucket)?)"
)
_DISKS = 'fstype!~"tmpfs|ramfs|overlay|squashfs|nsfs"'
_CARDS = 'device!~"lo|veth.*|cali.*|lxc.*|docker.*|br-.*"'
_CONTAINERS = 'container!="",container!="POD"'


def _per_container(expression: str) -> str:
    """These labels change at every restart."""
    return f"sum without (id, name, image, cpu, uid) ({expression})"


# By the metric that must exist, in order of worth. `without` keeps the labels that alerts are routed by.
USUAL = {
    "up": "up",
    "probe_success": "probe_success",
    "node_cpu_seconds_total": "node_cpu_busy_ratio=1 - avg without (cpu, mode) "
    f'(rate(node_cpu_seconds_total{{mode="idle"}}[{WINDOW}]))',
    "node_memory_MemAvailable_bytes": "node_memory_used_ratio="
    "1 - node_memory_MemAvailable_bytes / node_memory_MemTotal_bytes",
    "node_filesystem_avail_bytes": "node_filesystem_used_ratio="
    f"1 - node_filesystem_avail_bytes{{{_DISKS}}} / node_filesystem_size_bytes",
    "kube_pod_container_status_restarts_total": "container_restarts:rate="
    + _per_container(f"rate(kube_pod_container_status_restarts_total[{WINDOW}])"),
    "kube_deployment_status_replicas_unavailable": "kube_deployment_status_replicas_unavailable",
    "container_cpu_usage_seconds_total": "container_cpu_cores="
    + _per_container(f"rate(container_cpu_usage_seconds_total{{{_CONTAINERS}}}[{WINDOW}])"),
    "container_memory_working_set_bytes": "container_memory_bytes="
    + _per_container(f"container_memory_working_set_bytes{{{_CONTAINERS}}}"),
    "node_disk_io_time_seconds_total": 'node_disk_io_time_seconds_total{device!~"loop.*|ram.*"}',
    "node_network_receive_bytes_total": f"node_network_receive_bytes_total{{{_CARDS}}}",
    "node_network_transmit_bytes_total": f"node_network_transmit_bytes_total{{{_CARDS}}}",
    "process_cpu_seconds_total": "process_cpu_seconds_total",
    "process_resident_memory_bytes": "process_resident_memory_bytes",
}


class Choice(NamedTuple):
    taken: dict[str, int]  # the number of series, by query
    too_many: dict[str, int]


def choose(api: Api, planner: Planner, now: int, most_series: int) -> Choice:
    """The queries that have series now, while they fit."""
    names = api.label_values(NAME, f'{{{NAME}=~".+"}}', now - 3600, now)
    usual = [query for name, query in USUAL.items() if name in names]
    own = [name for name in names if OWN.fullmatch(name) and name not in USUAL][:MOST_OWN_METRICS]
    choice, room = Choice({}, {}), min(most_series, MOST_SERIES)
    for query in usual + own:
        metrics = planner.metrics(query)
        counted = (api.range(f"count({expression_for([each])})", now, now, 1) for each in metrics)
        # A rate has no series until the second scrape, and is worth taking all the same.
        count = int(sum(each.samples()[2].sum() for each in counted))
        if count > room:
            choice.too_many[query] = count
        else:
            choice.taken[query], room = count, room - count
    return choice
