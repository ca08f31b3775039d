"""A key is a set of labels. They say which metric a series is, whose it is, and who its peers are."""

import re
from bisect import insort
from collections.abc import Sequence
from functools import lru_cache
from itertools import starmap
from typing import NamedTuple

from streamens import labelsets
from streamens.anomaly.keys import Key
from streamens.config.schema import Config
from streamens.stream.parsing.columns import Columns

METRIC_FIELDS = (labelsets.NAME, "metric", "metric_name", "measurement")  # plainly a metric's name
METRIC_LABELS = (*METRIC_FIELDS, "name")
TARGET_LABELS = ("pod", "instance", "host", "hostname", "node")  # the first that a key has names its target
LONE_FIELD = "value"  # says nothing, so its labels name it
MOST_PEERS = 8
MOST_SPELT = 1 << 20  # keys whose text is remembered


class Labelled(NamedTuple):
    """What a key says."""

    labels: dict[str, str]
    metric: str | None
    target: str  # the thing that is measured, such as a host; "" for a stream of one
    role: str  # the labels that a successor of its target would have too

    @property
    def is_scraped(self) -> bool:
        return labelsets.NAME in self.labels


def key_fields(config: Config, names: Sequence[str]) -> tuple[str, ...]:
    """Those of `per`, and any of these fields that holds a metric's name, so that metrics are not mixed."""
    per, fields = config.anomaly.key_fields, config.fields
    if config.time is None or config.anomaly.votes:
        return per
    taken = {*per, *config.roles.values(), *fields.ignore, *fields.category, *fields.number, *fields.text}
    return *per, *(name for name in METRIC_FIELDS if name in names and name not in taken)


def keys_of(records: Columns, config: Config) -> list[Key] | None:
    """The value of a lone `per` field as it is, and any other set of labels in Prometheus's notation."""
    fields, is_lone = key_fields(config, [*records.names]), len(config.anomaly.key_fields) == 1
    if not fields or (is_lone and len(fields) == 1):
        return records.keys(fields[0]) if fields else None
    return [*starmap(_speller(fields, is_lone), zip(*map(records.keys, fields), strict=True))]


@lru_cache(4)
def _speller(fields: tuple[str, ...], is_lone: bool):  # type: ignore[no-untyped-def]
    @lru_cache(MOST_SPELT)
    def spelt(*values: str | None) -> Key:
        labels = {name: value for name, value in zip(fields, values, strict=True) if value is not None}
        if not labels or (is_lone and labels.keys() == {fields[0]}):
            return values[0]
        return labelsets.text(labels)

    return spelt


def labelled(key: Key, config: Config) -> Labelled:
    if key is None:
        return Labelled({}, None, "", "")
    per = config.anomaly.key_fields
    labels = labelsets.parse(key) if key.endswith("}") else None
    if labels is None:
        return Labelled({per[0]: key} if per else {}, None, key, "")
    name = next((name for name in METRIC_LABELS if name in labels), None)
    rest = {label: value for label, value in labels.items() if label != name}
    target = next((rest[label] for label in TARGET_LABELS if label in rest), None)
    role = [rest[label] for label in ("namespace", "job", "service") if label in rest and target]
    return Labelled(labels, name and labels[name], target or "/".join(rest.values()), "/".join(role))


def metric_of(key: Labelled, field: str) -> str:
    """The name that a series shares with its peers."""
    return field if key.metric is None else key.metric if field == LONE_FIELD else f"{key.metric}_{field}"


def family_of(metric: str) -> str:
    """Near-copies, such as a latency's p90 and p99, have the same."""
    return re.sub(r"(?i)(?<=[pq])\d+|(?<=load)\d+", "", metric)


class Peers:
    """For each key, earlier ones of the same metric that have the most labels in common with it."""

    def __init__(self) -> None:
        self._lowest: dict[tuple[str | None, ...], list[int]] = {}  # slots, by metric and by one label

    def add(self, slot: int, key: Labelled) -> None:
        for entry in _entries(key):
            slots = self._lowest.setdefault(entry, [])
            if len(slots) < MOST_PEERS or slot < slots[-1]:
                insort(slots, slot)
                del slots[MOST_PEERS:]

    def of(self, key: Labelled, keys: Sequence[Labelled]) -> list[int]:
        known = {slot for entry in _entries(key) for slot in self._lowest.get(entry, ())}
        shared = {slot: len(key.labels.items() & keys[slot].labels.items()) for slot in known}
        most = max(shared.values(), default=0)
        return sorted(slot for slot, count in shared.items() if count == most)[:MOST_PEERS]


def _entries(key: Labelled) -> list[tuple[str | None, ...]]:
    own = (pair for pair in key.labels.items() if pair[0] not in (*TARGET_LABELS, *METRIC_LABELS))
    return [(key.metric,), *((key.metric, *pair) for pair in own)]
